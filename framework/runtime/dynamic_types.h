#pragma once

#include <vector>

#include "framework/compiler/lower.h"

namespace scull::core {

// One run's types of all values, and plans of the dynamic nodes. They last from run to run, so a node whose inputs
// are as they were last time does not repeat its shape rule.
class DynamicTypes {
 public:
  void Reset(const Binding& binding);

  const std::vector<TensorType>& types() const { return types_; }
  const NodePlan& PlanOf(int node) const { return nodes_[node].plan; }

  void Set(ValueId value, TensorType type);
  // Brings the node's plan and its outputs' types up to date, and returns its kernel.
  const Kernel& Infer(int node, void* const* data);

 private:
  struct Inferred {
    NodePlan plan;
    const Kernel* kernel = nullptr;  // Null if the rule must run again whatever the revisions.
    uint64_t revisions = 0;          // The sum over its inputs.
    bool read_data = false;
  };

  const Graph* graph_ = nullptr;
  std::vector<TensorType> types_;
  std::vector<uint64_t> revisions_;  // By value. Each moves when the type does.
  std::vector<Inferred> nodes_;
};

}  // namespace scull::core
