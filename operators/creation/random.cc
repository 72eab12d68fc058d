// Random initialisers. They draw from the engines and distributions that Paddle does, one element after another, so a
// seeded program gets Paddle's very numbers. That is also why they use neither vectors nor threads.
#include <cstring>
#include <random>

#include "framework/op_registry.h"
#include "framework/scope.h"
#include "operators/creation/shape_inputs.h"

namespace scull::core {
namespace {

enum { kEngine = kAfterShapeInputs };
enum { kOut, kEngineOut };

struct Params {
  DataType dtype;
  std::vector<int64_t> shape;
  int64_t seed;
  bool old_engine;
  float first;  // min and max, or mean and std.
  float second;
  int64_t diagonal_count = 0;
  int64_t diagonal_step = 0;
  float diagonal_value = 0;
};

void Resolve(OpDesc& op, Release release) {
  op.attrs.Set("scull.old_engine", int64_t{release == Release::k1_8 ? 1 : 0});
  if (op.attrs.Int("seed", 0) != 0) return;
  op.inputs["Engine"] = op.outputs["EngineOut"] = {kRandomEngineName};
}

Params ParseCommon(const Attributes& attrs, float first, float second) {
  return {attrs.Dtype("dtype"),
          attrs.Ints("shape"),
          attrs.Int("seed", 0),
          attrs.Bool("scull.old_engine", false),
          first,
          second};
}

std::any ParseUniform(const Attributes& attrs) {
  Params params = ParseCommon(attrs, attrs.Float("min", -1), attrs.Float("max", 1));
  Require(params.first <= params.second, "min is {} and max is {}; min must not be the larger", params.first,
          params.second);
  params.diagonal_count = attrs.Int("diag_num", 0);
  params.diagonal_step = attrs.Int("diag_step", 0);
  params.diagonal_value = attrs.Float("diag_val", 1);
  return params;
}

std::any ParseGaussian(const Attributes& attrs) {
  return ParseCommon(attrs, attrs.Float("mean", 0), attrs.Float("std", 1));
}

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  ctx.SetOutput(kOut, RequestedShape(ctx, params.shape), params.dtype);
  ctx.RequireShape(kEngine, {sizeof(std::mt19937_64)});
  Require(ctx.HasInput(kEngine) == ctx.HasOutput(kEngineOut), "Engine and EngineOut must go together");
  ctx.SetOutput(kEngineOut, {sizeof(std::mt19937_64)}, DataType::kUint8);
  if (params.diagonal_count <= 0) return;
  const double last = static_cast<double>(params.diagonal_count - 1) * (static_cast<double>(params.diagonal_step) + 1);
  Require(params.diagonal_step >= 0 && last < static_cast<double>(ctx.OutputShape(kOut).numel()),
          "diag_num and diag_step reach outside the output; make them smaller");
}

template <typename Distribution>
void DrawCpu(const KernelContext& ctx) {
  using T = typename Distribution::result_type;
  const auto& params = ctx.params<Params>();
  T* out = ctx.Output<T>(kOut);
  const int64_t count = ctx.OutputShape(kOut).numel();
  const auto draw = [&](auto engine) {
    Distribution distribution(params.first, params.second);
    for (int64_t i = 0; i < count; ++i) out[i] = distribution(engine);
    return engine;
  };
  if (ctx.HasInput(kEngine)) {
    *ctx.Output<std::mt19937_64>(kEngineOut) = draw(*ctx.Input<std::mt19937_64>(kEngine));
  } else if (params.old_engine) {
    draw(std::minstd_rand(static_cast<uint32_t>(params.seed)));
  } else {
    draw(std::mt19937_64(params.seed));
  }
  for (int64_t i = 0; i < params.diagonal_count; ++i) out[i * params.diagonal_step + i] = params.diagonal_value;
}

template <template <typename> class Distribution>
OpDef RandomOp(const char* type, const char* doc, std::any (*parse)(const Attributes&)) {
  std::vector<SlotDef> inputs = ShapeInputs();
  inputs.emplace_back("Engine", kOptional);
  return {.type = type,
          .doc = doc,
          .inputs = inputs,
          .outputs = {"Out", {"EngineOut", kOptional}},
          .resolve = Resolve,
          .parse = parse,
          .infer_shape = InferShape,
          .in_place = {{kEngine, kEngineOut}},
          .kernels = {{.run = DrawCpu<Distribution<float>>},
                      {.dtype = DataType::kFloat64, .run = DrawCpu<Distribution<double>>}}};
}

}  // namespace

void AddRandomOps(OpRegistry& registry) {
  registry.Add(
      RandomOp<std::uniform_real_distribution>("uniform_random", "Uniform values in [min, max).", ParseUniform));
  registry.Add(
      RandomOp<std::normal_distribution>("gaussian_random", "Normal values of a mean and std.", ParseGaussian));
}

}  // namespace scull::core
