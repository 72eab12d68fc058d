// The piecewise-linear activations, which can be part of the epilogue of a GEMM or convolution before them.
#include "operators/activation/unary.h"
#include "operators/cpu/broadcast_loop.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/parallel.h"
#include "operators/scalar_math.h"

namespace scull::core {
namespace clamps {
namespace {

using namespace unary;

constexpr TileRule kTiles = ElementwiseTiles([](const KernelContext& ctx, Tile tile) {
  ApplyActivation(ctx.params<Activation>(), tile.size(), ctx.Input(0) + tile.begin, ctx.Output(0) + tile.begin);
});

constexpr TileRule kGradientTiles = ElementwiseTiles([](const KernelContext& ctx, Tile tile) {
  ApplyActivationSlope(ctx.params<Activation>(), tile.size(), ctx.Input(kPoint) + tile.begin,
                       ctx.Input(kOutGrad) + tile.begin, ctx.Output(0) + tile.begin);
});

template <const TileRule& Rule>
void ActivationCpu(const KernelContext& ctx) {
  ParallelForElements(ctx.team(), ctx.OutputShape(0).numel(), kStreamedElementNs, [&](int64_t begin, int64_t end) {
    Rule.run(ctx, {begin, end});
  });
}

// A gated activation's slope is 1 / scale, of which float32 holds only the scale exactly.
double SlopeOf(const Activation& activation) {
  return activation.IsGated() ? 1 / double{1 / activation.slope} : activation.slope;
}

void ActivationOfDoublesCpu(const KernelContext& ctx) {
  const auto& activation = ctx.params<Activation>();
  const double slope = SlopeOf(activation);
  const double* x = ctx.Input<double>(0);
  double* out = ctx.Output<double>(0);
  ParallelForElements(ctx.team(), ctx.OutputShape(0).numel(), kScalarElementNs, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      out[i] = Smaller<double>(Larger<double>(slope * x[i] + activation.offset, activation.low), activation.high) *
               (activation.IsGated() ? x[i] : 1);
    }
  });
}

void ActivationOfDoublesGradCpu(const KernelContext& ctx) {
  const auto& activation = ctx.params<Activation>();
  const double slope = SlopeOf(activation);
  const auto slope_at = [&](double at) -> double {
    if (!activation.IsGated()) return at > activation.low && at < activation.high ? slope : 0;
    const double line = slope * at + activation.offset;
    return line <= activation.low ? activation.low : line >= activation.high ? activation.high : line + slope * at;
  };
  const double* at = ctx.Input<double>(kPoint);
  const double* gradient = ctx.Input<double>(kOutGrad);
  double* out = ctx.Output<double>(0);
  ParallelForElements(ctx.team(), ctx.OutputShape(0).numel(), kScalarElementNs, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) out[i] = gradient[i] * slope_at(at[i]);
  });
}

// Later releases ignore these attributes of relu6 and hard_swish.
void ResolveConstants(OpDesc& op, Release release) {
  if (release == Release::k1_8) return;
  op.attrs.Set("threshold", 6.0);
  op.attrs.Set("scale", 6.0);
  op.attrs.Set("offset", 3.0);
}

std::any ParseRelu(const Attributes& /*attrs*/) { return Activation{.low = 0}; }
std::any ParseRelu6(const Attributes& attrs) { return Activation{.low = 0, .high = attrs.Float("threshold", 6)}; }
std::any ParseBrelu(const Attributes& attrs) {
  return Activation{.low = attrs.Float("t_min", 0), .high = attrs.Float("t_max", 24)};
}
std::any ParseHardSigmoid(const Attributes& attrs) {
  return Activation{attrs.Float("slope", 0.2F), attrs.Float("offset", 0.5F), 0, 1};
}

std::any ParseHardSwish(const Attributes& attrs) {
  const float scale = attrs.Float("scale", 6);
  Require(scale > 0, "the attribute scale is {}; it must be positive", scale);
  return Activation{1 / scale, attrs.Float("offset", 3) / scale, 0, attrs.Float("threshold", 6) / scale,
                    Activation::kGatedLine};
}

void AddClamp(OpRegistry& registry, const char* type, const char* doc, Point point,
              std::any (*parse)(const Attributes&), void (*resolve)(OpDesc&, Release) = nullptr) {
  OpDef forward = ForwardOp(type, doc);
  OpDef gradient = GradientOp(type, point);
  forward.resolve = gradient.resolve = resolve;
  forward.parse = gradient.parse = parse;
  forward.gradient = gradient.type;
  forward.as_epilogue = [](const OpContext& ctx) {
    return EpilogueStage{.kind = EpilogueStage::kActivation, .constants = {ctx.params<Activation>()}};
  };
  forward.tiles = &kTiles;
  gradient.tiles = &kGradientTiles;
  forward.kernels = {{.run = ActivationCpu<kTiles>}, {.dtype = DataType::kFloat64, .run = ActivationOfDoublesCpu}};
  gradient.kernels = {{.run = ActivationCpu<kGradientTiles>},
                      {.dtype = DataType::kFloat64, .run = ActivationOfDoublesGradCpu}};
  registry.Add(std::move(forward));
  registry.Add(std::move(gradient));
}

}  // namespace
}  // namespace clamps

void AddClampOps(OpRegistry& registry) {
  using namespace clamps;
  AddClamp(registry, "relu", "max(X, 0).", Point::kOut, ParseRelu);
  AddClamp(registry, "relu6", "X clamped to [0, 6].", Point::kOut, ParseRelu6, ResolveConstants);
  // Between the bounds X is Out, and beyond them it gives the same slope.
  AddClamp(registry, "brelu", "X clamped to [t_min, t_max].", Point::kX, ParseBrelu);
  AddClamp(registry, "hard_sigmoid", "slope * X + offset, clamped to [0, 1].", Point::kOut, ParseHardSigmoid);
  AddClamp(registry, "hard_swish", "X * relu6(X + 3) / 6.", Point::kX, ParseHardSwish, ResolveConstants);
}

}  // namespace scull::core
