// A profile's stacks (see stacks.h), for the tools that draw flame graphs.
#pragma once

#include "report/analysis/analysis.h"
#include "report/formats/view.h"

namespace scull::core {

// A line for each stack, as flamegraph.pl and speedscope read them: "page;rec;backbone;conv2d 1500", in nanoseconds.
void WriteFoldedStacks(const Analysis& analysis, const TextLayout& layout, TextSink sink);

// Gzipped, with the sample types "calls" and "time".
void WritePprof(const Analysis& analysis, const TextLayout& layout, TextSink sink);

}  // namespace scull::core
