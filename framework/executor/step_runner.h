#pragma once

#include "framework/executor/workspace.h"
#include "framework/op_context.h"

namespace scull::core {

// Runs single nodes of one run, from any of its threads, and records their events.
class StepRunner {
 public:
  // `first_node_id` is the plan's in the timeline, or 0 if this run is not being recorded.
  StepRunner(const Binding& binding, Workspace& workspace, Device* device, uint32_t first_node_id);

  // An Error from the node's kernel comes out with the node's place in the program and its inputs.
  void Run(int index) {
    try {
      if (is_plain_ && steps_[index].pack == nullptr) {
        steps_[index].run(Context(index, nullptr));
      } else {
        RunInPhases(index);
      }
    } catch (const Error& error) {
      binding_.compiled->graph.FailAt(nodes_[index], error.what(), binding_.inferred.types);
    }
  }

 private:
  KernelContext Context(int index, const void* packed) const {
    return {OpContext(nodes_[index], binding_.inferred.types.data(), binding_.inferred.plans[index]), workspace_.data(),
            place_, packed};
  }

  void RunInPhases(int index);
  // Returns the packed weights.
  const void* PrepareData(int index);
  void ConfirmShapes(int index) const;

  const Binding& binding_;
  const Node* nodes_;
  const Step* steps_;
  Workspace& workspace_;
  const KernelContext::Place place_;
  const uint32_t first_node_id_;
  const bool records_phases_;
  const bool is_plain_;  // Nothing to record, and no buffers to take or give back.
};

}  // namespace scull::core
