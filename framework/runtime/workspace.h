// A plan is shared and never changes, so all that one run changes is in its workspace: the address of each value, the
// constants that it has computed, and its counters. A workspace serves run after run, so a steady step allocates
// nothing.
#pragma once

#include "framework/plan/plan.h"
#include "platform/device.h"
#include "platform/memory/memory_pool.h"
#include "platform/threads/team.h"
#include "platform/threads/thread_tuner.h"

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

// One run's types of all values, and what the shape rules of its dynamic calls gave. They last from run to run, so a
// call whose inputs are as they were last time does not repeat its rule.
class DynamicTypes {
 public:
  void Reset(const Plan& plan);

  const std::vector<TensorType>& types() const { return types_; }
  const ShapePlan& PlanOf(int call) const { return calls_[call].plan; }
  const Kernel& KernelOf(int call) const { return *calls_[call].kernel; }

  void Set(ValueId value, TensorType type);
  // Brings the call's kernel, its plan and its outputs' types up to date.
  void Infer(int call, void* const* data);

 private:
  struct Inferred {
    ShapePlan plan;
    const Kernel* kernel = nullptr;  // Null if the rule must run again whatever the revisions.
    uint64_t revisions = 0;          // The sum over its inputs.
    bool read_data = false;
  };

  const PlanTemplate* common_ = nullptr;
  std::vector<TensorType> types_;
  std::vector<uint64_t> revisions_;  // By value. Each moves when the type does.
  std::vector<Inferred> calls_;
};

// Copies of the state that a training step writes before its updates, such as running means, to put back if it fails.
// The caller holds the scope exclusively, and the device's lock if there is one.
class StateBackup {
 public:
  void Save(const PlanTemplate& common, Device* device) {
    if (common.backs_up_state) Copy(common, device, /*restores=*/false);
  }
  void Restore(const PlanTemplate& common, Device* device) noexcept;

 private:
  void Copy(const PlanTemplate& common, Device* device, bool restores);

  std::vector<Memory> on_host_;  // These two by state.
  std::vector<Memory> on_device_;
  std::vector<DeviceCopy> copies_;
};

// What a workspace knows about replaying the body of its plan on a device.
struct ReplayState {
  int quiet_runs = 0;  // The last so many needed nothing of the host between the feeds and the fetches.
  std::unique_ptr<DeviceReplay> replay;
  std::vector<const void*> addresses;  // Of the state and the packed weights, as captured.
  std::vector<uint32_t> launches;
};

class Workspace {
 public:
  // `device` is null on the CPU.
  Workspace(ThreadPool& threads, Device* device);
  ~Workspace();

  // Before a run: gives every value its address, but for those in Location::kPool. A run that only reads the scope
  // passes the count of those who have written it.
  void Bind(const Plan& plan, std::span<const TensorView> feeds, std::vector<Tensor>& results,
            std::optional<uint64_t> scope_writers = {});
  // After a run: gives back to the process's pool what it has borrowed.
  void Unbind();

  // For buffers in Location::kPool: before and after each instruction.
  void AcquireBuffers(const Plan& plan, int instruction);
  void ReleaseBuffers(const Plan& plan, int instruction);
  // Gives a dynamic value memory for the type that it now has.
  void PlaceDynamic(const Plan& plan, ValueId id);
  BlockCall& CallOf(int block);

  void* const* data() const { return data_.data(); }
  uint64_t bound_serial() const { return bound_serial_; }
  // Roughly what it holds between runs.
  size_t bytes() const;

  Team team;
  ThreadTuner tuner;
  // If it holds the plan's invariants: the sum of the write counters of what they were computed from.
  std::optional<uint64_t> invariants_stamp;
  // That count, at its last whole run. While it stays, the addresses of the state and the packed weights hold.
  std::optional<uint64_t> settled_at;
  bool is_settled = false;
  ReplayState replay;
  StateBackup backup;
  DynamicTypes dynamic;                        // Kept up only for plans with dynamic calls.
  std::vector<KernelContext::Weights> packed;  // By call.
  std::vector<Memory> own_packed;  // By call, for weights that can change during a run, and so are packed in each.
  std::vector<Memory> own_expanded;
  Counters waiting_for;  // These three are the parallel run's.
  Counters ready_queue;
  std::vector<int> next_local;

 private:
  void Point(const Buffer& buffer, void* address);
  void PointInto(const Plan& plan, Location::Region region, const Memory& memory);
  void Adopt(const Plan& plan);

  ThreadPool& threads_;
  Device* device_;
  uint64_t bound_serial_ = 0;
  MemoryPool::Arena lent_arena_;
  Memory small_arena_;           // In its place, where the pool would not lend so little.
  const void* arena_ = nullptr;  // The one that the addresses are in.
  Memory constants_;
  Memory device_arena_;
  std::vector<void*> data_;     // By value.
  std::vector<Memory> pooled_;  // By buffer.
  Counters users_left_;
  std::vector<Tensor>* results_ = nullptr;
  std::vector<std::unique_ptr<BlockCall>> block_calls_;
};

}  // namespace scull::core
