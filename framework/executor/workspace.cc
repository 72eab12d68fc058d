#include "framework/executor/workspace.h"

#include "platform/profiler/event.h"

namespace scull::core {

void Workspace::Point(const Buffer& buffer, void* address) {
  for (const ValueId value : buffer.values) data_[value] = address;
}

void Workspace::BindTemporaries(const Binding& binding) {
  static const profiler::NameId kInitLocalVars = profiler::Intern("InitLocalVars");
  const profiler::Event event(kInitLocalVars);
  const std::vector<Buffer>& buffers = binding.compiled->dependencies.buffers;
  bound_serial_ = 0;
  data_.assign(binding.inferred.types.size(), nullptr);
  packed.resize(std::max(packed.size(), binding.compiled->steps.size()));
  pooled_.resize(binding.memory ? 0 : buffers.size());
  users_left_.Reserve(pooled_.size());
  if (binding.memory) {
    arena_.Reserve(binding.memory->arena_bytes, device_ != nullptr ? device_->allocator() : HostAllocator());
    for (size_t index = 0; index < buffers.size(); ++index) {
      if (buffers[index].kind != ValueKind::kTemporary) continue;
      Point(buffers[index], arena_.data<char>() + binding.memory->offsets[index]);
    }
  }
  bound_serial_ = binding.serial;
}

void Workspace::Bind(const Binding& binding, std::span<const TensorView> feeds, std::vector<Tensor>& results) {
  if (bound_serial_ != binding.serial) BindTemporaries(binding);
  const CompiledGraph& compiled = *binding.compiled;
  const std::vector<Buffer>& buffers = compiled.dependencies.buffers;
  for (const int index : compiled.feed_buffers) {
    // No kernel is given a feed's buffer as an output.
    Point(buffers[index], const_cast<void*>(feeds[compiled.graph.values[buffers[index].values[0]].position].data));
  }
  for (const StateUse& state : compiled.states) {
    if (state.buffer >= 0) Point(buffers[state.buffer], state.variable->DataOn(device_));
  }
  results.resize(compiled.results.size());
  for (size_t position = 0; position < results.size(); ++position) {
    results[position].Reset(binding.inferred.types[compiled.results[position]]);
    data_[compiled.results[position]] = results[position].data();
  }
}

void Workspace::AcquireBuffers(const Binding& binding, int node) {
  for (const int index : binding.compiled->steps[node].temporaries) {
    const Buffer& buffer = binding.compiled->dependencies.buffers[index];
    if (buffer.users.front() != node) continue;
    pooled_[index] = Memory(binding.inferred.types[buffer.values[0]].bytes(), pool_);
    users_left_[index].store(static_cast<int>(buffer.users.size()), std::memory_order_relaxed);
    Point(buffer, pooled_[index].data());
  }
}

void Workspace::ReleaseBuffers(const Binding& binding, int node) {
  static const profiler::NameId kEagerDeletion = profiler::Intern("eager_deletion");
  std::optional<profiler::Event> event;
  for (const int index : binding.compiled->steps[node].temporaries) {
    if (users_left_[index].fetch_sub(1, std::memory_order_acq_rel) != 1) continue;
    if (!event) event.emplace(kEagerDeletion);
    pooled_[index] = Memory();
  }
}

void Workspace::ReleaseAllBuffers() {
  for (Memory& memory : pooled_) memory = Memory();
}

}  // namespace scull::core
