#include "operators/builtin_ops.h"

namespace scull::core {

void AddCrossEntropyOps(OpRegistry& registry);

void AddLossFolder(OpRegistry& registry) { AddCrossEntropyOps(registry); }

}  // namespace scull::core
