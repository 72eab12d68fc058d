// Runs one step of a plan in a workspace. Every instruction, whatever its kind and on any thread or stream, goes
// through Dispatch, which is also where its events are recorded:
//
//   prepare_data   copies from the other side, memory from the pool, packed weights
//   infer_shape    for a dynamic call, and then first, since the shapes say how much to prepare
//   compute        the kernel, or those of a fusion group
#pragma once

#include "framework/runtime/workspace.h"

namespace scull::core {

class Runner final : private DynamicHost {
 public:
  // `first_node_id` is the plan's in the timeline, or 0 if this run is not being recorded. A run that has the scope to
  // itself releases the parameters that it has packed, unless a profile may have to count their subnormals.
  Runner(const Plan& plan, Workspace& workspace, Device* device, uint32_t first_node_id, bool owns_scope = false);

  // In order, by the plan's schedule, or on its streams.
  void RunAll();

  // Each value's type in this run.
  std::span<const TensorType> types() const { return types_; }

  // The rest is for those three ways to run. Any of the run's threads may call it.

  // An Error from a kernel comes out with its op's place in the program and its inputs.
  void Run(int instruction) {
    if (!Skips(instruction)) is_recorded() ? Dispatch<true>(instruction) : Dispatch<false>(instruction);
  }
  // Whether the instruction's results are there from an earlier run.
  bool Skips(int instruction) const { return has_invariants_ && instructions_[instruction].is_invariant; }
  bool HasConstants() const { return has_invariants_ || !plan_.common->has_invariants; }
  bool is_recorded() const { return first_node_id_ != 0; }
  // Records an instruction that a device is about to replay, and returns the id to charge its work to.
  uint32_t RecordReplayed(int instruction) const;

 private:
  template <bool kIsRecorded>
  void Dispatch(int index);
  template <typename Events>
  void Prepare(int index, Events& events);
  void Pack(int call);
  void Expand(int call, const WeightsUse* shared);
  void ConfirmShapes(int call) const;
  void RunGroup(const FusionGroup& group);
  void RunTiles(const FusionGroup& group, int64_t first_shard, int64_t end_shard);

  const Kernel& KernelOf(int call) const {
    return calls_[call].is_dynamic ? workspace_.dynamic.KernelOf(call) : *calls_[call].kernel;
  }
  // The one place where kernels are called.
  template <typename Function>
  void Invoke(int call, void* const* data, const KernelContext::Place& place, const Function& function) const {
    const ShapePlan& shapes = calls_[call].is_dynamic ? workspace_.dynamic.PlanOf(call) : shapes_[call];
    try {
      function(KernelContext({calls_[call], types_.data(), shapes}, data, place, packed_[call]));
    } catch (Error& error) {
      Locate(error, call);
      throw;
    }
  }
  void Compute(int call, KernelFunction run = nullptr) const {
    Invoke(call, data_, place_, run != nullptr ? run : calls_[call].EntryOf(KernelOf(call)));
  }
  void Locate(Error& error, int call) const;

  void* Allocate(ValueId output, const TensorType& type) override;
  SubBlock& BlockOf(const OpCall& call) override;

  const Plan& plan_;
  const Instruction* const instructions_;
  const Call* const calls_;
  Workspace& workspace_;
  const std::span<const TensorType> types_;
  const ShapePlan* const shapes_;
  void* const* const data_;
  KernelContext::Weights* const packed_;
  const KernelContext::Place place_;
  const uint32_t first_node_id_;
  const bool owns_scope_;
  const bool records_phases_;
  const uint64_t stamp_;       // Of what the invariants are made from.
  const bool has_invariants_;  // From an earlier run.
  const bool uses_pool_;
  bool runs_back_to_back_ = false;  // On one thread, with nothing to do between instructions.
  bool follows_an_event_ = false;
};

// Runs every instruction once its predecessors are done, on the calling thread and whichever others are idle.
//
// After a failure the instructions before the failed one in program order still run, and later ones are skipped if they
// have not begun. So the error that reaches the caller is the one that a run in order would give.
void RunInParallel(const Schedule& schedule, Runner& runner, Workspace& workspace, bool may_be_interrupted);

// Queues the instructions on their streams, or replays them once they are steady. After an error the device is idle.
void RunOnDevice(const Plan& plan, Runner& runner, Workspace& workspace, Device& device);

}  // namespace scull::core
