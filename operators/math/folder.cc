#include "operators/builtin_ops.h"

namespace scull::core {

void AddAccuracyOp(OpRegistry& registry);
void AddArithmeticOps(OpRegistry& registry);
void AddCastOp(OpRegistry& registry);
void AddClipOps(OpRegistry& registry);
void AddCumsumOp(OpRegistry& registry);
void AddEinsumOp(OpRegistry& registry);
void AddLogicOps(OpRegistry& registry);
void AddMatmulOps(OpRegistry& registry);
void AddNormOps(OpRegistry& registry);
void AddQuantizeOps(OpRegistry& registry);
void AddRankingOps(OpRegistry& registry);
void AddReduceOps(OpRegistry& registry);
void AddScaleOp(OpRegistry& registry);
void AddSumOp(OpRegistry& registry);
void AddWhereOps(OpRegistry& registry);
void AddPairwiseOps(OpRegistry& registry);
void AddOrderOps(OpRegistry& registry);
void AddCountOps(OpRegistry& registry);

void AddMathFolder(OpRegistry& registry) {
  AddAccuracyOp(registry);
  AddArithmeticOps(registry);
  AddCastOp(registry);
  AddClipOps(registry);
  AddCumsumOp(registry);
  AddEinsumOp(registry);
  AddLogicOps(registry);
  AddMatmulOps(registry);
  AddNormOps(registry);
  AddQuantizeOps(registry);
  AddRankingOps(registry);
  AddReduceOps(registry);
  AddScaleOp(registry);
  AddSumOp(registry);
  AddWhereOps(registry);
  AddPairwiseOps(registry);
  AddOrderOps(registry);
  AddCountOps(registry);
}

}  // namespace scull::core
