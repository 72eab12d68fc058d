// The bytes that a plan's tensors hold while each node runs, in program order, and what each model holds in all.
#pragma once

#include <optional>
#include <vector>

#include "report/analysis/analysis.h"

namespace scull::core {

struct MemoryUse {
  const proto::Plan* plan = nullptr;
  std::vector<uint64_t> bytes;
  int peak_node = 0;

  uint64_t peak_bytes() const { return bytes[peak_node]; }
};

bool IsAliveAt(const proto::Plan::Buffer& buffer, int node);

// Of the plan with the highest peak; nothing if no plan describes its memory.
std::optional<MemoryUse> HighestMemoryUse(const Analysis& analysis, const ModelTimes* only = nullptr);

struct ModelMemory {
  const ModelTimes* model = nullptr;
  MemoryUse largest;  // Of its plans, the one with the highest peak.
  // These stay from step to step. A parameter that its packed copy has replaced is only in the second.
  uint64_t parameter_bytes = 0;
  uint64_t packed_bytes = 0;
  uint64_t plan_bytes = 0;
  // What its largest step needs beside them: the arena, the feeds and the results.
  uint64_t step_bytes = 0;

  uint64_t total_bytes() const { return parameter_bytes + packed_bytes + plan_bytes + step_bytes; }
};

struct ProcessMemory {
  std::vector<ModelMemory> models;  // The largest first.
  // Parameters that models share count once, and so does the largest step, since models that take turns share an arena.
  uint64_t total_bytes = 0;
};

// Of the process that needs most, if the files are of several.
ProcessMemory MemoryByModel(const Analysis& analysis);

}  // namespace scull::core
