#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "framework/runtime/device_run.h"
#include "framework/runtime/dynamic_types.h"
#include "framework/runtime/state_backup.h"
#include "framework/runtime/thread_tuner.h"
#include "platform/threads/team.h"

namespace scull::core {

class BlockCall;

// Atomic counters whose number can change between runs. New ones are 0.
class Counters {
 public:
  void Reserve(size_t count) {
    if (count > counters_.size()) counters_ = std::vector<std::atomic<int>>(count);
  }
  std::atomic<int>& operator[](size_t index) { return counters_[index]; }
  std::atomic<int>* data() { return counters_.data(); }

 private:
  std::vector<std::atomic<int>> counters_;
};

// The memory that is private to one run. It serves run after run, so a steady one allocates nothing.
class Workspace {
 public:
  // `device` is null on the CPU. `pool` serves the host's dynamic values, and the bindings that have no memory plan.
  Workspace(ThreadPool& threads, Device* device, Allocator& pool);
  ~Workspace();

  // Gives every value its memory, but for the pooled ones.
  void Bind(const Binding& binding, std::span<const TensorView> feeds, std::vector<Tensor>& results);

  // For pooled buffers: before and after each node, and after the run.
  void AcquireBuffers(const Binding& binding, int node);
  void ReleaseBuffers(const Binding& binding, int node);
  void ReleaseAllBuffers();

  // Gives a dynamic value memory for the type that it now has.
  void PlaceDynamic(const Binding& binding, ValueId value);
  BlockCall& CallOf(int node);

  void* const* data() const { return data_.data(); }
  uint64_t bound_serial() const { return bound_serial_; }
  size_t arena_bytes() const { return arena_.bytes() + device_arena_.bytes(); }

  Team team;
  ThreadTuner help;  // Of the binding that it has.
  // If the arena holds the binding's invariants: the sum of the write counters of what they were computed from.
  std::optional<uint64_t> invariants_stamp;
  ReplayState replay;
  StateBackup backup;
  DynamicTypes dynamic;        // Kept up only for graphs with dynamic nodes.
  std::vector<Memory> packed;  // By node, for weights that are packed in each run.
  Counters waiting_for;        // These three are the parallel runner's.
  Counters ready_queue;
  std::vector<int> next_local;

 private:
  void Point(const Buffer& buffer, void* address);
  void BindTemporaries(const Binding& binding);

  ThreadPool& threads_;
  Device* device_;
  Allocator& pool_;
  uint64_t bound_serial_ = 0;
  Memory arena_;
  Memory device_arena_;
  std::vector<void*> data_;     // By value.
  std::vector<Memory> pooled_;  // By buffer.
  Counters users_left_;
  std::vector<Tensor>* results_ = nullptr;
  std::vector<std::unique_ptr<BlockCall>> calls_;  // By node.
};

}  // namespace scull::core
