#include "operators/builtin_ops.h"

namespace scull::core {

void AddBatchNormOp(OpRegistry& registry);
void AddConvOps(OpRegistry& registry);
void AddInterpolateOps(OpRegistry& registry);
void AddPoolOp(OpRegistry& registry);

void AddNnFolder(OpRegistry& registry) {
  AddBatchNormOp(registry);
  AddConvOps(registry);
  AddInterpolateOps(registry);
  AddPoolOp(registry);
}

}  // namespace scull::core
