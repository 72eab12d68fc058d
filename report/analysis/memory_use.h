// The bytes that a plan's tensors hold while each node runs, in program order.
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

}  // namespace scull::core
