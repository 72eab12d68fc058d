#include "operators/narrow_layer.h"

#include <cmath>

#include "operators/cpu/convert.h"
#include "operators/cpu/narrow/narrow_conv.h"
#include "operators/cpu/transpose.h"

namespace scull::core {
namespace {

// The weights as floats, an output channel after the other.
Memory ByOutputChannel(const KernelContext& ctx, const NarrowLayer& layer) {
  const TensorType& type = layer.weights.type;
  const int64_t count = type.shape.numel();
  const auto* weights = static_cast<const float*>(layer.weights.data);
  Memory floats;
  if (type.dtype != DataType::kFloat32 || !layer.has_outputs_last) {
    floats = Memory(count * sizeof(float));
    ConvertElements(ctx.team(), count, type.dtype, weights, DataType::kFloat32, floats.data());
    if (!layer.has_outputs_last) return floats;
    weights = floats.data<float>();
  }
  Memory transposed(count * sizeof(float));
  Transpose(ctx.team(), 1, count / layer.conv.out_channels, layer.conv.out_channels, weights, transposed.data<float>());
  return transposed;
}

float LargestMagnitude(std::span<const float> values) {
  float largest = 0;
  for (const float value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

// Makes levels of the weights, and multiplies `scales` by what a product of two levels stands for.
void ApplyQuantization(const KernelContext& ctx, int slot, std::span<float> weights, std::span<float> scales) {
  using enum Quantization::Weights;
  const Quantization& quantization = *ctx.constants().quantization;
  const quantize::Params& rounding = quantization.weight_rounding;
  Require(quantization.weights != kLevels || AreLevels(weights),
          "its weights were 8-bit levels, and have been replaced by other numbers; load the model again");
  const size_t depth = weights.size() / scales.size();
  const float whole = quantization.weights == kRoundedByOwnScale && !rounding.axis ? LargestMagnitude(weights) : 0;
  for (size_t channel = 0; channel < scales.size(); ++channel) {
    const auto given = [&](int index) {
      return ctx.Input(slot, index)[ctx.InputShape(slot, index).numel() == 1 ? 0 : channel];
    };
    const std::span<float> own = weights.subspan(channel * depth, depth);
    double factor = 1 / quantization.divisor;
    int next = 1;
    if (quantization.weights != kLevels) {
      const float scale = quantization.weights == kRoundedByGivenScale ? given(next++)
                          : rounding.axis                              ? LargestMagnitude(own)
                                                                       : whole;
      RoundToLevels(rounding.LevelsFor(scale), rounding.ties_to_even, 1, std::ssize(own), own.data(), own.data());
      if (quantization.weights == kRoundedByOwnScale && rounding.restores) factor *= scale;
    }
    for (; next < ctx.InputCount(slot); ++next) factor *= given(next);
    scales[channel] *= static_cast<float>(factor);
  }
}

}  // namespace

bool AreLevels(std::span<const float> weights) {
  return std::ranges::all_of(weights, [](float weight) {
    return weight >= INT8_MIN && weight <= INT8_MAX && static_cast<float>(static_cast<int>(weight)) == weight;
  });
}

void PackNarrowLayer(const KernelContext& ctx, const NarrowLayer& layer, const float* scales, const float* biases,
                     Memory& packed) {
  const Memory weights = ByOutputChannel(ctx, layer);
  std::vector<float> own_scales(scales, scales + layer.conv.out_channels);
  NarrowFilter filter{.weights = {weights.data<float>(), own_scales.data(), biases}};
  if (const Quantization* quantization = ctx.constants().quantization.get()) {
    const auto count = static_cast<size_t>(layer.weights.type.shape.numel());
    ApplyQuantization(ctx, layer.scales_slot, {weights.data<float>(), count}, own_scales);
    filter.input = quantization->input.LevelsFor(*ctx.Input(layer.scales_slot));
  } else if (layer.conv.precision == Precision::kInt8) {
    filter.shifts = ctx.constants().choice->shifts;
    filter.centres = ctx.constants().choice->centres;
    for (const int64_t count : {std::ssize(filter.shifts), std::ssize(filter.centres)}) {
      Require(count == 0 || count == layer.conv.in_channels,
              "it has {} input channels, but the tuning is for {}; run scull tune again", layer.conv.in_channels,
              count);
    }
    Require(filter.centres.empty() || layer.conv.IsPointwise(),
            "it has a window, which the tuning's centres do not allow; run scull tune again");
  }
  PackNarrowConv(ctx.team(), layer.conv, filter, packed);
}

}  // namespace scull::core
