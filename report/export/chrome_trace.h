#pragma once

#include <optional>
#include <span>
#include <string>

#include "report/formats/json_writer.h"

namespace scull::core {

struct LabelledProfile {
  std::string label;
  std::string path;
};

// Steps are numbered from 0, as in the trace.
struct StepRange {
  uint64_t first = 0;
  uint64_t last = 0;
};

// The profiles in the JSON that Perfetto and chrome://tracing open, each as a process of its own.
void WriteChromeTrace(std::span<const LabelledProfile> profiles, TextSink sink,
                      std::optional<StepRange> steps = std::nullopt);

}  // namespace scull::core
