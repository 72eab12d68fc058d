#include "operators/builtin_ops.h"

namespace scull::core {

void AddDropoutOps(OpRegistry& registry);
void AddFillOps(OpRegistry& registry);
void AddRandomOps(OpRegistry& registry);
void AddRangeOps(OpRegistry& registry);
void AddSamplingOps(OpRegistry& registry);
void AddIndexOps(OpRegistry& registry);

void AddCreationFolder(OpRegistry& registry) {
  AddDropoutOps(registry);
  AddFillOps(registry);
  AddRandomOps(registry);
  AddRangeOps(registry);
  AddSamplingOps(registry);
  AddIndexOps(registry);
}

}  // namespace scull::core
