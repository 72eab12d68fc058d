#pragma once

#include "report/analysis/analysis.h"
#include "report/formats/json_writer.h"

namespace scull::core {

// What the page draws of the first file's timeline. A long one gives its first, a typical and its slowest step in full,
// and the longest events of the rest.
void WriteTimelineData(const Analysis& analysis, JsonWriter& json);

}  // namespace scull::core
