// The activations whose params are a Ramp, and which can so be fused into the product before them.
#include "operators/activation/unary.h"
#include "operators/cpu/broadcast_loop.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/parallel.h"
#include "operators/scalar_math.h"

namespace scull::core {
namespace {

using namespace unary;

constexpr PieceRule kPieces{CacheLineOfFloats, SameElements, [](const KernelContext& ctx, Piece piece) {
                              ApplyRamp(ctx.params<Ramp>(), piece.size(), ctx.Input(0) + piece.begin,
                                        ctx.Output(0) + piece.begin);
                            }};

constexpr PieceRule kGradientPieces{CacheLineOfFloats, SameElements, [](const KernelContext& ctx, Piece piece) {
                                      ApplyRampSlope(ctx.params<Ramp>(), piece.size(), ctx.Input(kPoint) + piece.begin,
                                                     ctx.Input(kOutGrad) + piece.begin, ctx.Output(0) + piece.begin);
                                    }};

template <const PieceRule& Rule>
void RampCpu(const KernelContext& ctx) {
  ParallelForElements(ctx.team(), ctx.OutputShape(0).numel(), kStreamedElementNs, [&](int64_t begin, int64_t end) {
    Rule.run(ctx, {begin, end});
  });
}

// A gated ramp's slope is 1 / scale, of which float32 holds only the scale exactly.
double SlopeOf(const Ramp& ramp) { return ramp.gated ? 1 / double{1 / ramp.slope} : ramp.slope; }

void RampOfDoublesCpu(const KernelContext& ctx) {
  const auto& ramp = ctx.params<Ramp>();
  const double slope = SlopeOf(ramp);
  const double* x = ctx.Input<double>(0);
  double* out = ctx.Output<double>(0);
  ParallelForElements(ctx.team(), ctx.OutputShape(0).numel(), kScalarElementNs, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      out[i] =
          Smaller<double>(Larger<double>(slope * x[i] + ramp.offset, ramp.low), ramp.high) * (ramp.gated ? x[i] : 1);
    }
  });
}

void RampOfDoublesGradCpu(const KernelContext& ctx) {
  const auto& ramp = ctx.params<Ramp>();
  const double slope = SlopeOf(ramp);
  const auto slope_at = [&](double at) -> double {
    if (!ramp.gated) return at > ramp.low && at < ramp.high ? slope : 0;
    const double line = slope * at + ramp.offset;
    return line <= ramp.low ? ramp.low : line >= ramp.high ? ramp.high : line + slope * at;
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

std::any ParseRelu(const Attributes& /*attrs*/) { return Ramp{.low = 0}; }
std::any ParseRelu6(const Attributes& attrs) { return Ramp{.low = 0, .high = attrs.Float("threshold", 6)}; }
std::any ParseBrelu(const Attributes& attrs) {
  return Ramp{.low = attrs.Float("t_min", 0), .high = attrs.Float("t_max", 24)};
}
std::any ParseHardSigmoid(const Attributes& attrs) {
  return Ramp{attrs.Float("slope", 0.2F), attrs.Float("offset", 0.5F), 0, 1};
}

std::any ParseHardSwish(const Attributes& attrs) {
  const float scale = attrs.Float("scale", 6);
  Require(scale > 0, "the attribute scale is {}; it must be positive", scale);
  return Ramp{1 / scale, attrs.Float("offset", 3) / scale, 0, attrs.Float("threshold", 6) / scale, /*gated=*/true};
}

void AddRamp(OpRegistry& registry, const char* type, const char* doc, Point point, std::any (*parse)(const Attributes&),
             void (*resolve)(OpDesc&, Release) = nullptr) {
  OpDef forward = ForwardOp(type, doc);
  OpDef gradient = GradientOp(type, point);
  forward.resolve = gradient.resolve = resolve;
  forward.parse = gradient.parse = parse;
  forward.gradient = gradient.type;
  forward.pieces = &kPieces;
  gradient.pieces = &kGradientPieces;
  forward.kernels = {{.run = RampCpu<kPieces>}, {.dtype = DataType::kFloat64, .run = RampOfDoublesCpu}};
  gradient.kernels = {{.run = RampCpu<kGradientPieces>}, {.dtype = DataType::kFloat64, .run = RampOfDoublesGradCpu}};
  registry.Add(std::move(forward));
  registry.Add(std::move(gradient));
}

}  // namespace

void AddRampOps(OpRegistry& registry) {
  AddRamp(registry, "relu", "max(X, 0).", Point::kOut, ParseRelu);
  AddRamp(registry, "relu6", "X clamped to [0, 6].", Point::kOut, ParseRelu6, ResolveConstants);
  // Between the bounds X is Out, and beyond them it gives the same slope.
  AddRamp(registry, "brelu", "X clamped to [t_min, t_max].", Point::kX, ParseBrelu);
  AddRamp(registry, "hard_sigmoid", "slope * X + offset, clamped to [0, 1].", Point::kOut, ParseHardSigmoid);
  AddRamp(registry, "hard_swish", "X * relu6(X + 3) / 6.", Point::kX, ParseHardSwish, ResolveConstants);
}

}  // namespace scull::core
