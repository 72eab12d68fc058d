// A batch norm that could not join a convolution, as in DenseNet, where it comes before one. Its factors are worked out
// once, it applies the activation that follows, and it can hand its output on in tiles.
#include "framework/op/op_registry.h"
#include "framework/op/rewriter.h"
#include "framework/op/tile_rule.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/parallel.h"
#include "operators/nn/batch_norm.h"
#include "operators/nn/normalize.h"

namespace scull::core {
namespace frozen_batch_norm {
namespace {

using batch_norm::kBias, batch_norm::kMean, batch_norm::kScale, batch_norm::kVariance, batch_norm::kX;

void InferShape(ShapeContext& ctx) {
  const ChannelBlock block = BlockOf(ctx.InputType(kX), /*channels_are_last_axis=*/false);
  for (const int slot : {kScale, kBias, kMean, kVariance}) ctx.RequireElements(slot, block.channels);
  ctx.SetPlan(block);
  InferSameShape(ctx);
}

// The means, the slopes and the biases.
void PackCpu(const KernelContext& ctx, Memory& packed) {
  const int64_t channels = ctx.plan<ChannelBlock>().channels;
  packed.Reserve(3 * channels * sizeof(float));
  float* slopes = std::copy_n(ctx.Input(kMean), channels, packed.data<float>());
  for (int64_t c = 0; c < channels; ++c)
    slopes[c] = InverseDeviation(ctx.Input(kVariance)[c], ctx.epilogue_constants().epsilon) * ctx.Input(kScale)[c];
  std::copy_n(ctx.Input(kBias), channels, slopes + channels);
}

// A pixel, or in the plain layout a channel's plane.
int64_t Grain(const OpContext& ctx) {
  const auto& block = ctx.plan<ChannelBlock>();
  return block.inner == 1 ? block.channels : block.inner;
}

void RunTile(const KernelContext& ctx, Tile tile) {
  constexpr int64_t kCachedElements = 2048;
  const auto& block = ctx.plan<ChannelBlock>();
  const int64_t grain = Grain(ctx);
  const int64_t step = block.inner == 1 ? RoundUp(kCachedElements, grain) : grain;
  const Activation& activation = ctx.epilogue_constants().activation;
  Team alone;
  for (int64_t start = tile.begin; start < tile.end; start += step) {
    const int64_t count = std::min(step, tile.end - start);
    const float* means = ctx.packed() + (block.inner == 1 ? 0 : start / grain % block.channels);
    float* out = ctx.Output(0) + start;
    MapChannels<float>(alone, block.inner == 1 ? ChannelBlock{count / grain, grain, 1} : ChannelBlock{1, 1, grain},
                       {{ctx.Input(kX) + start, means}, means + block.channels, means + 2 * block.channels}, out);
    if (!activation.IsIdentity()) ApplyActivation(activation, count, out, out);
  }
}

void RunCpu(const KernelContext& ctx) {
  const int64_t elements = ctx.OutputShape(0).numel();
  const int64_t grain = Grain(ctx);
  if (elements == 0) return;
  ctx.team().ParallelFor(elements / grain, static_cast<double>(grain) * kStreamedElementNs,
                         [&](int64_t begin, int64_t end) {
                           RunTile(ctx, {begin * grain, end * grain});
                         });
}

constexpr TileRule kTiles{.grain = Grain, .reads = SameElements, .run = RunTile};

void Freeze(Rewriter& graph, const FoundOp& norm) {
  const auto& params = norm.params<batch_norm::Params>();
  if (!params.uses_running_statistics || params.format.is_nhwc() || norm.inputs.all().size() != kVariance + 1 ||
      graph.SampleOf(norm.input()).dtype != DataType::kFloat32) {
    return;
  }
  NewOp frozen{.type = "frozen_batch_norm", .constants = {.epilogue = {.epsilon = params.epsilon}}};
  for (const ValueId value : norm.inputs.all()) frozen.inputs.push_back({value});
  const std::optional<FoundOp> next = graph.OnlyReaderOf(norm.output());
  const auto* activation =
      next && next->def->as_epilogue != nullptr ? std::any_cast<Activation>(&next->constants->params) : nullptr;
  if (activation != nullptr) frozen.constants.epilogue.activation = *activation;
  graph.Replace(norm, activation != nullptr ? *next : norm, std::move(frozen));
}

}  // namespace
}  // namespace frozen_batch_norm

void AddFrozenBatchNorm(OpRegistry& registry) {
  using namespace frozen_batch_norm;
  registry.Add(
      {.type = "frozen_batch_norm",
       .doc = "batch_norm by its running statistics, and an activation. Inserted by scull.",
       .inputs = {{"X", kImage}, {"Scale", kWeight}, {"Bias", kWeight}, {"Mean", kWeight}, {"Variance", kWeight}},
       .outputs = {{"Y", kImage}},
       .resolve = [](OpDesc& /*op*/, Release /*release*/) { Fail("no such op"); },
       .infer_shape = InferShape,
       .flops = [](const OpContext& ctx) { return 2 * ctx.InputShape(0).numel(); },
       .in_place = {{0, 0}},
       .tiles = &kTiles,
       .kernels = {{.run = RunCpu, .pack = PackCpu}}});
  for (const char* type : {"batch_norm", "sync_batch_norm"}) registry.AddRewrite(type, Freeze);
}

}  // namespace scull::core
