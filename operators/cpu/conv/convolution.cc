#include "operators/cpu/conv/convolution.h"

#include <algorithm>

#include "operators/cpu/narrow/narrow_conv.h"
#include "platform/memory/scratch.h"
#include "platform/os/float_mode.h"

namespace scull::core {
namespace {

// At a stride of 1, a transposed convolution is an ordinary one by the mirrored filter, which has the faster kernels.
bool CanMirror(const ConvGeometry& conv) {
  const auto can = [](const WindowAxis& axis) { return axis.stride == 1 && axis.pad_before < axis.extent(); };
  return can(conv.y) && can(conv.x);
}

ConvGeometry Mirrored(ConvGeometry conv) {
  conv.transposed = false;
  for (WindowAxis* axis : {&conv.y, &conv.x}) {
    axis->pad_before = axis->extent() - 1 - axis->pad_before;
    axis->pad_after = axis->out - 1 + axis->extent() - axis->in - axis->pad_before;
  }
  return conv;
}

void PackMirroredConv(Team& team, const ConvGeometry& conv, const ConvWeights& weights, Memory& packed) {
  const ConvGeometry mirrored = Mirrored(conv);
  const Scratch<float> filter(conv.in_channels * conv.group_outputs() * conv.window());
  for (int64_t group = 0; group < conv.groups; ++group) {
    for (int64_t output = 0; output < conv.group_outputs(); ++output) {
      for (int64_t input = 0; input < conv.group_inputs(); ++input) {
        const float* window = weights.filter + conv.WindowOffset(group, input, output);
        std::reverse_copy(window, window + conv.window(), filter.data() + mirrored.WindowOffset(group, input, output));
      }
    }
  }
  ChooseConvKernel(mirrored).pack(team, mirrored, {filter.data(), weights.scale, weights.bias}, packed);
}

void MirroredConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands) {
  const ConvGeometry mirrored = Mirrored(conv);
  ChooseConvKernel(mirrored).run(team, mirrored, operands);
}

template <auto Pack, auto Run>
ConvKernel Flushing(const char* algorithm) {
  return {[](Team& team, const ConvGeometry& conv, const ConvWeights& weights, Memory& packed) {
            const FlushScope flush;
            Pack(team, conv, weights, packed);
          },
          [](Team& team, const ConvGeometry& conv, const ConvOperands& operands) {
            const FlushScope flush;
            Run(team, conv, operands);
          },
          algorithm};
}

}  // namespace

// With few channels the transforms cost more than they save. With many, the weights, which grow fourfold, leave the
// cache, and it depends on the image whether that is made up for.
bool ConvGeometry::SuitsWinograd() const {
  const auto is_plain_3 = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return MayTransform() && is_plain_3(y) && is_plain_3(x) && in_channels >= 8 && out_channels >= 8 &&
         in_channels * out_channels >= 8 * 16 && in_channels * out_channels <= 256 * 256;
}

ConvGeometry ConvGeometry::Adjoint() const {
  ConvGeometry adjoint = *this;
  adjoint.transposed = !transposed;
  std::swap(adjoint.in_channels, adjoint.out_channels);
  std::swap(adjoint.y.in, adjoint.y.out);
  std::swap(adjoint.x.in, adjoint.x.out);
  return adjoint;
}

template <>
ConvKernel ChooseConvKernel<float>(const ConvGeometry& conv) {
  if (conv.precision != Precision::kFloat32) {
    return {[](Team& team, const ConvGeometry& layer, const ConvWeights& weights, Memory& packed) {
              PackNarrowConv(team, layer, {weights}, packed);
            },
            NarrowConv, conv.IsDepthwise() ? "depthwise" : "GEMM"};
  }
  if (conv.transposed && CanMirror(conv)) return {PackMirroredConv, MirroredConv, "mirrored GEMM"};
  if (conv.IsDepthwise()) {
    return conv.transposed ? Flushing<PackDepthwiseConv, TransposedDepthwiseConv>("depthwise")
                           : Flushing<PackDepthwiseConv, DepthwiseConv>("depthwise");
  }
  if (conv.transposed) return Flushing<PackTransposedConv, TransposedConv>("transposed GEMM");
  if (conv.HasNarrowGroups()) return Flushing<PackGroupedConv, GroupedConv>("grouped");
  return conv.SuitsWinograd() ? Flushing<PackWinogradConv, WinogradConv>("Winograd")
                              : Flushing<PackDenseConv, DenseConv>("GEMM");
}

template <>
ConvKernelOf<double> ChooseConvKernel<double>(const ConvGeometry& /*conv*/) {
  return {PackPlainConv, PlainConv, ""};
}

template <typename T>
void PackFilter(Team& team, const ConvGeometry& conv, const T* filter, Memory& packed) {
  const Scratch<T> ones(conv.out_channels);
  const Scratch<T> zeros(conv.out_channels);
  std::fill_n(ones.data(), conv.out_channels, T{1});
  std::fill_n(zeros.data(), conv.out_channels, T{0});
  ChooseConvKernel<T>(conv).pack(team, conv, {filter, ones.data(), zeros.data()}, packed);
}

template void PackFilter(Team&, const ConvGeometry&, const float*, Memory&);
template void PackFilter(Team&, const ConvGeometry&, const double*, Memory&);

}  // namespace scull::core
