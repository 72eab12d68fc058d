#include "operators/nn/batch_norm.h"
#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/cpu/parallel.h"
#include "operators/nn/normalize.h"
#include "operators/typed_kernels.h"
#include "operators/window.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace batch_norm {
namespace {

constexpr const char* kRunningStatistics = "scull.running_statistics";

void Resolve(OpDesc& op, Release release) {
  const bool is_test = op.attrs.Bool("is_test", false) && !op.attrs.Bool("trainable_statistics", false);
  const bool running = is_test || op.attrs.Bool("use_global_stats", false);
  op.attrs.Set(kRunningStatistics, int64_t{running ? 1 : 0});
  if (running || release != Release::k1_8) op.inputs.erase("MomentumTensor");  // Later releases ignore it.
  if (!running) return;
  // Files list these outputs even where they stay as they are, and inference must write no state.
  for (const std::string slot : {"Mean", "Variance"}) {
    const auto input = op.inputs.find(slot);
    const auto output = op.outputs.find(slot + "Out");
    if (input != op.inputs.end() && output != op.outputs.end() && input->second == output->second) {
      op.outputs.erase(output);
    }
  }
}

// Leaves the one pair of statistics that the gradient reads. Paddle's pays no heed to trainable_statistics.
void ResolveGradient(OpDesc& op, Release /*release*/) {
  const bool running = op.attrs.Bool("is_test", false) || op.attrs.Bool("use_global_stats", false);
  op.attrs.Set(kRunningStatistics, int64_t{running ? 1 : 0});
  op.inputs.erase("ReserveSpace");
  for (const std::string slot : {"Mean", "Variance"}) {
    if (auto updated = op.inputs.extract(slot + "Out")) op.inputs.try_emplace(slot, std::move(updated.mapped()));
    op.inputs.erase(running ? "Saved" + slot : slot);
    const std::string needed = running ? slot : "Saved" + slot;
    Require(op.inputs.contains(needed), "its input {} is missing", needed);
  }
}

std::any Parse(const Attributes& attrs) {
  Require(!attrs.Bool("fuse_with_relu", false),
          "the attribute fuse_with_relu is not supported; export the model without Paddle's fusions");
  return Params{ImageFormat(attrs, "data_layout"), attrs.Float("epsilon", 1e-5F), attrs.Float("momentum", 0.9F),
                attrs.Bool(kRunningStatistics, false)};
}

// Sets the plan, and returns the number of channels.
int64_t Plan(ShapeContext& ctx) {
  const ChannelBlock block = BlockOf(ctx.InputType(kX), ctx.params<Params>().format.is_nhwc());
  for (const int slot : {kScale, kBias, kMean, kVariance}) ctx.RequireElements(slot, block.channels);
  ctx.SetPlan(block);
  return block.channels;
}

void InferShape(ShapeContext& ctx) {
  const int64_t channels = Plan(ctx);
  ctx.RequireElements(kMomentum, 1);
  Require(!ctx.HasInput(kMomentum) || ctx.InputType(kMomentum).dtype == DataType::kFloat32,
          "MomentumTensor must be float32");
  InferSameShape(ctx);
  for (const int slot : {kMeanOut, kVarianceOut, kSavedMean, kSavedVariance}) {
    ctx.SetOutputType(slot, {ctx.InputType(kX).dtype, {channels}});
  }
}

void InferGradientShape(ShapeContext& ctx) {
  const int64_t channels = Plan(ctx);
  for (const int slot : {kBatchMean, kBatchInverseDeviation}) ctx.RequireElements(slot, channels);
  ctx.RequireShape(kYGradient, ctx.InputShape(kX));
  InferSameShape(ctx);
  for (const int slot : {kScaleGradient, kBiasGradient}) ctx.SetOutputType(slot, {ctx.InputType(kX).dtype, {channels}});
}

template <typename T>
void BatchNormCpu(const KernelContext& ctx) {
  if (ctx.params<Params>().uses_running_statistics || PassesThrough(ctx)) return NormalizeAndLearn<T>(ctx, nullptr);
  const auto& block = ctx.plan<ChannelBlock>();
  const Scratch<T> batch(2 * block.channels);
  Moments(ctx.team(), block, block.channels, ctx.Input<T>(kX), batch.data(), batch.data() + block.channels);
  NormalizeAndLearn(ctx, batch.data());
}

template <typename T>
void BatchNormGradientCpu(const KernelContext& ctx) {
  if (PassesThrough(ctx)) return PassGradientThrough<T>(ctx);
  const auto& params = ctx.params<Params>();
  const auto& block = ctx.plan<ChannelBlock>();
  const NormGradients<T> out{ctx.Output<T>(kXGradient), ctx.Output<T>(kScaleGradient), ctx.Output<T>(kBiasGradient)};
  const bool running = params.uses_running_statistics;
  const Scratch<T> units(block.channels);
  for (int64_t c = 0; c < block.channels; ++c) {
    units.data()[c] = running ? InverseDeviation(ctx.Input<T>(kVariance)[c], params.epsilon)
                              : ctx.Input<T>(kBatchInverseDeviation)[c];
  }
  NormalizeGradient<T>(ctx.team(), block, block.channels,
                       {.x = {ctx.Input<T>(kX), running ? ctx.Input<T>(kMean) : ctx.Input<T>(kBatchMean)},
                        .units = units.data(),
                        .inverse_deviations = units.data(),
                        .scales = ctx.Input<T>(kScale),
                        .y_gradient = ctx.Input<T>(kYGradient),
                        .statistics_are_fixed = running},
                       out);
}

int64_t Flops(const OpContext& ctx) {
  return (ctx.params<Params>().uses_running_statistics ? 2 : 6) * ctx.InputShape(kX).numel();
}

EpilogueStage AsEpilogue(const OpContext& ctx) {
  const auto& params = ctx.params<Params>();
  if (!params.uses_running_statistics || params.format.is_nhwc()) return {};
  return {.kind = EpilogueStage::kBatchNorm, .constants = {.epsilon = params.epsilon}};
}

template <bool kIsGradient>
const char* JointOp(const Attributes& attrs) {
  if (attrs.Bool(kRunningStatistics, true)) return nullptr;
  return kIsGradient ? "joint_batch_norm_grad" : "joint_batch_norm";
}

void AddBatchNorm(OpRegistry& registry, const std::string& type, bool is_of_whole_batch, const char* doc) {
  registry.Add({.type = type,
                .doc = doc,
                .inputs = {{"X", kImage},
                           {"Scale", kOptional},
                           {"Bias", kOptional},
                           "Mean",
                           "Variance",
                           {"MomentumTensor", kOptional | kAnyType}},
                .outputs = {{"Y", kImage},
                            {"MeanOut", kOptional},
                            {"VarianceOut", kOptional},
                            {"SavedMean", kOptional},
                            {"SavedVariance", kOptional}},
                .resolve = Resolve,
                .parse = Parse,
                .infer_shape = InferShape,
                .flops = Flops,
                .layout = FollowInputsUnlessNhwc,
                .gradient = type + "_grad",
                .in_place = {{kX, kY}, {kMean, kMeanOut}, {kVariance, kVarianceOut}},
                .as_epilogue = AsEpilogue,
                .joint_op = is_of_whole_batch ? JointOp<false> : nullptr,
                .kernels = SCULL_FLOAT_KERNELS(BatchNormCpu)});
  registry.Add({.type = type + "_grad",
                .doc = "The gradients of " + type + ".",
                .inputs = {{"X", kImage},
                           {"Scale", kOptional},
                           {"Bias", kOptional | kShapeOnly},
                           {"Mean", kOptional},
                           {"Variance", kOptional},
                           {"SavedMean", kOptional},
                           {"SavedVariance", kOptional},
                           {"Y@GRAD", kImage}},
                .outputs = {{"X@GRAD", kOptional | kImage}, {"Scale@GRAD", kOptional}, {"Bias@GRAD", kOptional}},
                .resolve = ResolveGradient,
                .parse = Parse,
                .infer_shape = InferGradientShape,
                .flops = [](const OpContext& ctx) { return 8 * ctx.InputShape(kX).numel(); },
                .layout = FollowInputsUnlessNhwc,
                .in_place = {{kYGradient, kXGradient}},
                .joint_op = is_of_whole_batch ? JointOp<true> : nullptr,
                .kernels = SCULL_FLOAT_KERNELS(BatchNormGradientCpu)});
}

}  // namespace
}  // namespace batch_norm

template <typename T>
void batch_norm::NormalizeAndLearn(const KernelContext& ctx, const T* batch) {
  const auto& params = ctx.params<Params>();
  const auto& block = ctx.plan<ChannelBlock>();
  const int64_t channels = block.channels;
  const T* x = ctx.Input<T>(kX);
  const bool learns = batch != nullptr;
  const T* means = learns ? batch : ctx.Input<T>(kMean);
  const T* variances = learns ? batch + channels : ctx.Input<T>(kVariance);
  if (!learns && !params.uses_running_statistics) {
    ParallelCopy(ctx.team(), ctx.Output<T>(kY), x, block.size() * sizeof(T));
  } else {
    Normalize<T>(ctx.team(), block, channels,
                 {means, variances, params.epsilon, ctx.Input<T>(kScale), ctx.Input<T>(kBias)}, x, ctx.Output<T>(kY));
  }

  if (T* saved = ctx.Output<T>(kSavedMean)) std::copy_n(means, channels, saved);
  if (T* saved = ctx.Output<T>(kSavedVariance)) {
    for (int64_t c = 0; c < channels; ++c) saved[c] = InverseDeviation(variances[c], params.epsilon);
  }
  const T momentum = ctx.HasInput(kMomentum) ? *ctx.Input<float>(kMomentum) : params.momentum;
  const auto update = [&](const T* running, const T* observed, T* out) {
    for (int64_t c = 0; c < channels && out != nullptr; ++c) {
      out[c] = learns ? momentum * running[c] + (1 - momentum) * observed[c] : running[c];
    }
  };
  update(ctx.Input<T>(kMean), means, ctx.Output<T>(kMeanOut));
  update(ctx.Input<T>(kVariance), variances, ctx.Output<T>(kVarianceOut));
}

template <typename T>
void batch_norm::PassGradientThrough(const KernelContext& ctx) {
  const auto& block = ctx.plan<ChannelBlock>();
  if (T* out = ctx.Output<T>(kXGradient))
    ParallelCopy(ctx.team(), out, ctx.Input<T>(kYGradient), block.size() * sizeof(T));
  for (const int slot : {kScaleGradient, kBiasGradient}) {
    if (T* out = ctx.Output<T>(slot)) std::fill_n(out, block.channels, T{0});
  }
}

template void batch_norm::NormalizeAndLearn(const KernelContext&, const float*);
template void batch_norm::NormalizeAndLearn(const KernelContext&, const double*);
template void batch_norm::PassGradientThrough<float>(const KernelContext&);
template void batch_norm::PassGradientThrough<double>(const KernelContext&);

void AddBatchNormOps(OpRegistry& registry) {
  using namespace batch_norm;
  AddBatchNorm(registry, "batch_norm", false,
               "Normalises each channel by its running statistics, or by the batch's, which then update those.");
  AddBatchNorm(registry, "sync_batch_norm", true,
               "batch_norm by the whole batch's statistics, where it is split among places or ranks.");
}

}  // namespace scull::core
