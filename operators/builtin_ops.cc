#include "operators/builtin_ops.h"

namespace scull::core {

OpRegistry BuiltinOps() {
  OpRegistry registry;
  AddActivationOps(registry);
  AddAdamOp(registry);
  AddBatchNormOp(registry);
  AddConcatOp(registry);
  AddConvOps(registry);
  AddCrossEntropyOps(registry);
  AddElementwiseOps(registry);
  AddFillConstantOp(registry);
  AddInterpolateOps(registry);
  AddMatmulOps(registry);
  AddMeanOps(registry);
  AddPoolOp(registry);
  AddRandomOps(registry);
  AddReshapeOp(registry);
  AddScaleOp(registry);
  AddSgdOp(registry);
  AddShapeOp(registry);
  AddSliceOp(registry);
  AddSoftmaxOp(registry);
  AddTransferOps(registry);
  return registry;
}

}  // namespace scull::core
