#include "operators/builtin_ops.h"

namespace scull::core {

void AddTransferOps(OpRegistry& registry);

void AddControlFolder(OpRegistry& registry) { AddTransferOps(registry); }

}  // namespace scull::core
