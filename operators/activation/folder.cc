#include "operators/builtin_ops.h"

namespace scull::core {

void AddCurveOps(OpRegistry& registry);
void AddFunctionOps(OpRegistry& registry);
void AddPowOps(OpRegistry& registry);
void AddPreluOps(OpRegistry& registry);
void AddClampOps(OpRegistry& registry);
void AddSoftmaxOps(OpRegistry& registry);
void AddShrinkOps(OpRegistry& registry);
void AddSpecialFunctionOps(OpRegistry& registry);
void AddGateOps(OpRegistry& registry);

void AddActivationFolder(OpRegistry& registry) {
  AddCurveOps(registry);
  AddFunctionOps(registry);
  AddPowOps(registry);
  AddPreluOps(registry);
  AddClampOps(registry);
  AddSoftmaxOps(registry);
  AddShrinkOps(registry);
  AddSpecialFunctionOps(registry);
  AddGateOps(registry);
}

}  // namespace scull::core
