#include <numeric>

#include "framework/op/op_registry.h"
#include "operators/cpu/softmax.h"
#include "operators/rows.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace sequence_softmax {
namespace {

enum { kX, kSavedOut, kOutGrad };

void InferShape(ShapeContext& ctx) {
  ctx.RequireElements(kX, ctx.Sequences(kX).back());
  SetOutputLike(ctx, 0, kX);
}

void InferGradShape(ShapeContext& ctx) {
  InferShape(ctx);
  for (const int slot : {kSavedOut, kOutGrad}) ctx.RequireElements(slot, ctx.InputShape(kX).numel());
}

template <typename T>
void ForwardCpu(const KernelContext& ctx) {
  const Lod::Level& offsets = ctx.InputType(kX).lod.innermost();
  for (int64_t i = 0; i < SequenceCount(offsets); ++i) {
    const int64_t length = offsets[i + 1] - offsets[i];
    if (length == 0) continue;
    Softmax(ctx.team(), {1, length, 1}, ctx.Input<T>(kX) + offsets[i], ctx.Output<T>(0) + offsets[i], nullptr);
  }
}

template <typename T>
void BackwardCpu(const KernelContext& ctx) {
  const Lod::Level& offsets = ctx.InputType(kX).lod.innermost();
  const T* out = ctx.Input<T>(kSavedOut);
  const T* gradient = ctx.Input<T>(kOutGrad);
  for (int64_t i = 0; i < SequenceCount(offsets); ++i) {
    const T mean = std::inner_product(out + offsets[i], out + offsets[i + 1], gradient + offsets[i], T{0});
    for (int64_t row = offsets[i]; row < offsets[i + 1]; ++row)
      ctx.Output<T>(0)[row] = (gradient[row] - mean) * out[row];
  }
}

int64_t Flops(const OpContext& ctx) { return 4 * ctx.InputShape(kX).numel(); }

}  // namespace
}  // namespace sequence_softmax

void AddSequenceSoftmaxOps(OpRegistry& registry) {
  using namespace sequence_softmax;
  registry.Add({.type = "sequence_softmax",
                .doc = "A softmax over each sequence of single numbers.",
                .inputs = {"X"},
                .outputs = {"Out"},
                .infer_shape = InferShape,
                .flops = Flops,
                .gradient = "sequence_softmax_grad",
                .kernels = SCULL_FLOAT_KERNELS(ForwardCpu)});
  registry.Add({.type = "sequence_softmax_grad",
                .doc = "The gradient of sequence_softmax.",
                .inputs = {{"X", kShapeOnly}, "Out", "Out@GRAD"},
                .outputs = {"X@GRAD"},
                .infer_shape = InferGradShape,
                .flops = Flops,
                .kernels = SCULL_FLOAT_KERNELS(BackwardCpu)});
}

}  // namespace scull::core
