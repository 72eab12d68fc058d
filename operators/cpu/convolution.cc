#include "operators/cpu/convolution.h"

namespace scull::core {
namespace {

// With few channels the transforms cost more than they save. With many, the weights, which grow fourfold, leave the
// cache, and such layers have too few pixels to make up for that.
bool SuitsWinograd(const ConvGeometry& conv) {
  const auto is_plain_3 = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return conv.groups == 1 && is_plain_3(conv.y) && is_plain_3(conv.x) && conv.in_channels >= 32 &&
         conv.out_channels >= 16 && conv.in_channels * conv.out_channels <= 128 * 128;
}

}  // namespace

ConvKernel ChooseConvKernel(const ConvGeometry& conv) {
  if (conv.transposed) return {PackTransposedConv, TransposedConv};
  if (conv.groups > 1 && conv.groups == conv.in_channels && conv.groups == conv.out_channels) {
    return {PackDepthwiseConv, DepthwiseConv};
  }
  return SuitsWinograd(conv) ? ConvKernel{PackWinogradConv, WinogradConv} : ConvKernel{PackDenseConv, DenseConv};
}

}  // namespace scull::core
