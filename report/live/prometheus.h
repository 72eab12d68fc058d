// A profile's counters in Prometheus's text format. None goes down as the recording goes on, even in a ring.
#pragma once

#include "report/analysis/analysis.h"
#include "report/formats/json_writer.h"

namespace scull::core {

void WritePrometheus(const Analysis& analysis, TextSink sink);

}  // namespace scull::core
