#include "operators/builtin_ops.h"

namespace scull::core {

void AddAllReduceOps(OpRegistry& registry);
void AddArrayOps(OpRegistry& registry);
void AddBlockOps(OpRegistry& registry);
void AddIncrementOp(OpRegistry& registry);
void AddTransferOps(OpRegistry& registry);

void AddControlFolder(OpRegistry& registry) {
  AddAllReduceOps(registry);
  AddArrayOps(registry);
  AddBlockOps(registry);
  AddIncrementOp(registry);
  AddTransferOps(registry);
}

}  // namespace scull::core
