#include "framework/runtime/workspace.h"

#include "framework/core/scope.h"
#include "framework/runtime/block_call.h"
#include "platform/profiler/event.h"
#include "platform/profiler/well_known.h"

namespace scull::core {

Workspace::Workspace(ThreadPool& threads, Device* device) : team(threads), threads_(threads), device_(device) {}

Workspace::~Workspace() { Unbind(); }

void Workspace::Point(const Buffer& buffer, void* address) {
  for (const ValueId value : buffer.values) data_[value] = address;
}

void Workspace::PointInto(const Plan& plan, Location::Region region, const Memory& memory) {
  const std::vector<Buffer>& buffers = plan.common->buffers;
  for (size_t index = 0; index < buffers.size(); ++index) {
    if (plan.locations[index].region == region && buffers[index].kind == ValueKind::kTemporary)
      Point(buffers[index], memory.data<char>() + plan.locations[index].offset);
  }
}

void Workspace::Adopt(const Plan& plan) {
  static const profiler::NameId kInitLocalVars = profiler::Intern(profiler::kInitLocalVarsName);
  const profiler::Event event(kInitLocalVars);
  const PlanTemplate& common = *plan.common;
  bound_serial_ = 0;
  arena_ = nullptr;
  invariants_stamp.reset();
  settled_at.reset();
  tuner = {};
  replay = {};
  data_.assign(common.values.size(), nullptr);
  packed.assign(common.calls.size(), {});
  own_packed.resize(common.calls.size());
  own_expanded.resize(common.calls.size());
  pooled_.resize(plan.pooled.empty() ? 0 : common.buffers.size());
  users_left_.Reserve(pooled_.size());
  block_calls_.resize(common.blocks.size());
  if (common.is_dynamic) dynamic.Reset(plan);
  if (constants_.bytes() > 2 * plan.region_bytes[Location::kConstants] + MemoryPool::kSmallestLentBytes)
    constants_ = {};
  if (common.has_invariants) {
    constants_.Reserve(plan.region_bytes[Location::kConstants]);
    PointInto(plan, Location::kConstants, constants_);
  }
  if (device_ != nullptr && plan.plans_memory) {
    device_arena_.Reserve(plan.region_bytes[Location::kDeviceArena], device_->allocator());
    PointInto(plan, Location::kDeviceArena, device_arena_);
  }
  bound_serial_ = plan.serial;
}

void Workspace::Bind(const Plan& plan, std::span<const TensorView> feeds, std::vector<Tensor>& results,
                     std::optional<uint64_t> scope_writers) {
  if (bound_serial_ != plan.serial) Adopt(plan);
  is_settled = scope_writers && std::exchange(settled_at, std::nullopt) == scope_writers;
  const size_t arena_bytes = plan.region_bytes[Location::kArena];
  const bool borrows = arena_bytes >= MemoryPool::kSmallestLentBytes;
  if (borrows) {
    lent_arena_ = MemoryPool::OfProcess().Take(arena_bytes);
  } else {
    small_arena_.Reserve(arena_bytes);
  }
  const Memory& arena = borrows ? lent_arena_.memory : small_arena_;
  if (std::exchange(arena_, arena.data()) != arena.data()) PointInto(plan, Location::kArena, arena);

  const PlanTemplate& common = *plan.common;
  for (const int index : common.feed_buffers) {
    const Value& value = common.ValueIn(index);
    // No kernel is given a feed's buffer as an output.
    Point(common.buffers[index], const_cast<void*>(feeds[value.position].data));
    if (value.is_dynamic) dynamic.Set(common.buffers[index].values[0], feeds[value.position].type);
  }
  for (const StateUse& state : std::span(common.states).first(is_settled ? 0 : common.states.size())) {
    if (state.buffer >= 0)
      Point(common.buffers[state.buffer], state.variable->DataOn(state.on_device ? device_ : nullptr));
  }
  results_ = &results;
  results.resize(common.results.size());
  for (size_t position = 0; position < results.size(); ++position) {
    if (common.values[common.results[position]].is_dynamic) continue;
    results[position].Reset(plan.inferred.types[common.results[position]]);
    data_[common.results[position]] = results[position].data();
  }
  for (const int index : plan.in_results)
    Point(common.buffers[index], results[plan.locations[index].result].data<char>() + plan.locations[index].offset);
}

void Workspace::Unbind() {
  if (lent_arena_.memory.data() != nullptr) MemoryPool::OfProcess().Give(std::exchange(lent_arena_, {}));
  for (Memory& memory : pooled_) {
    if (memory.data() != nullptr) memory = {};  // A run that fails leaves some.
  }
}

void Workspace::AcquireBuffers(const Plan& plan, int instruction) {
  for (const int index : plan.pooled[instruction]) {
    const Buffer& buffer = plan.common->buffers[index];
    const Value& value = plan.common->ValueIn(index);
    if (buffer.users.front() != plan.instructions[instruction].call) continue;
    users_left_[index].store(static_cast<int>(buffer.users.size()), std::memory_order_relaxed);
    if (value.is_dynamic) continue;
    pooled_[index] =
        Memory(plan.BytesOf(index), value.on_device ? device_->allocator() : MemoryPool::OfProcess().buffers());
    Point(buffer, pooled_[index].data());
  }
  const Call& call = plan.LastCallOf(instruction);
  if (!call.is_dynamic || call.def->sizes_outputs) return;
  for (const ValueId value : call.outputs.all()) PlaceDynamic(plan, value);
}

void Workspace::ReleaseBuffers(const Plan& plan, int instruction) {
  static const profiler::NameId kEagerDeletion = profiler::Intern(profiler::kEagerDeletionName);
  std::optional<profiler::Event> event;
  for (const int index : plan.pooled[instruction]) {
    if (users_left_[index].fetch_sub(1, std::memory_order_acq_rel) != 1) continue;
    if (!event && !plan.plans_memory) event.emplace(kEagerDeletion);
    pooled_[index] = Memory();
  }
}

void Workspace::PlaceDynamic(const Plan& plan, ValueId id) {
  const Value& value = plan.common->values[id];
  const TensorType& type = dynamic.types()[id];
  const int index = plan.common->buffer_of[id];
  const Buffer& buffer = plan.common->buffers[index];
  if (value.kind == ValueKind::kResult) {
    Tensor& result = (*results_)[value.position];
    result.Reset(type);
    data_[id] = result.data();
  } else if (value.kind == ValueKind::kState) {
    value.variable->GrowOnHost(type.bytes());
    Point(buffer, value.variable->DataOn(nullptr));
  } else if (buffer.values[0] == id) {  // The others are views of it.
    pooled_[index] = Memory(type.bytes(), MemoryPool::OfProcess().buffers());
    Point(buffer, pooled_[index].data());
  }
}

BlockCall& Workspace::CallOf(int block) {
  if (!block_calls_[block]) block_calls_[block] = std::make_unique<BlockCall>(threads_);
  return *block_calls_[block];
}

size_t Workspace::bytes() const {
  size_t total = small_arena_.bytes() + constants_.bytes() + device_arena_.bytes();
  for (const Memory& memory : own_packed) total += memory.bytes();
  for (const Memory& memory : own_expanded) total += memory.bytes();
  return total;
}

}  // namespace scull::core
