#include "operators/builtin_ops.h"

namespace scull::core {

void AddProductOps(OpRegistry& registry);
void AddDistanceOps(OpRegistry& registry);
void AddDiagonalOps(OpRegistry& registry);
void AddSolverOps(OpRegistry& registry);
void AddDecompositionOps(OpRegistry& registry);
void AddLuOps(OpRegistry& registry);
void AddSpectralNormOp(OpRegistry& registry);

void AddLinalgFolder(OpRegistry& registry) {
  AddProductOps(registry);
  AddDistanceOps(registry);
  AddDiagonalOps(registry);
  AddSolverOps(registry);
  AddDecompositionOps(registry);
  AddLuOps(registry);
  AddSpectralNormOp(registry);
}

}  // namespace scull::core
