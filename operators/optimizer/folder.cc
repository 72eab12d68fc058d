#include "operators/builtin_ops.h"

namespace scull::core {

void AddAdamOp(OpRegistry& registry);
void AddSgdOp(OpRegistry& registry);

void AddOptimizerFolder(OpRegistry& registry) {
  AddAdamOp(registry);
  AddSgdOp(registry);
}

}  // namespace scull::core
