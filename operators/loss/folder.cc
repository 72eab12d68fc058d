#include "operators/builtin_ops.h"

namespace scull::core {

void AddAucOp(OpRegistry& registry);
void AddCosSimOps(OpRegistry& registry);
void AddCrossEntropyOps(OpRegistry& registry);
void AddLabelSmoothOps(OpRegistry& registry);
void AddNllLossOps(OpRegistry& registry);
void AddPointwiseLossOps(OpRegistry& registry);
void AddProbabilityEntropyOps(OpRegistry& registry);
void AddRobustLossOps(OpRegistry& registry);
void AddCtcOps(OpRegistry& registry);
void AddDivergenceOp(OpRegistry& registry);
void AddHierarchicalSigmoidOp(OpRegistry& registry);
void AddTransducerOp(OpRegistry& registry);

void AddLossFolder(OpRegistry& registry) {
  AddAucOp(registry);
  AddCosSimOps(registry);
  AddCrossEntropyOps(registry);
  AddLabelSmoothOps(registry);
  AddNllLossOps(registry);
  AddPointwiseLossOps(registry);
  AddProbabilityEntropyOps(registry);
  AddRobustLossOps(registry);
  AddCtcOps(registry);
  AddDivergenceOp(registry);
  AddHierarchicalSigmoidOp(registry);
  AddTransducerOp(registry);
}

}  // namespace scull::core
