#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "framework/executor/binding.h"
#include "platform/team.h"

namespace scull::core {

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
  // `device` is null on the CPU. `pool` serves the bindings that have no memory plan.
  Workspace(ThreadPool& threads, Device* device, Allocator& pool) : team(threads), device_(device), pool_(pool) {}

  // Gives every value its memory, but for the pooled ones.
  void Bind(const Binding& binding, std::span<const TensorView> feeds, std::vector<Tensor>& results);

  // For pooled buffers: before and after each node, and after the run.
  void AcquireBuffers(const Binding& binding, int node);
  void ReleaseBuffers(const Binding& binding, int node);
  void ReleaseAllBuffers();

  void* const* data() const { return data_.data(); }

  Team team;
  std::vector<Memory> packed;  // By node, for weights that are packed in each run.
  Counters waiting_for;        // These three are the parallel runner's.
  Counters ready_queue;
  std::vector<int> next_local;

 private:
  void Point(const Buffer& buffer, void* address);
  void BindTemporaries(const Binding& binding);

  Device* device_;
  Allocator& pool_;
  uint64_t bound_serial_ = 0;
  Memory arena_;
  std::vector<void*> data_;     // By value.
  std::vector<Memory> pooled_;  // By buffer.
  Counters users_left_;
};

}  // namespace scull::core
