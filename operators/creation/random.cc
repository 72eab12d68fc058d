// Random initialisers.
#include <cmath>
#include <limits>
#include <numbers>

#include "framework/op/op_registry.h"
#include "operators/creation/distributions.h"
#include "operators/creation/random_engine.h"
#include "operators/creation/requested_shape.h"

namespace scull::core {
namespace random {
namespace {

enum { kBatchInput, kEngine };
enum { kOut, kEngineOut };
constexpr EngineSlots kEngineSlots{kEngine, kEngineOut};

struct Uniform {
  float min;
  float max;
  int64_t diagonal_count;
  int64_t diagonal_step;
  float diagonal_value;
};

struct Normal {
  float mean;
  float deviation;
};

// The shares of the normal distribution that lie below the two bounds.
struct TruncatedNormal : Normal {
  double below_low;
  double below_high;
};

struct Integers {
  int64_t low;
  int64_t high;
};

struct Params {
  DataType dtype;
  RequestedShape shape;
  int64_t seed;
  bool old_engine;
  std::variant<Uniform, Normal, TruncatedNormal, Integers> law;
};

void Resolve(OpDesc& op, Release release) {
  ResolveEngineKind(op, release);
  if (op.attrs.Int("seed", 0) == 0) AttachGlobalEngine(op);
}

// Before Paddle 3 the bounds are two deviations from the mean, and from then on they are -2 and 2 unless given.
void ResolveTruncated(OpDesc& op, Release release) {
  Resolve(op, release);
  if (release == Release::k3_3 && !op.attrs.Has("a")) op.attrs.Set("a", -2.0);
}

std::any ParseWith(const Attributes& attrs, DataType dtype, const decltype(Params::law)& law) {
  const bool fits = std::holds_alternative<Integers>(law) ? dtype == DataType::kInt32 || dtype == DataType::kInt64
                                                          : dtype == DataType::kFloat32 || dtype == DataType::kFloat64;
  Require(fits, "this op does not make {}; cast its output instead", NameOf(dtype));
  return Params{dtype, RequestedShape(attrs), attrs.Int("seed", 0), attrs.Bool("scull.old_engine", false), law};
}

std::any ParseUniform(const Attributes& attrs) {
  const Uniform law{attrs.Float("min", -1), attrs.Float("max", 1), attrs.Int("diag_num", 0), attrs.Int("diag_step", 0),
                    attrs.Float("diag_val", 1)};
  Require(law.min <= law.max, "min is {} and max is {}; min must not be the larger", law.min, law.max);
  return ParseWith(attrs, attrs.Dtype("dtype"), law);
}

Normal NormalOf(const Attributes& attrs) { return {attrs.Float("mean", 0), attrs.Float("std", 1)}; }

std::any ParseGaussian(const Attributes& attrs) { return ParseWith(attrs, attrs.Dtype("dtype"), NormalOf(attrs)); }

double NormalCdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

// Newton's method on the logarithm of the lower tail, which is concave, so it cannot diverge.
double NormalQuantile(double share) {
  const double tail = std::max(std::min(share, 1 - share), 1e-300);
  double x = -std::sqrt(-2 * std::log(2 * tail));
  for (int i = 0; i < 5; ++i) {
    const double below = NormalCdf(x);
    const double density = std::exp(-x * x / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    x -= std::log(below / tail) * below / density;
  }
  return share < 0.5 ? x : -x;
}

std::any ParseTruncated(const Attributes& attrs) {
  const Normal normal = NormalOf(attrs);
  const auto share_below = [&](const char* bound, double fallback) {
    if (!attrs.Has("a") || normal.deviation == 0) return NormalCdf(fallback);
    return NormalCdf((attrs.Double(bound, fallback) - normal.mean) / normal.deviation);
  };
  return ParseWith(attrs, attrs.Dtype("dtype"), TruncatedNormal{normal, share_below("a", -2), share_below("b", 2)});
}

std::any ParseIntegers(const Attributes& attrs) {
  const Integers law{attrs.Int("low", 0), attrs.Int("high", 0)};
  Require(law.low < law.high, "low is {} and high is {}; low must be the smaller", law.low, law.high);
  return ParseWith(attrs, attrs.Has("dtype") ? attrs.Dtype("dtype") : DataType::kInt64, law);
}

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape shape = ctx.HasInput(kBatchInput)
                          ? params.shape.WithBatchOf(ctx.InputType(kBatchInput), /*counts_sequences=*/false)
                          : params.shape.fixed();
  ctx.SetOutputType(kOut, {params.dtype, shape});
  kEngineSlots.Infer(ctx);
  const auto* uniform = std::get_if<Uniform>(&params.law);
  if (uniform == nullptr || uniform->diagonal_count <= 0) return;
  const double last =
      static_cast<double>(uniform->diagonal_count - 1) * (static_cast<double>(uniform->diagonal_step) + 1);
  Require(uniform->diagonal_step >= 0 && last < static_cast<double>(shape.numel()),
          "diag_num and diag_step reach outside the output; make them smaller");
}

template <typename T, typename Distribution>
std::span<T> Draw(const KernelContext& ctx, Distribution distribution) {
  const auto& params = ctx.params<Params>();
  const std::span<T> out(ctx.Output<T>(kOut), ctx.OutputShape(kOut).numel());
  kEngineSlots.WithEngine(ctx, params.seed, params.old_engine, [&](auto& engine) {
    for (T& element : out) element = static_cast<T>(distribution(engine));
  });
  return out;
}

template <typename T>
void DrawReals(const KernelContext& ctx) {
  const auto& law = ctx.params<Params>().law;
  if (const auto* normal = std::get_if<Normal>(&law)) {
    Draw<T>(ctx, NormalReals<T>{normal->mean, normal->deviation});
  } else if (const auto* uniform = std::get_if<Uniform>(&law)) {
    const std::span<T> out = Draw<T>(ctx, UniformReals<T>{uniform->min, uniform->max});
    for (int64_t i = 0; i < uniform->diagonal_count; ++i) out[i * uniform->diagonal_step + i] = uniform->diagonal_value;
  } else {
    const auto& cut = std::get<TruncatedNormal>(law);
    for (T& element : Draw<T>(ctx, UniformReals<T>{std::numeric_limits<float>::min(), 1})) {
      const double share = cut.below_low + (cut.below_high - cut.below_low) * element;
      element = static_cast<T>(cut.mean + cut.deviation * NormalQuantile(share));
    }
  }
}

void DrawCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  if (params.dtype == DataType::kFloat32) return DrawReals<float>(ctx);
  if (params.dtype == DataType::kFloat64) return DrawReals<double>(ctx);
  const auto& law = std::get<Integers>(params.law);
  const std::uniform_int_distribution<int64_t> distribution(law.low, law.high - 1);
  if (params.dtype == DataType::kInt32) {
    Draw<int32_t>(ctx, distribution);
  } else {
    Draw<int64_t>(ctx, distribution);
  }
}

OpDef RandomOp(const char* type, const char* doc, std::any (*parse)(const Attributes&)) {
  return {.type = type,
          .doc = doc,
          .inputs = {{"Input", kOptional | kShapeOnly | kAnyType}, {"Engine", kOptional}},
          .outputs = {"Out", {"EngineOut", kOptional}},
          .attribute_inputs = ShapeInputs(),
          .resolve = Resolve,
          .parse = parse,
          .infer_shape = InferShape,
          .in_place = {{kEngine, kEngineOut}},
          .kernels = {{.dtype = std::nullopt, .run = DrawCpu}}};
}

}  // namespace
}  // namespace random

void AddRandomOps(OpRegistry& registry) {
  using namespace random;
  registry.Add(RandomOp("uniform_random", "Uniform values in [min, max).", ParseUniform));
  registry.Add(
      RandomOp("uniform_random_batch_size_like", "uniform_random, with one size taken from the input.", ParseUniform));
  registry.Add(RandomOp("gaussian_random", "Normal values of a mean and std.", ParseGaussian));
  OpDef truncated = RandomOp("truncated_gaussian_random", "Normal values between two bounds.", ParseTruncated);
  truncated.resolve = ResolveTruncated;
  registry.Add(std::move(truncated));
  registry.Add(RandomOp("randint", "Uniform integers in [low, high).", ParseIntegers));
}

}  // namespace scull::core
