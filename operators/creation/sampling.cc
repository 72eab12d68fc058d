// Draws from probabilities that a tensor gives.
#include <numeric>

#include "framework/op/op_registry.h"
#include "operators/creation/distributions.h"
#include "operators/creation/random_engine.h"
#include "operators/index_walk.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace sampling {
namespace {

enum { kChances, kEngine };
constexpr EngineSlots kEngineSlots{kEngine, 1};

struct Params {
  int64_t count;
  bool replaces;
};

std::any Parse(const Attributes& attrs) {
  return Params{attrs.Int("num_samples", 1), attrs.Bool("replacement", false)};
}

void InferMultinomial(ShapeContext& ctx) {
  Shape shape = ctx.InputShape(kChances);
  Require(shape.rank() == 1 || shape.rank() == 2, "X has the shape {}; it must be a row of weights, or several", shape);
  Require(ctx.params<Params>().count > 0, "num_samples is {}; it must be positive", ctx.params<Params>().count);
  shape[shape.rank() - 1] = ctx.params<Params>().count;
  ctx.SetOutput(0, shape, DataType::kInt64);
  kEngineSlots.Infer(ctx);
}

// The share of the weights up to each.
template <typename T>
void Accumulate(std::span<const T> weights, std::vector<T>& shares) {
  std::partial_sum(weights.begin(), weights.end(), shares.begin());
  const T total = shares.back();
  Require(std::isfinite(total), "the weights add up to {}; they must be finite", total);
  for (T& share : shares) share /= total;
}

template <typename T>
void DrawRow(std::vector<T> weights, const Params& params, auto& engine, int64_t* out) {
  Require(std::ranges::all_of(weights, [](T weight) { return weight >= 0; }),
          "a weight is negative or a NaN; give probabilities, not logits");
  const int64_t possible = std::ssize(weights) - std::ranges::count(weights, 0);
  const int64_t needed = params.replaces ? 1 : params.count;
  Require(possible >= needed, "a row has {} weights above zero; it needs {}", possible, needed);
  std::vector<T> shares(weights.size());
  for (int64_t i = 0; i < params.count; ++i) {
    if (i == 0 || !params.replaces) Accumulate<T>(weights, shares);
    // A draw of zero would take a first class that has no chance.
    const T draw = std::max(DrawFraction<T>(engine), std::numeric_limits<T>::min());
    out[i] = std::ranges::lower_bound(shares, draw) - shares.begin();
    if (!params.replaces) weights[out[i]] = 0;
  }
}

template <typename T>
void MultinomialCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const int64_t classes = ctx.InputShape(kChances).back();
  kEngineSlots.WithEngine(ctx, 0, false, [&](auto& engine) {
    for (int64_t row = 0; row * params.count < ctx.OutputShape(0).numel(); ++row) {
      const T* weights = ctx.Input<T>(kChances) + row * classes;
      DrawRow<T>({weights, weights + classes}, params, engine, ctx.Output<int64_t>(0) + row * params.count);
    }
  });
}

void InferBernoulli(ShapeContext& ctx) {
  InferSameShape(ctx);
  kEngineSlots.Infer(ctx);
}

template <typename T>
void BernoulliCpu(const KernelContext& ctx) {
  kEngineSlots.WithEngine(ctx, 0, false, [&](auto& engine) {
    for (int64_t i = 0, count = ctx.InputShape(kChances).numel(); i < count; ++i) {
      const T chance = ctx.Input<T>(kChances)[i];
      Require(chance >= 0 && chance <= 1, "a probability is {}; it must be from 0 to 1", chance);
      ctx.Output<T>(0)[i] = DrawFraction<T>(engine) < chance ? 1 : 0;
    }
  });
}

}  // namespace
}  // namespace sampling

void AddSamplingOps(OpRegistry& registry) {
  using namespace sampling;
  const auto add = [&](OpDef op) {
    op.inputs = {"X", {"Engine", kOptional | kAnyType}};
    op.outputs = {"Out", {"EngineOut", kOptional}};
    op.resolve = [](OpDesc& desc, Release /*release*/) { AttachGlobalEngine(desc); };
    op.flops = OneFlopAnElement<>;
    op.in_place = {{kEngineSlots.input, kEngineSlots.output}};
    registry.Add(std::move(op));
  };
  add({.type = "multinomial",
       .doc = "Draws classes by each row's weights, with or without replacement.",
       .parse = Parse,
       .infer_shape = InferMultinomial,
       .kernels = SCULL_FLOAT_KERNELS(MultinomialCpu)});
  add({.type = "bernoulli",
       .doc = "1 with each element's probability, or else 0.",
       .infer_shape = InferBernoulli,
       .kernels = SCULL_FLOAT_KERNELS(BernoulliCpu)});
}

}  // namespace scull::core
