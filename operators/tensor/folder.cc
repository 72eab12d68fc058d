#include "operators/builtin_ops.h"

namespace scull::core {

void AddConcatOp(OpRegistry& registry);
void AddReshapeOp(OpRegistry& registry);
void AddShapeOp(OpRegistry& registry);
void AddSliceOp(OpRegistry& registry);

void AddTensorFolder(OpRegistry& registry) {
  AddConcatOp(registry);
  AddReshapeOp(registry);
  AddShapeOp(registry);
  AddSliceOp(registry);
}

}  // namespace scull::core
