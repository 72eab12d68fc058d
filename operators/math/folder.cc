#include "operators/builtin_ops.h"

namespace scull::core {

void AddElementwiseOps(OpRegistry& registry);
void AddMatmulOps(OpRegistry& registry);
void AddMeanOps(OpRegistry& registry);
void AddScaleOp(OpRegistry& registry);

void AddMathFolder(OpRegistry& registry) {
  AddElementwiseOps(registry);
  AddMatmulOps(registry);
  AddMeanOps(registry);
  AddScaleOp(registry);
}

}  // namespace scull::core
