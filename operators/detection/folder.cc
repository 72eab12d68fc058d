#include "operators/builtin_ops.h"

namespace scull::core {

void AddBoxCoderOp(OpRegistry& registry);
void AddFluidRcnnOps(OpRegistry& registry);
void AddNmsOps(OpRegistry& registry);
void AddPriorBoxOps(OpRegistry& registry);
void AddProposalOps(OpRegistry& registry);
void AddRoiAlignOp(OpRegistry& registry);
void AddYoloBoxOp(OpRegistry& registry);
void AddRoiPoolOps(OpRegistry& registry);
void AddYoloLossOp(OpRegistry& registry);

void AddDetectionFolder(OpRegistry& registry) {
  AddBoxCoderOp(registry);
  AddFluidRcnnOps(registry);
  AddNmsOps(registry);
  AddPriorBoxOps(registry);
  AddProposalOps(registry);
  AddRoiAlignOp(registry);
  AddYoloBoxOp(registry);
  AddRoiPoolOps(registry);
  AddYoloLossOp(registry);
}

}  // namespace scull::core
