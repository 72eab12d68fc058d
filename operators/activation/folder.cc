#include "operators/builtin_ops.h"

namespace scull::core {

void AddActivationOps(OpRegistry& registry);
void AddSoftmaxOp(OpRegistry& registry);

void AddActivationFolder(OpRegistry& registry) {
  AddActivationOps(registry);
  AddSoftmaxOp(registry);
}

}  // namespace scull::core
