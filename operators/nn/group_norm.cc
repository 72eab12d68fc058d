// group_norm, and instance_norm, which has a group for each channel and saves 1 / deviation in place of the variance.
#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/cpu/parallel.h"
#include "operators/nn/normalize.h"
#include "operators/typed_kernels.h"
#include "operators/window.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace group_norm {
namespace {

// As in Paddle, group_norm_grad's kX is Y, from which it recovers the normalised input.
enum { kX, kScale, kBias, kMean, kSpread, kYGradient };
enum { kY, kMeanOut, kSpreadOut };
enum { kXGradient, kScaleGradient, kBiasGradient };

struct Params {
  bool is_nhwc;
  float epsilon;
  int64_t groups = 0;

  bool is_instance_norm() const { return groups == 0; }
};

struct Samples {
  int64_t count;
  ChannelBlock block;  // Of one.
  int64_t groups;

  double sample_ns() const { return 3 * static_cast<double>(block.size()) * kStreamedElementNs; }
};

std::any ParseGroupNorm(const Attributes& attrs) {
  const int64_t groups = attrs.Int("groups", -1);
  Require(groups >= 1, "the attribute groups is {}; it must be positive", groups);
  return Params{ImageFormat(attrs, "data_layout").is_nhwc(), attrs.Float("epsilon", 1e-5F), groups};
}

std::any ParseInstanceNorm(const Attributes& attrs) { return Params{false, attrs.Float("epsilon", 1e-5F)}; }

// Sets the plan, and returns the statistics' shape.
Shape Plan(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  ChannelBlock block = BlockOf(ctx.InputType(kX), params.is_nhwc);
  const int64_t samples = ctx.InputShape(kX)[0];
  const int64_t groups = params.is_instance_norm() ? block.channels : params.groups;
  Require(groups > 0 && block.channels >= groups && block.channels % groups == 0,
          "X has {} channels; that must be a positive multiple of the {} groups", block.channels, groups);
  for (const int slot : {kScale, kBias}) ctx.RequireElements(slot, block.channels);
  if (samples > 0) block.outer /= samples;
  ctx.SetPlan(Samples{samples, block, groups});
  return params.is_instance_norm() ? Shape{samples * groups} : Shape{samples, groups};
}

void InferShape(ShapeContext& ctx) {
  const TensorType statistics{ctx.InputType(kX).dtype, Plan(ctx)};
  InferSameShape(ctx);
  for (const int slot : {kMeanOut, kSpreadOut}) ctx.SetOutputType(slot, statistics);
}

void InferGradientShape(ShapeContext& ctx) {
  const int64_t statistics = Plan(ctx).numel();
  for (const int slot : {kMean, kSpread}) ctx.RequireElements(slot, statistics);
  ctx.RequireShape(kYGradient, ctx.InputShape(kX));
  InferSameShape(ctx);
  for (const int slot : {kScaleGradient, kBiasGradient}) {
    ctx.SetOutputType(slot, {ctx.InputType(kX).dtype, {ctx.plan<Samples>().block.channels}});
  }
}

template <typename T>
void NormalizeSample(const KernelContext& ctx, int64_t n) {
  const auto& params = ctx.params<Params>();
  const auto& [samples, block, groups] = ctx.plan<Samples>();
  const Scratch<T> means(groups);
  const Scratch<T> variances(groups);
  const T* x = ctx.Input<T>(kX) + n * block.size();
  Moments(ctx.team(), block, groups, x, means.data(), variances.data());
  Normalize<T>(ctx.team(), block, groups,
               {means.data(), variances.data(), params.epsilon, ctx.Input<T>(kScale), ctx.Input<T>(kBias)}, x,
               ctx.Output<T>(kY) + n * block.size());
  if (T* saved = ctx.Output<T>(kMeanOut)) std::copy_n(means.data(), groups, saved + n * groups);
  if (T* saved = ctx.Output<T>(kSpreadOut)) {
    std::transform(variances.data(), variances.data() + groups, saved + n * groups, [&](T variance) {
      return params.is_instance_norm() ? InverseDeviation(variance, params.epsilon) : variance;
    });
  }
}

template <typename T>
void GroupNormCpu(const KernelContext& ctx) {
  const auto& samples = ctx.plan<Samples>();
  if (samples.block.size() == 0 && !ctx.HasOutput(kMeanOut) && !ctx.HasOutput(kSpreadOut)) return;
  ctx.team().ParallelFor(samples.count, samples.sample_ns(), [&](int64_t begin, int64_t end) {
    for (int64_t n = begin; n < end; ++n) NormalizeSample<T>(ctx, n);
  });
}

template <typename T>
void SampleGradient(const KernelContext& ctx, int64_t n, const NormGradients<T>& out) {
  const auto& params = ctx.params<Params>();
  const auto& [samples, block, groups] = ctx.plan<Samples>();
  const T* x = ctx.Input<T>(kX) + n * block.size();
  const T* y_gradient = ctx.Input<T>(kYGradient) + n * block.size();
  const T* spreads = ctx.Input<T>(kSpread) + n * groups;
  const T* scales = ctx.Input<T>(kScale);
  if (params.is_instance_norm()) {
    return NormalizeGradient<T>(ctx.team(), block, groups,
                                {{x, ctx.Input<T>(kMean) + n * groups}, spreads, spreads, scales, y_gradient}, out);
  }
  const Scratch<T> units(block.channels);
  const Scratch<T> inverse_deviations(groups);
  for (int64_t c = 0; c < block.channels; ++c) {
    units.data()[c] = scales != nullptr && scales[c] != 0 ? 1 / scales[c] : 1;
  }
  for (int64_t g = 0; g < groups; ++g) inverse_deviations.data()[g] = InverseDeviation(spreads[g], params.epsilon);
  NormalizeGradient<T>(ctx.team(), block, groups,
                       {{x, ctx.Input<T>(kBias)}, units.data(), inverse_deviations.data(), scales, y_gradient}, out);
}

template <typename T>
void GroupNormGradientCpu(const KernelContext& ctx) {
  const auto& samples = ctx.plan<Samples>();
  const int64_t channels = samples.block.channels;
  const Scratch<T> shares(samples.count * 2 * channels);  // Each sample's part of the two parameters' gradients.
  ctx.team().ParallelFor(samples.count, samples.sample_ns(), [&](int64_t begin, int64_t end) {
    for (int64_t n = begin; n < end; ++n) {
      T* x_gradient = ctx.HasOutput(kXGradient) ? ctx.Output<T>(kXGradient) + n * samples.block.size() : nullptr;
      T* own = shares.data() + n * 2 * channels;
      SampleGradient<T>(ctx, n, {x_gradient, own, own + channels});
    }
  });
  for (const int slot : {kScaleGradient, kBiasGradient}) {
    T* total = ctx.Output<T>(slot);
    if (total == nullptr) continue;
    std::fill_n(total, channels, T{0});
    for (int64_t n = 0; n < samples.count; ++n) {
      const T* own = shares.data() + (2 * n + (slot == kBiasGradient ? 1 : 0)) * channels;
      for (int64_t c = 0; c < channels; ++c) total[c] += own[c];
    }
  }
}

OpDef NormOp(const std::string& type, const char* doc, const char* mean, const char* spread) {
  return {.type = type,
          .doc = doc,
          .inputs = {{"X", kImage}, {"Scale", kOptional}, {"Bias", kOptional}},
          .outputs = {{"Y", kImage}, {mean, kOptional}, {spread, kOptional}},
          .infer_shape = InferShape,
          .flops = [](const OpContext& ctx) { return 6 * ctx.InputShape(kX).numel(); },
          .gradient = type + "_grad",
          .in_place = {{kX, kY}},
          .kernels = SCULL_FLOAT_KERNELS(GroupNormCpu)};
}

OpDef GradientOp(const OpDef& forward, std::vector<SlotDef> inputs) {
  return {.type = forward.gradient,
          .doc = "The gradients of " + forward.type + ".",
          .inputs = std::move(inputs),
          .outputs = {{"X@GRAD", kOptional | kImage}, {"Scale@GRAD", kOptional}, {"Bias@GRAD", kOptional}},
          .parse = forward.parse,
          .infer_shape = InferGradientShape,
          .flops = [](const OpContext& ctx) { return 8 * ctx.InputShape(kX).numel(); },
          .layout = forward.layout,
          .in_place = {{kYGradient, kXGradient}},
          .kernels = SCULL_FLOAT_KERNELS(GroupNormGradientCpu)};
}

}  // namespace
}  // namespace group_norm

void AddGroupNormOps(OpRegistry& registry) {
  using namespace group_norm;
  OpDef group = NormOp("group_norm", "Normalises each sample over groups of channels.", "Mean", "Variance");
  group.parse = ParseGroupNorm;
  group.layout = FollowInputsUnlessNhwc;
  registry.Add(GradientOp(group, {{"Y", kImage},
                                  {"Scale", kOptional},
                                  {"Bias", kOptional},
                                  {"Mean", kOptional | kShapeOnly},
                                  "Variance",
                                  {"Y@GRAD", kImage},
                                  {"X", kOptional | kShapeOnly}}));
  registry.Add(std::move(group));

  OpDef instance = NormOp("instance_norm", "Normalises each channel of each sample.", "SavedMean", "SavedVariance");
  instance.parse = ParseInstanceNorm;
  registry.Add(GradientOp(instance, {{"X", kImage},
                                     {"Scale", kOptional},
                                     {"Bias", kOptional | kShapeOnly},
                                     "SavedMean",
                                     "SavedVariance",
                                     {"Y@GRAD", kImage}}));
  registry.Add(std::move(instance));
}

}  // namespace scull::core
