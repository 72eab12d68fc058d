#include "operators/builtin_ops.h"

namespace scull::core {

void AddCoalesceOp(OpRegistry& registry);
void AddConcatOps(OpRegistry& registry);
void AddExpandOps(OpRegistry& registry);
void AddGatherOps(OpRegistry& registry);
void AddPadOps(OpRegistry& registry);
void AddReshapeOps(OpRegistry& registry);
void AddScatterOps(OpRegistry& registry);
void AddSearchOps(OpRegistry& registry);
void AddSetValueOp(OpRegistry& registry);
void AddShapeOps(OpRegistry& registry);
void AddSliceOps(OpRegistry& registry);
void AddTransposeOps(OpRegistry& registry);
void AddTrilTriuOp(OpRegistry& registry);
void AddUnfoldOp(OpRegistry& registry);
void AddSegmentOps(OpRegistry& registry);
void AddWindowOps(OpRegistry& registry);

void AddTensorFolder(OpRegistry& registry) {
  AddCoalesceOp(registry);
  AddConcatOps(registry);
  AddExpandOps(registry);
  AddGatherOps(registry);
  AddPadOps(registry);
  AddReshapeOps(registry);
  AddScatterOps(registry);
  AddSearchOps(registry);
  AddSetValueOp(registry);
  AddShapeOps(registry);
  AddSliceOps(registry);
  AddTransposeOps(registry);
  AddTrilTriuOp(registry);
  AddUnfoldOp(registry);
  AddSegmentOps(registry);
  AddWindowOps(registry);
}

}  // namespace scull::core
