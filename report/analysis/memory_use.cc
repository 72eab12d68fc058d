#include "report/analysis/memory_use.h"

#include <algorithm>
#include <numeric>

namespace scull::core {
namespace {

// The first node and the one after the last. What is written in place has its input's memory until that node is done.
std::pair<int64_t, int64_t> LifeOf(const proto::Plan::Buffer& buffer) {
  if (buffer.kind() != proto::Plan::Buffer::TEMPORARY) return {0, INT32_MAX};
  return {int64_t{buffer.first_node()} + (buffer.in_place() ? 1 : 0), int64_t{buffer.last_node()} + 1};
}

MemoryUse MemoryUseOf(const proto::Plan& plan) {
  MemoryUse use{&plan, std::vector<uint64_t>(plan.nodes_size() + 1)};
  for (const proto::Plan::Buffer& buffer : plan.buffers()) {
    const auto [first, end] = LifeOf(buffer);
    use.bytes[first] += buffer.bytes();
    use.bytes[std::min<int64_t>(end, plan.nodes_size())] -= buffer.bytes();
  }
  use.bytes.pop_back();
  std::partial_sum(use.bytes.begin(), use.bytes.end(), use.bytes.begin());
  use.peak_node = static_cast<int>(std::ranges::max_element(use.bytes) - use.bytes.begin());
  return use;
}

}  // namespace

bool IsAliveAt(const proto::Plan::Buffer& buffer, int node) {
  const auto [first, end] = LifeOf(buffer);
  return node >= first && node < end;
}

std::optional<MemoryUse> HighestMemoryUse(const Analysis& analysis, const ModelTimes* only) {
  std::optional<MemoryUse> highest;
  for (const ProfileFile& file : analysis.files) {
    for (const auto& [id, plan] : file.timeline().plans()) {
      if (plan.block() != 0 || plan.buffers().empty()) continue;
      if (only != nullptr && analysis.ModelOf(file.timeline(), plan) != only) continue;
      if (MemoryUse use = MemoryUseOf(plan); !highest || use.peak_bytes() > highest->peak_bytes())
        highest = std::move(use);
    }
  }
  return highest;
}

}  // namespace scull::core
