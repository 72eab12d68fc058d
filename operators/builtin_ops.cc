#include "operators/builtin_ops.h"

namespace scull::core {

OpRegistry BuiltinOps() {
  OpRegistry registry;
  AddActivationFolder(registry);
  AddControlFolder(registry);
  AddCreationFolder(registry);
  AddDetectionFolder(registry);
  AddLossFolder(registry);
  AddMathFolder(registry);
  AddNnFolder(registry);
  AddOptimizerFolder(registry);
  AddSequenceFolder(registry);
  AddLinalgFolder(registry);
  AddVolumeFolder(registry);
  AddTensorFolder(registry);
  AddComplexFolder(registry);  // It lets some of the ops above take complex numbers.
  AddRewriteFolder(registry);  // Last, since it adds to the others' ops.
  return registry;
}

}  // namespace scull::core
