#include "operators/builtin_ops.h"

namespace scull::core {

void AddCrfOps(OpRegistry& registry);
void AddCtcAlignOp(OpRegistry& registry);
void AddEmbeddingOps(OpRegistry& registry);
void AddIm2SequenceOps(OpRegistry& registry);
void AddLstmAndGruOps(OpRegistry& registry);
void AddRegroupingOps(OpRegistry& registry);
void AddRnnOps(OpRegistry& registry);
void AddRowMovingOps(OpRegistry& registry);
void AddSequenceConvOps(OpRegistry& registry);
void AddSequenceMaskOp(OpRegistry& registry);
void AddSequencePoolOps(OpRegistry& registry);
void AddSequenceSoftmaxOps(OpRegistry& registry);
void AddViterbiOps(OpRegistry& registry);

void AddSequenceFolder(OpRegistry& registry) {
  AddCrfOps(registry);
  AddCtcAlignOp(registry);
  AddEmbeddingOps(registry);
  AddIm2SequenceOps(registry);
  AddLstmAndGruOps(registry);
  AddRegroupingOps(registry);
  AddRnnOps(registry);
  AddRowMovingOps(registry);
  AddSequenceConvOps(registry);
  AddSequenceMaskOp(registry);
  AddSequencePoolOps(registry);
  AddSequenceSoftmaxOps(registry);
  AddViterbiOps(registry);
}

}  // namespace scull::core
