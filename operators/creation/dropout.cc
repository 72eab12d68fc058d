#include "operators/creation/dropout.h"
#include "framework/op/op_registry.h"
#include "framework/op/rewriter.h"
#include "framework/op/tile_rule.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/parallel.h"
#include "operators/creation/distributions.h"
#include "operators/creation/random_engine.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace dropout {
namespace {

constexpr EngineSlots kEngineSlots{kEngine, kEngineOut};

// Inference has no mask, and leaves the global engine alone so that many threads can share a model.
void Resolve(OpDesc& op, Release release) {
  if (op.attrs.Bool("is_test", false)) {
    op.inputs.erase("Seed");
    op.outputs.erase("Mask");
    return;
  }
  ResolveEngineKind(op, release);
  const bool is_fixed = op.attrs.Bool("fix_seed", false);
  const bool has_seed = op.inputs.contains("Seed");
  // From Paddle 2 on, a seed of 0 means the global engine.
  const bool may_be_global =
      release == Release::k1_8 ? !has_seed && !is_fixed : has_seed || !is_fixed || op.attrs.Int("seed", 0) == 0;
  if (may_be_global) AttachGlobalEngine(op);
}

void ResolveGradient(OpDesc& op, Release /*release*/) {
  if (op.attrs.Bool("is_test", false)) op.inputs.erase("Mask");
}

std::any Parse(const Attributes& attrs) {
  const Params params{attrs.Float("dropout_prob", 0.5), attrs.Bool("is_test", false),
                      attrs.Choice("dropout_implementation", {"downgrade_in_infer", "upscale_in_train"}) == 1,
                      attrs.Bool("fix_seed", false) ? attrs.Int("seed", 0) : 0, attrs.Bool("scull.old_engine", false)};
  Require(params.probability >= 0 && params.probability <= 1, "dropout_prob is {}; it must be from 0 to 1",
          params.probability);
  return params;
}

void InferShape(ShapeContext& ctx) {
  ctx.RequireElements(kSeed, 1);
  Require(!ctx.HasInput(kSeed) || ctx.InputType(kSeed).dtype == DataType::kInt32, "Seed must be int32; cast it first");
  ctx.SetOutput(kOut, ctx.InputShape(kX));
  ctx.SetOutput(kMask, ctx.InputShape(kX), DataType::kUint8);
  kEngineSlots.Infer(ctx);
}

void InferGradient(ShapeContext& ctx) {
  const bool has_mask = ctx.HasInput(kMaskInput) && ctx.InputType(kMaskInput).dtype == DataType::kUint8;
  Require(has_mask || ctx.params<Params>().is_test,
          "it needs the uint8 Mask that dropout wrote; export the model again");
  ctx.RequireElements(kMaskInput, ctx.InputShape(kOutGrad).numel());
  InferSameShape(ctx);
}

// Then it has nothing to do in place.
bool IsIdentity(const OpContext& ctx) { return ctx.params<Params>().is_test && ctx.params<Params>().upscales; }
int64_t Flops(const OpContext& ctx) { return IsIdentity(ctx) ? 0 : ctx.InputShape(0).numel(); }
int64_t Touched(const OpContext& ctx, int /*slot*/) { return IsIdentity(ctx) ? 0 : kAllElements; }

// Out of the way, it does not keep a residual sum from joining the product before it.
void BypassIdentity(Rewriter& graph, const FoundOp& op) {
  if (op.params<Params>().is_test && op.params<Params>().upscales) graph.Bypass(op);
}

// Inference, and its gradient.
template <typename T>
void ScaleCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const T* in = ctx.Input<T>(0);
  T* out = ctx.Output<T>(0);
  if (params.upscales) return ParallelCopy(ctx.team(), out, in, ctx.InputType(0).bytes());
  const T factor = 1 - params.probability;
  ParallelForElements(ctx.team(), ctx.InputShape(0).numel(), kStreamedElementNs, [&](int64_t begin, int64_t end) {
    std::transform(in + begin, in + end, out + begin, [factor](T element) { return element * factor; });
  });
}

// Training is not cut, since it draws in order.
constexpr TileRule kTiles{
    .grain = [](const OpContext& ctx) { return ctx.params<Params>().is_test ? CacheLineOfFloats(ctx) : 0; },
    .reads = SameElements,
    .run =
        [](const KernelContext& ctx, Tile tile) {
          const auto& params = ctx.params<Params>();
          ApplyActivation({.slope = params.upscales ? 1 : 1 - params.probability}, tile.size(),
                          ctx.Input(kX) + tile.begin, ctx.Output(kOut) + tile.begin);
        },
    .is_elementwise = true};

template <typename T>
void DropoutCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  if (params.is_test) return ScaleCpu<T>(ctx);
  const T* x = ctx.Input<T>(kX);
  T* out = ctx.Output<T>(kOut);
  auto* mask = ctx.Output<uint8_t>(kMask);
  const int64_t count = ctx.InputShape(kX).numel();
  const float probability = params.probability;
  const T divisor = params.Divisor();
  const int64_t seed = ctx.HasInput(kSeed) ? *ctx.Input<int32_t>(kSeed) : params.seed;
  kEngineSlots.WithEngine(ctx, seed, params.old_engine, [&](auto& engine) {
    for (int64_t i = 0; i < count; ++i) {
      const bool kept = probability < 1 && DrawFraction<float>(engine) >= probability;  // Paddle draws nothing at 1.
      out[i] = kept ? x[i] / divisor : 0;
      if (mask != nullptr) mask[i] = kept ? 1 : 0;
    }
  });
}

template <typename T>
void GradientCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  if (params.is_test) return ScaleCpu<T>(ctx);
  const T* in = ctx.Input<T>(kOutGrad);
  const auto* mask = ctx.Input<uint8_t>(kMaskInput);
  T* out = ctx.Output<T>(0);
  const T factor = params.Divisor() > 0 ? T{1} / params.Divisor() : 0;
  ParallelForElements(ctx.team(), ctx.InputShape(0).numel(), kStreamedElementNs, [&](int64_t begin, int64_t end) {
    std::transform(in + begin, in + end, mask + begin, out + begin,
                   [factor](T element, uint8_t kept) { return element * kept * factor; });
  });
}

// Training draws in Paddle's order of the elements.
LayoutRule LayoutOf(const Attributes& attrs) {
  return attrs.Bool("is_test", false) ? LayoutRule::kFollowInputs : LayoutRule::kPlain;
}

}  // namespace
}  // namespace dropout

void AddDropoutOps(OpRegistry& registry) {
  using namespace dropout;
  registry.Add({.type = "dropout",
                .doc = "Zeroes elements at random in training, and scales either then or in inference.",
                .inputs = {{"X", kImage}, {"Seed", kOptional | kAnyType}, {"Engine", kOptional | kAnyType}},
                .outputs = {{"Out", kImage}, {"Mask", kOptional}, {"EngineOut", kOptional}},
                .resolve = Resolve,
                .parse = Parse,
                .infer_shape = InferShape,
                .flops = Flops,
                .touched = Touched,
                .layout = LayoutOf,
                .gradient = "dropout_grad",
                .in_place = {{kX, kOut}, {kEngine, kEngineOut}},
                .rewrites = {BypassIdentity},
                .tiles = &kTiles,
                .kernels = SCULL_FLOAT_KERNELS(DropoutCpu)});
  registry.Add({.type = "dropout_grad",
                .doc = "The gradient of dropout.",
                .inputs = {"Out@GRAD", {"Mask", kOptional | kAnyType}},
                .outputs = {"X@GRAD"},
                .resolve = ResolveGradient,
                .parse = Parse,
                .infer_shape = InferGradient,
                .flops = Flops,
                .touched = Touched,
                .in_place = {{kOutGrad, 0}},
                .kernels = SCULL_FLOAT_KERNELS(GradientCpu)});
}

}  // namespace scull::core
