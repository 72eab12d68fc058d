#include "operators/builtin_ops.h"

namespace scull::core {

void AddConv3dOps(OpRegistry& registry);
void AddPool3dOps(OpRegistry& registry);
void AddResize3dOps(OpRegistry& registry);

void AddVolumeFolder(OpRegistry& registry) {
  AddConv3dOps(registry);
  AddPool3dOps(registry);
  AddResize3dOps(registry);
}

}  // namespace scull::core
