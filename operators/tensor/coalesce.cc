// The startup programs of Paddle 2's recurrent layers end with this op.
#include "operators/cpu/parallel.h"
#include "operators/tensor/moves.h"
#include "operators/tensor/sizes.h"

namespace scull::core {
namespace coalesce {
namespace {

enum { kInput };
enum { kOutput, kFusedOutput };

std::any Parse(const Attributes& attrs) {
  Require(attrs.Bool("copy_data", false) && !attrs.Bool("use_align", true),
          "it is supported only with copy_data and without use_align; export the program without Paddle's fusions");
  return {};
}

void InferShape(ShapeContext& ctx) {
  Require(ctx.OutputCount(kOutput) == ctx.InputCount(kInput), "it has {} inputs but {} outputs; they must be as many",
          ctx.InputCount(kInput), ctx.OutputCount(kOutput));
  int64_t total = 0;
  for (int i = 0; i < ctx.InputCount(kInput); ++i) {
    ctx.SetOutputType(kOutput, ctx.InputType(kInput, i), i);
    total = SizeSum(total, ctx.InputShape(kInput, i).numel());
  }
  ctx.SetOutputType(kFusedOutput, {ctx.InputType(kInput).dtype, {total}});
}

void CoalesceCpu(const KernelContext& ctx) {
  char* fused = ctx.Output<char>(kFusedOutput);
  for (int i = 0; i < ctx.InputCount(kInput); ++i) {
    const size_t bytes = ctx.InputType(kInput, i).bytes();
    ParallelCopy(ctx.team(), ctx.Output<void>(kOutput, i), ctx.Input<void>(kInput, i), bytes);
    ParallelCopy(ctx.team(), fused, ctx.Input<void>(kInput, i), bytes);
    fused += bytes;
  }
}

}  // namespace
}  // namespace coalesce

void AddCoalesceOp(OpRegistry& registry) {
  using namespace coalesce;
  registry.Add(MovingOp({.type = "coalesce_tensor",
                         .doc = "Copies tensors, and lays them end to end. Unlike Paddle's, the two share no memory.",
                         .inputs = {{"Input", kList}},
                         .outputs = {{"Output", kList}, "FusedOutput"},
                         .parse = Parse,
                         .infer_shape = InferShape},
                        CoalesceCpu));
}

}  // namespace scull::core
