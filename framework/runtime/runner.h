#pragma once

#include "framework/op/op_context.h"
#include "framework/runtime/workspace.h"

namespace scull::core {

// Runs the nodes of one run, from any of its threads, and records their events.
class StepRunner final : private DynamicHost {
 public:
  // `first_node_id` is the plan's in the timeline, or 0 if this run is not being recorded. A run that has the
  // scope to itself sheds the parameters that it has packed, unless a profile may have to count their subnormals.
  StepRunner(const Binding& binding, Workspace& workspace, Device* device, uint32_t first_node_id,
             bool owns_scope = false);

  // In order, or as the binding's schedule allows.
  void RunAll();

  // An Error from the node's kernel comes out with the node's place in the program and its inputs.
  void Run(int index) {
    if (Skips(index)) return;
    if (const Fusion* fusion = binding_.fusions.Of(index)) {
      if (fusion->nodes.back() == index) RunFusion(*fusion);
      return;
    }
    NamingTheNode(index, [&] {
      if (is_plain_ && steps_[index].pack == nullptr) {
        steps_[index].run(Context(index, binding_.inferred.plans[index], nullptr));
      } else {
        RunInPhases(index);
      }
    });
  }

  // Whether the node's results are there from an earlier run.
  bool Skips(int index) const { return has_invariants_ && steps_[index].is_invariant; }
  bool HasConstants() const { return has_invariants_ || !binding_.compiled->has_invariants; }
  bool is_recorded() const { return first_node_id_ != 0; }
  // Records a node that is about to be replayed, and returns the id to charge its work to.
  uint32_t RecordReplayed(int index) const;

  // Each value's type in this run.
  const std::vector<TensorType>& types() const { return types_; }

 private:
  KernelContext Context(int index, const NodePlan& plan, const void* packed) const {
    return {OpContext(nodes_[index], types_.data(), plan), workspace_.data(), place_, packed};
  }

  template <typename Work>
  void NamingTheNode(int index, const Work& work) const {
    try {
      work();
    } catch (const Error& error) {
      FailAt(index, error);
    }
  }

  void RunInPhases(int index);
  void RunFusion(const Fusion& fusion);
  void RunJoined(const Fusion& fusion);
  void RunSideBySide(const Fusion& fusion);
  void RunCopiesFor(int index);
  void RunBound(int index, bool records_phases);
  void RunDynamic(int index, bool records_phases);
  bool SkipsPacking(int index, KernelFunction run_unpacked) const {
    return run_unpacked != nullptr && !steps_[index].shared_weights && !steps_[index].packs_once;
  }
  // Returns the packed weights.
  const void* Pack(int index, const NodePlan& plan, PackFunction pack);
  void ConfirmShapes(int index) const;
  [[noreturn]] void FailAt(int index, const Error& error) const;

  void* Allocate(ValueId output, const TensorType& type) override;
  SubBlock& BlockOf(const Node& node) override;

  const Binding& binding_;
  const Node* nodes_;
  const Step* steps_;
  Workspace& workspace_;
  const std::vector<TensorType>& types_;
  const KernelContext::Place place_;
  const uint32_t first_node_id_;
  const bool owns_scope_;
  const bool records_phases_;
  const uint64_t stamp_;       // Of what the invariants are made from.
  const bool has_invariants_;  // From an earlier run.
  const bool uses_pool_;
  const bool is_plain_;  // Nothing to record, and no buffers to take or give back.
};

}  // namespace scull::core
