#include "operators/builtin_ops.h"

namespace scull::core {

void AddAffineChannelOp(OpRegistry& registry);
void AddAffineGridOps(OpRegistry& registry);
void AddBatchNormOps(OpRegistry& registry);
void AddConvOps(OpRegistry& registry);
void AddDeformableConvOps(OpRegistry& registry);
void AddGridSamplerOps(OpRegistry& registry);
void AddGroupNormOps(OpRegistry& registry);
void AddInterpolateOps(OpRegistry& registry);
void AddJointBatchNormOps(OpRegistry& registry);
void AddLayerNormOps(OpRegistry& registry);
void AddLrnOp(OpRegistry& registry);
void AddPoolOps(OpRegistry& registry);
void AddUnpoolOps(OpRegistry& registry);

void AddNnFolder(OpRegistry& registry) {
  AddAffineChannelOp(registry);
  AddAffineGridOps(registry);
  AddBatchNormOps(registry);
  AddConvOps(registry);
  AddDeformableConvOps(registry);
  AddGridSamplerOps(registry);
  AddGroupNormOps(registry);
  AddInterpolateOps(registry);
  AddJointBatchNormOps(registry);
  AddLayerNormOps(registry);
  AddLrnOp(registry);
  AddPoolOps(registry);
  AddUnpoolOps(registry);
}

}  // namespace scull::core
