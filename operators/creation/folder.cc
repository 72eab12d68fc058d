#include "operators/builtin_ops.h"

namespace scull::core {

void AddFillConstantOp(OpRegistry& registry);
void AddRandomOps(OpRegistry& registry);

void AddCreationFolder(OpRegistry& registry) {
  AddFillConstantOp(registry);
  AddRandomOps(registry);
}

}  // namespace scull::core
