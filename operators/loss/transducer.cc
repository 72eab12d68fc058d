// The RNN transducer's loss: that of a labelling, summed over all the paths through a grid of frames and labels.
#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/index_walk.h"
#include "operators/logistic.h"
#include "operators/rows.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace transducer {
namespace {

enum { kLogChances, kLabels, kFrameCounts, kLabelCounts };

void InferShape(ShapeContext& ctx) {
  const Shape& x = ctx.InputOfRank(kLogChances, 4);  // Items, frames, one more than the labels, and classes.
  ctx.RequireShape(kLabels, {x[0], x[2] - 1});
  for (const int slot : {kLabels, kFrameCounts, kLabelCounts}) IntegerInput::Check(ctx, slot, "a label or a length");
  for (const int slot : {kFrameCounts, kLabelCounts}) ctx.RequireElements(slot, x[0]);
  const int64_t blank = ctx.params<int64_t>();
  Require(blank >= 0 && blank < x[3], "the blank is {}; it must be one of the {} classes", blank, x[3]);
  ctx.SetOutput(0, {x[0]});
}

// A path takes a label to go along a frame, and a blank to go to the next. Like Paddle on a CPU, this takes no softmax.
template <typename T>
double LossOf(const KernelContext& ctx, int64_t item) {
  const Shape& x = ctx.InputShape(kLogChances);
  const int64_t frames = IntegerInput(ctx, kFrameCounts)[item];
  const int64_t labels = IntegerInput(ctx, kLabelCounts)[item];
  Require(frames > 0 && frames <= x[1] && labels >= 0 && labels < x[2],
          "item {} has {} frames and {} labels; it must have from 1 to {}, and at most {}", item, frames, labels, x[1],
          x[2] - 1);
  std::vector<double> reached(labels + 1, -HUGE_VAL);
  reached[0] = 0;
  for (int64_t frame = 0; frame < frames; ++frame) {
    const T* chances = ctx.Input<T>(kLogChances) + (item * x[1] + frame) * x[2] * x[3];
    for (int64_t at = 0; at < labels; ++at) {
      const int64_t label = IntegerInput(ctx, kLabels)[item * (x[2] - 1) + at];
      Require(label >= 0 && label < x[3], "a label is {}; it must be one of the {} classes", label, x[3]);
      reached[at + 1] = LogSum(reached[at + 1], reached[at] + chances[at * x[3] + label]);
    }
    for (int64_t at = 0; at <= labels; ++at) reached[at] += chances[at * x[3] + ctx.params<int64_t>()];
  }
  return -reached.back();
}

template <typename T>
void LossCpu(const KernelContext& ctx) {
  for (int64_t item = 0; item < ctx.OutputShape(0)[0]; ++item)
    ctx.Output<T>(0)[item] = static_cast<T>(LossOf<T>(ctx, item));
}

}  // namespace
}  // namespace transducer

void AddTransducerOp(OpRegistry& registry) {
  using namespace transducer;
  registry.Add({.type = "warprnnt",
                .doc = "The RNN transducer's loss of each item's labels, from logarithms of chances.",
                .inputs = {"input", {"label", kAnyType}, {"input_lengths", kAnyType}, {"label_lengths", kAnyType}},
                .outputs = {"loss"},
                .parse = [](const Attributes& attrs) { return std::any(attrs.Int("blank", 0)); },
                .infer_shape = InferShape,
                .flops = OneFlopAnElement<>,
                .kernels = SCULL_FLOAT_KERNELS(LossCpu)});
}

}  // namespace scull::core
