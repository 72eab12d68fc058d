#include "operators/nn/batch_norm.h"

#include "framework/op_context.h"
#include "framework/op_registry.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/parallel.h"
#include "operators/window.h"

namespace scull::core {
namespace {

enum { kX, kScale, kBias, kMean, kVariance };

struct Params {
  ImageFormat format;
  float epsilon;
};

// X in memory, as [outer, channels, inner].
struct Plan {
  int64_t outer;
  int64_t channels;
  int64_t inner;
};

std::any Parse(const Attributes& attrs) {
  const bool is_test = attrs.Bool("is_test", false) && !attrs.Bool("trainable_statistics", false);
  Require(is_test || attrs.Bool("use_global_stats", false),
          "normalising by the batch's own statistics, as in training, is not supported");
  return Params{ImageFormat(attrs, "data_layout"), attrs.Float("epsilon", 1e-5F)};
}

void InferShape(ShapeContext& ctx) {
  const Shape& x = ctx.InputShape(kX);
  Require(x.rank() >= 2, "X has {} dimensions; it must have 2 at least", x.rank());
  const int axis = ctx.params<Params>().format.is_nhwc() ? x.rank() - 1 : 1;
  for (const int slot : {kScale, kBias, kMean, kVariance}) ctx.RequireElements(slot, x[axis]);
  Plan plan{x.Product(0, axis), x[axis], x.Product(axis + 1, x.rank())};
  if (ctx.InputType(kX).layout == Layout::kChannelsLast) plan = {plan.outer * plan.inner, plan.channels, 1};
  ctx.SetPlan(plan);
  InferSameShape(ctx);
}

// The scales, and then the shifts.
void PackCpu(const KernelContext& ctx, Memory& packed) {
  const int64_t channels = ctx.plan<Plan>().channels;
  const NormStatistics norm{ctx.Input(kScale), ctx.Input(kBias), ctx.Input(kMean), ctx.Input(kVariance),
                            ctx.params<Params>().epsilon};
  packed.Reserve(2 * channels * sizeof(float));
  for (int64_t c = 0; c < channels; ++c) {
    packed.data<float>()[c] = norm.Scale(c);
    packed.data<float>()[channels + c] = norm.Shift(c, 0);
  }
}

void BatchNormCpu(const KernelContext& ctx) {
  const Plan plan = ctx.plan<Plan>();
  const float* scale = ctx.packed();
  const float* shift = scale + plan.channels;
  const bool by_row = plan.inner != 1;
  const int64_t columns = by_row ? plan.inner : plan.channels;
  const int64_t rows = by_row ? plan.outer * plan.channels : plan.outer;
  ctx.team().ParallelFor(rows, static_cast<double>(columns) * kStreamedElementNs, [&](int64_t begin, int64_t end) {
    while (begin < end) {
      const int64_t channel = by_row ? begin % plan.channels : 0;
      const int64_t count = by_row ? std::min(end - begin, plan.channels - channel) : end - begin;
      ScaleAndShift(count, columns, scale + channel, shift + channel, by_row, ctx.Input(kX) + begin * columns,
                    ctx.Output(0) + begin * columns);
      begin += count;
    }
  });
}

}  // namespace

void AddBatchNormOp(OpRegistry& registry) {
  registry.Add({.type = "batch_norm",
                .doc = "Normalises each channel by its running mean and variance. Inference only.",
                .inputs = {{"X", kImage},
                           {"Scale", kWeight},
                           {"Bias", kWeight},
                           {"Mean", kWeight},
                           {"Variance", kWeight},
                           {"MomentumTensor", kOptional | kShapeOnly}},
                .outputs = {{"Y", kImage}},
                .parse = Parse,
                .infer_shape = InferShape,
                .flops = [](const OpContext& ctx) { return 2 * ctx.InputShape(kX).numel(); },
                .layout =
                    [](const Attributes& attrs) {
                      const bool is_nhwc = ImageFormat(attrs, "data_layout").is_nhwc();
                      return is_nhwc ? LayoutRule::kPlain : LayoutRule::kFollowInputs;
                    },
                .in_place = {{kX, 0}},
                .kernels = {{.run = BatchNormCpu, .pack = PackCpu}}});
}

}  // namespace scull::core
