// What convolutions and matrix products share as layers in int8 or bfloat16.
#pragma once

#include "framework/op/op_context.h"
#include "operators/cpu/conv/convolution.h"
#include "operators/math/quantize.h"

namespace scull::core {

// The ops that were around a layer. Their scales are in its slot FusedScales: first the one that rounds the input, then
// the one that rounds the weights, if that is given, and then all that multiply the sums.
struct Quantization {
  enum class Weights { kLevels, kRoundedByGivenScale, kRoundedByOwnScale };

  quantize::Params input;
  Weights weights = Weights::kLevels;
  quantize::Params weight_rounding{};
  double divisor = 1;  // Of the sums.
};

struct NarrowLayer {
  ConvGeometry conv;
  TensorView weights;
  int scales_slot;
  bool has_outputs_last = false;  // If not, the weights' first axis is the output channel.
};

// `scales` and `biases` are for each output channel.
void PackNarrowLayer(const KernelContext& ctx, const NarrowLayer& layer, const float* scales, const float* biases,
                     Memory& packed);

// Whether they are all whole numbers that an int8 holds.
bool AreLevels(std::span<const float> weights);

// How many of the weights' own elements have as many bytes as the kernel reads.
inline int64_t WeightsRead(const OpContext& ctx, int slot) {
  if (ctx.constants().precision() == Precision::kFloat32) return kAllElements;
  return ctx.InputShape(slot).numel() * SizeOf(ctx.constants().precision()) /
         static_cast<int64_t>(SizeOf(ctx.InputType(slot).dtype));
}

inline void ShowToWatcher(const KernelContext& ctx, int64_t channels, int weights_axis, bool is_pointwise = true) {
  const LayerChoice* choice = ctx.constants().choice.get();
  if (choice != nullptr && choice->watch && channels > 0)
    choice->watch({ctx.Input(0), ctx.InputShape(0).numel() / channels, channels, weights_axis, is_pointwise});
}

}  // namespace scull::core
