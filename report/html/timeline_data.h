#pragma once

#include "report/analysis/analysis.h"
#include "report/formats/view.h"

namespace scull::core {

// "rank 1", "file 2", or "" for the only one. `index` is its place among the analysis's files.
std::string FileLabel(const Analysis& analysis, const profiler::Timeline& timeline, size_t index);

// What the page draws of the files' timelines, with the ranks on one clock. Of a long run, that is all within `windows`
// and the longest events of the rest.
void WriteTimelineData(const Analysis& analysis, std::vector<Interval> windows, const TextLayout& layout,
                       JsonWriter& json);

}  // namespace scull::core
