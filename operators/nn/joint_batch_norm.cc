// sync_batch_norm on a batch that is split among places or ranks. AddAllReduces makes three nodes of it, and of its
// gradient: one sums each channel over this shard of the batch, all_reduce_statistics adds the other shards' sums, and
// one normalises by the totals.
#include "framework/op/op_registry.h"
#include "operators/cpu/parallel.h"
#include "operators/nn/batch_norm.h"
#include "operators/nn/normalize.h"
#include "operators/typed_kernels.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace joint_batch_norm {
namespace {

using namespace batch_norm;

enum { kTotals = kMomentum + 1 };
enum { kGradientTotals = kYGradient + 1, kOwnSums };
enum { kSummed, kCenters, kUnits, kFactors };

// How many values a channel has, and then two sums for each. In float64, the variance survives a large mean.
template <typename Double>
struct Sums {
  Sums(Double* data, int64_t channels) : count(data[0]), first(data + 1), second(data + 1 + channels) {}

  Double& count;
  Double* const first;
  Double* const second;
};

void InferSums(ShapeContext& ctx) {
  const ChannelBlock block = BlockOf(ctx.InputType(kSummed), ctx.params<Params>().format.is_nhwc());
  for (const int slot : {kCenters, kUnits}) ctx.RequireElements(slot, block.channels);
  ctx.RequireShape(kFactors, ctx.InputShape(kSummed));
  ctx.SetPlan(block);
  ctx.SetOutputType(0, {DataType::kFloat64, {1 + 2 * block.channels}});
}

// Of the values and their squares, or for the gradient, of Y@GRAD and its product with the normalised input.
template <typename T>
void SumsCpu(const KernelContext& ctx) {
  const auto& block = ctx.plan<ChannelBlock>();
  const T* x = ctx.Input<T>(kSummed);
  std::fill_n(ctx.Output<double>(0), ctx.OutputShape(0).numel(), 0.0);
  const Sums<double> sums(ctx.Output<double>(0), block.channels);
  sums.count = static_cast<double>(block.outer * block.inner);
  if (block.size() == 0) return;
  if (ctx.HasInput(kFactors)) {
    SumChannels<T>(ctx.team(), block, {ctx.Input<T>(kFactors)}, {x, ctx.Input<T>(kCenters)}, sums.first, sums.second);
    for (int64_t c = 0; c < block.channels; ++c) sums.second[c] *= ctx.Input<T>(kUnits)[c];
    return;
  }
  const Scratch<T> means(block.channels);
  const Scratch<T> variances(block.channels);
  Moments(ctx.team(), block, block.channels, x, means.data(), variances.data());
  for (int64_t c = 0; c < block.channels; ++c) {
    const double mean = means.data()[c];
    sums.first[c] = sums.count * mean;
    sums.second[c] = sums.count * (variances.data()[c] + mean * mean);
  }
}

template <typename T>
void JointCpu(const KernelContext& ctx) {
  const int64_t channels = ctx.plan<ChannelBlock>().channels;
  const Sums<const double> totals(ctx.Input<double>(kTotals), channels);
  if (totals.count <= 1) return NormalizeAndLearn<T>(ctx, nullptr);
  const Scratch<T> batch(2 * channels);
  for (int64_t c = 0; c < channels; ++c) {
    const double mean = totals.first[c] / totals.count;
    batch.data()[c] = static_cast<T>(mean);
    batch.data()[channels + c] = static_cast<T>(std::max(totals.second[c] / totals.count - mean * mean, 0.0));
  }
  NormalizeAndLearn<T>(ctx, batch.data());
}

// The parameters' gradients are this shard's own, since they are summed later like any other.
template <typename T>
void JointGradientCpu(const KernelContext& ctx) {
  const auto& block = ctx.plan<ChannelBlock>();
  const Sums<const double> totals(ctx.Input<double>(kGradientTotals), block.channels);
  if (totals.count <= 1) return PassGradientThrough<T>(ctx);
  const Sums<const double> own(ctx.Input<double>(kOwnSums), block.channels);
  if (T* biases = ctx.Output<T>(kBiasGradient)) std::copy_n(own.first, block.channels, biases);
  if (T* scales = ctx.Output<T>(kScaleGradient)) std::copy_n(own.second, block.channels, scales);
  if (!ctx.HasOutput(kXGradient)) return;

  const Scratch<T> x_slopes(block.channels);
  const Scratch<T> offsets(block.channels);
  const Scratch<T> slopes(block.channels);
  for (int64_t c = 0; c < block.channels; ++c) {
    const T unit = ctx.Input<T>(kBatchInverseDeviation)[c];
    const T slope = slopes.data()[c] = ctx.HasInput(kScale) ? unit * ctx.Input<T>(kScale)[c] : unit;
    x_slopes.data()[c] = static_cast<T>(-totals.second[c] / totals.count * unit * slope);
    offsets.data()[c] = static_cast<T>(-totals.first[c] / totals.count * slope);
  }
  const Centered<T> x{ctx.Input<T>(kX), ctx.Input<T>(kBatchMean)};
  MapChannels<T>(ctx.team(), block, {x, x_slopes.data(), offsets.data(), ctx.Input<T>(kYGradient), slopes.data()},
                 ctx.Output<T>(kXGradient));
}

void Add(OpRegistry& registry, OpDef op) {
  op.doc += " Inserted by scull.";
  op.resolve = [](OpDesc& /*op*/, Release /*release*/) { Fail("no such op"); };
  op.layout = ChannelsLastByDataLayout;
  registry.Add(std::move(op));
}

// The op that it stands for, with sums as further inputs.
OpDef Joint(OpDef op, std::initializer_list<const char*> sums, std::vector<Kernel> kernels) {
  op.doc = op.type + " by the statistics of all places and ranks.";
  op.type = "joint_" + op.type.substr(op.type.find("batch_norm"));
  op.inputs.pop_back();  // The registry adds the attributes' slot again.
  for (const char* slot : sums) op.inputs.emplace_back(slot, kAnyType);
  op.gradient.clear();
  op.kernels = std::move(kernels);
  return op;
}

}  // namespace
}  // namespace joint_batch_norm

void AddJointBatchNormOps(OpRegistry& registry) {
  using namespace joint_batch_norm;
  const OpDef& forward = registry.Get("sync_batch_norm");
  Add(registry, {.type = "batch_norm_sums",
                 .doc = "What one piece of a batch adds to the statistics of sync_batch_norm, or of its gradient.",
                 .inputs = {{"X", kImage},
                            {"SavedMean", kOptional},
                            {"SavedVariance", kOptional},
                            {"Y@GRAD", kOptional | kImage}},
                 .outputs = {"Sums"},
                 .parse = forward.parse,
                 .infer_shape = InferSums,
                 .flops = [](const OpContext& ctx) { return 4 * ctx.InputShape(kSummed).numel(); },
                 .kernels = SCULL_FLOAT_KERNELS(SumsCpu)});
  Add(registry, Joint(forward, {"Totals"}, SCULL_FLOAT_KERNELS(JointCpu)));
  Add(registry, Joint(registry.Get("sync_batch_norm_grad"), {"Totals", "Sums"}, SCULL_FLOAT_KERNELS(JointGradientCpu)));
}

}  // namespace scull::core
