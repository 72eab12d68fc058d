#include "framework/runtime/workspace.h"

#include "framework/runtime/block_call.h"
#include "platform/profiler/event.h"
#include "platform/profiler/well_known.h"

namespace scull::core {
namespace {

bool IsDynamic(const Binding& binding, const Buffer& buffer) {
  return binding.compiled->graph.values[buffer.values[0]].is_dynamic;
}

bool IsOnDevice(const Binding& binding, const Buffer& buffer) {
  return binding.compiled->graph.values[buffer.values[0]].on_device;
}

bool IsPooled(const Binding& binding, const Buffer& buffer) { return !binding.memory || IsDynamic(binding, buffer); }

}  // namespace

Workspace::Workspace(ThreadPool& threads, Device* device, Allocator& pool)
    : team(threads), threads_(threads), device_(device), pool_(pool) {}

Workspace::~Workspace() = default;

void Workspace::Point(const Buffer& buffer, void* address) {
  for (const ValueId value : buffer.values) data_[value] = address;
}

void Workspace::BindTemporaries(const Binding& binding) {
  static const profiler::NameId kInitLocalVars = profiler::Intern(profiler::kInitLocalVarsName);
  const profiler::Event event(kInitLocalVars);
  const std::vector<Buffer>& buffers = binding.compiled->dependencies.buffers;
  bound_serial_ = 0;
  invariants_stamp.reset();
  help = {};
  replay = {};
  data_.assign(binding.inferred.types.size(), nullptr);
  packed.resize(std::max(packed.size(), binding.compiled->steps.size()));
  pooled_.resize(binding.memory && !binding.compiled->is_dynamic ? 0 : buffers.size());
  if (binding.compiled->is_dynamic) {
    dynamic.Reset(binding);
    calls_.resize(std::max(calls_.size(), binding.compiled->steps.size()));
  }
  users_left_.Reserve(pooled_.size());
  if (binding.memory) {
    const MemoryPlan& plan = *binding.memory;
    arena_.Reserve(plan.host_bytes);
    if (device_ != nullptr) device_arena_.Reserve(plan.arena_bytes - plan.host_bytes, device_->allocator());
    for (size_t index = 0; index < buffers.size(); ++index) {
      if (buffers[index].kind != ValueKind::kTemporary) continue;
      const size_t offset = plan.offsets[index];
      Point(buffers[index], IsOnDevice(binding, buffers[index])
                                ? device_arena_.data<char>() + (offset - plan.host_bytes)
                                : arena_.data<char>() + offset);
    }
  }
  bound_serial_ = binding.serial;
}

void Workspace::Bind(const Binding& binding, std::span<const TensorView> feeds, std::vector<Tensor>& results) {
  if (bound_serial_ != binding.serial) BindTemporaries(binding);
  const CompiledGraph& compiled = *binding.compiled;
  const std::vector<Buffer>& buffers = compiled.dependencies.buffers;
  for (const int index : compiled.feed_buffers) {
    const ValueId value = buffers[index].values[0];
    const TensorView& feed = feeds[compiled.graph.values[value].position];
    Point(buffers[index], const_cast<void*>(feed.data));  // No kernel is given a feed's buffer as an output.
    if (compiled.graph.values[value].is_dynamic) dynamic.Set(value, feed.type);
  }
  for (const StateUse& state : compiled.states) {
    if (state.buffer >= 0) Point(buffers[state.buffer], state.variable->DataOn(state.on_device ? device_ : nullptr));
  }
  results_ = &results;
  results.resize(compiled.results.size());
  for (size_t position = 0; position < results.size(); ++position) {
    if (compiled.graph.values[compiled.results[position]].is_dynamic) continue;
    results[position].Reset(binding.inferred.types[compiled.results[position]]);
    data_[compiled.results[position]] = results[position].data();
  }
  if (!binding.memory) return;
  for (const MemoryPlan::InResult& lodger : binding.memory->in_results) {
    Point(buffers[lodger.buffer], results[lodger.position].data<char>() + binding.memory->offsets[lodger.buffer]);
  }
}

void Workspace::AcquireBuffers(const Binding& binding, int node) {
  for (const int index : binding.compiled->steps[node].temporaries) {
    const Buffer& buffer = binding.compiled->dependencies.buffers[index];
    if (buffer.users.front() != node || !IsPooled(binding, buffer)) continue;
    users_left_[index].store(static_cast<int>(buffer.users.size()), std::memory_order_relaxed);
    if (IsDynamic(binding, buffer)) continue;
    Allocator& pool = IsOnDevice(binding, buffer) ? device_->allocator() : pool_;
    pooled_[index] = Memory(binding.inferred.types[buffer.values[0]].bytes(), pool);
    Point(buffer, pooled_[index].data());
  }
}

void Workspace::PlaceDynamic(const Binding& binding, ValueId value) {
  const Value& desc = binding.compiled->graph.values[value];
  const TensorType& type = dynamic.types()[value];
  const int index = binding.compiled->dependencies.buffer_of[value];
  const Buffer& buffer = binding.compiled->dependencies.buffers[index];
  if (desc.kind == ValueKind::kResult) {
    Tensor& result = (*results_)[desc.position];
    result.Reset(type);
    data_[value] = result.data();
  } else if (desc.kind == ValueKind::kState) {
    desc.variable->GrowOnHost(type.bytes());
    Point(buffer, desc.variable->DataOn(nullptr));
  } else if (buffer.values[0] == value) {  // The others are views of it.
    pooled_[index] = Memory(type.bytes(), pool_);
    Point(buffer, pooled_[index].data());
  }
}

BlockCall& Workspace::CallOf(int node) {
  if (!calls_[node]) calls_[node] = std::make_unique<BlockCall>(threads_, pool_);
  return *calls_[node];
}

void Workspace::ReleaseBuffers(const Binding& binding, int node) {
  static const profiler::NameId kEagerDeletion = profiler::Intern(profiler::kEagerDeletionName);
  std::optional<profiler::Event> event;
  for (const int index : binding.compiled->steps[node].temporaries) {
    if (!IsPooled(binding, binding.compiled->dependencies.buffers[index])) continue;
    if (users_left_[index].fetch_sub(1, std::memory_order_acq_rel) != 1) continue;
    if (!event && !binding.memory) event.emplace(kEagerDeletion);
    pooled_[index] = Memory();
  }
}

void Workspace::ReleaseAllBuffers() {
  for (Memory& memory : pooled_) memory = Memory();
}

}  // namespace scull::core
