#include "operators/builtin_ops.h"

namespace scull::core {

void AddAdamOps(OpRegistry& registry);
void AddDescentOps(OpRegistry& registry);

void AddOptimizerFolder(OpRegistry& registry) {
  AddAdamOps(registry);
  AddDescentOps(registry);
}

}  // namespace scull::core
