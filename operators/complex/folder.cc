#include "operators/builtin_ops.h"

namespace scull::core {

void AddComplexOps(OpRegistry& registry);
void AddFourierOps(OpRegistry& registry);

void AddComplexFolder(OpRegistry& registry) {
  AddComplexOps(registry);
  AddFourierOps(registry);
}

}  // namespace scull::core
