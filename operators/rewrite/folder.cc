#include "operators/builtin_ops.h"

namespace scull::core {

void AddAttentionOp(OpRegistry& registry);
void AddAttentionRewrite(OpRegistry& registry);
void AddBranchRewrite(OpRegistry& registry);
void AddFrozenBatchNorm(OpRegistry& registry);
void AddPaddingRewrites(OpRegistry& registry);
void AddQuantizedLayerRewrites(OpRegistry& registry);

void AddRewriteFolder(OpRegistry& registry) {
  AddAttentionOp(registry);
  AddAttentionRewrite(registry);
  AddFrozenBatchNorm(registry);
  AddQuantizedLayerRewrites(registry);
  AddPaddingRewrites(registry);
  AddBranchRewrite(registry);  // After the padding's, which parses a convolution's attributes anew.
}

}  // namespace scull::core
