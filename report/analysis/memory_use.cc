#include "report/analysis/memory_use.h"

#include <algorithm>
#include <numeric>
#include <set>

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

uint64_t StepBytes(const MemoryUse& use) {
  uint64_t in_arena = 0;
  uint64_t callers = 0;
  for (const proto::Plan::Buffer& buffer : use.plan->buffers()) {
    if (buffer.kind() == proto::Plan::Buffer::PARAMETER || !IsAliveAt(buffer, use.peak_node)) continue;
    const bool is_callers = buffer.kind() == proto::Plan::Buffer::FEED || buffer.kind() == proto::Plan::Buffer::RESULT;
    (is_callers ? callers : in_arena) += buffer.bytes();
  }
  return callers + std::max(in_arena, use.plan->arena_bytes());  // Without plan_memory there is no arena.
}

// The parameters in one scope, by name and by whether they are packed.
using Parameters = std::map<std::pair<std::string_view, bool>, uint64_t>;

// Plans share a parameter, and its packed copies, of which each op that reads it has one.
void AddParameters(const proto::Plan& plan, Parameters& parameters) {
  Parameters own;
  for (const proto::Plan::Buffer& buffer : plan.buffers()) {
    if (buffer.kind() == proto::Plan::Buffer::PARAMETER)
      own[{plan.values(static_cast<int>(buffer.value())).name(), buffer.packed()}] += buffer.bytes();
  }
  for (const auto& [key, bytes] : own) parameters[key] = std::max(parameters[key], bytes);
}

class MemoryOfProcess {
 public:
  void Add(const ModelTimes* model, const proto::Plan& plan) {
    OfModel& own = by_model_[model];
    if (plan.like() == 0) {
      // A model that was loaded again has a new scope, and has most likely let go of the last.
      if (plan.block() == 0 && plan.places() <= 1 && !own.by_scope.contains(plan.scope())) own.by_scope.clear();
      AddParameters(plan, own.by_scope[plan.scope()]);
    }
    if (plan.block() != 0 || plan.buffers().empty()) return;
    ModelMemory& memory = own.memory;
    // The first release's figure has the packed weights in it, some of which replace parameters.
    if (plan.scope() != 0) memory.plan_bytes = std::max(memory.plan_bytes, plan.cache_bytes());
    MemoryUse use = MemoryUseOf(plan);
    memory.step_bytes = std::max(memory.step_bytes, StepBytes(use) * std::max(plan.places(), 1U));
    if (memory.largest.plan == nullptr || use.peak_bytes() > memory.largest.peak_bytes())
      memory.largest = std::move(use);
  }

  ProcessMemory Finish() {
    ProcessMemory process;
    std::set<std::pair<uint32_t, std::string_view>> counted;
    uint64_t step_bytes = 0;
    for (auto& [model, own] : by_model_) {
      if (own.memory.largest.plan == nullptr) continue;
      ModelMemory& memory = process.models.emplace_back(std::move(own.memory));
      memory.model = model;
      for (const auto& [scope, parameters] : own.by_scope) {
        for (const auto& [key, bytes] : parameters) {
          const auto& [name, is_packed] = key;
          (is_packed ? memory.packed_bytes : memory.parameter_bytes) += bytes;
          if (is_packed || scope == 0 || counted.emplace(scope, name).second) process.total_bytes += bytes;
        }
      }
      process.total_bytes += memory.plan_bytes;
      step_bytes = std::max(step_bytes, memory.step_bytes);
    }
    process.total_bytes += step_bytes;
    std::ranges::stable_sort(process.models, std::greater(), &ModelMemory::total_bytes);
    return process;
  }

 private:
  struct OfModel {
    ModelMemory memory;
    std::map<uint32_t, Parameters> by_scope;  // Each place has one.
  };

  std::map<const ModelTimes*, OfModel> by_model_;
};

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

ProcessMemory MemoryByModel(const Analysis& analysis) {
  ProcessMemory largest;
  for (const ProfileFile& file : analysis.files) {
    MemoryOfProcess process;
    for (const auto& [id, plan] : file.timeline().plans()) process.Add(analysis.ModelOf(file.timeline(), plan), plan);
    if (ProcessMemory memory = process.Finish(); memory.total_bytes > largest.total_bytes) largest = std::move(memory);
  }
  return largest;
}

}  // namespace scull::core
