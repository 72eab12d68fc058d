// Convolutions on images whose memory is ordered N, H, W, C. They build nothing for a new image size.
#pragma once

#include "framework/op/epilogue.h"
#include "operators/window.h"
#include "platform/memory/allocator.h"
#include "platform/threads/team.h"

namespace scull::core {

struct ConvGeometry {
  int64_t batch = 0;
  int64_t in_channels = 0;
  int64_t out_channels = 0;
  int64_t groups = 1;
  WindowAxis y;
  WindowAxis x;
  bool transposed = false;
  Precision precision = Precision::kFloat32;  // Any other is for narrow_conv.h.
  bool is_direct = false;                     // Rules out Winograd's algorithm.

  int64_t group_inputs() const { return in_channels / groups; }
  int64_t group_outputs() const { return out_channels / groups; }
  int64_t window() const { return y.kernel * x.kernel; }
  bool IsDepthwise() const { return groups > 1 && groups == in_channels && groups == out_channels; }
  bool IsPointwise() const { return !transposed && y.IsPointwise() && x.IsPointwise(); }
  bool MayTransform() const { return !transposed && groups == 1 && !is_direct && precision == Precision::kFloat32; }
  bool HasNarrowGroups() const;
  // Whether Winograd's algorithm is the better on an image of any size.
  bool SuitsWinograd() const;
  // If not, whether it is on this one. It then needs so many more weights, which ExpandDenseConv makes.
  bool GainsFromExpanding() const;
  int64_t ExpandedFloats() const;
  // Where a filter in Paddle's order has the window that joins an input and an output, both counted within the group.
  int64_t WindowOffset(int64_t group, int64_t input, int64_t output) const {
    return window() * (transposed ? (group * group_inputs() + input) * group_outputs() + output
                                  : (group * group_outputs() + output) * group_inputs() + input);
  }
  // The convolution that takes the output's gradient to the input's, by the same filter.
  ConvGeometry Adjoint() const;
};

// A filter in Paddle's order, with a scale and a bias for each output channel to fold into it.
template <typename T>
struct ConvWeightsOf {
  const T* filter;
  const T* scale;
  const T* bias;
};
using ConvWeights = ConvWeightsOf<float>;

template <typename T>
struct ConvOperandsOf {
  const T* in;
  const T* packed;
  T* out;
  EpilogueOf<T> epilogue;  // Its bias is in `packed`, and rescaling is left to the caller.
  const T* expanded = nullptr;
};
using ConvOperands = ConvOperandsOf<float>;

template <typename T>
struct ConvKernelOf {
  void (*pack)(Team& team, const ConvGeometry& conv, const ConvWeightsOf<T>& weights, Memory& packed);
  void (*run)(Team& team, const ConvGeometry& conv, const ConvOperandsOf<T>& operands);
  const char* algorithm;
};
using ConvKernel = ConvKernelOf<float>;

// One of those below. Neither the choice nor the packing depends on the image's size, so one packing serves all.
template <typename T = float>
ConvKernelOf<T> ChooseConvKernel(const ConvGeometry& conv);
template <>
ConvKernel ChooseConvKernel<float>(const ConvGeometry& conv);
template <>
ConvKernelOf<double> ChooseConvKernel<double>(const ConvGeometry& conv);

// Packs a filter for the chosen kernel, with nothing folded into it.
template <typename T>
void PackFilter(Team& team, const ConvGeometry& conv, const T* filter, Memory& packed);

// The gradient of the filter, in Paddle's order.
template <typename T>
void FilterGradient(Team& team, const ConvGeometry& conv, const T* in, const T* out_gradient, T* filter_gradient);

// The filter is [out, in / groups, height, width].
void PackDenseConv(Team& team, const ConvGeometry& conv, const ConvWeights& weights, Memory& packed);
void DenseConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands);

// DenseConv calls the second if its operands have what the first made.
void ExpandDenseConv(Team& team, const ConvGeometry& conv, const float* packed, Memory& expanded);
void ExpandedConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands);

void PackGroupedConv(Team& team, const ConvGeometry& conv, const ConvWeights& weights, Memory& packed);
void GroupedConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands);

void PackWinogradConv(Team& team, const ConvGeometry& conv, const ConvWeights& weights, Memory& packed);
void WinogradConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands);

// Adds the share of some 4x4 tiles of the output to `sums`, which is [tap, input, output]. Returns false, having added
// nothing, if one of them has an outlier (see winograd_outliers.h).
bool AddWinogradFilterGradient(const ConvGeometry& conv, const float* in, const float* out_gradient, int64_t first_tile,
                               int64_t end_tile, float* sums);

void PackDepthwiseConv(Team& team, const ConvGeometry& conv, const ConvWeights& weights, Memory& packed);
void DepthwiseConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands);

// The filter is [in, out / groups, height, width]. Takes no residual.
void PackTransposedConv(Team& team, const ConvGeometry& conv, const ConvWeights& weights, Memory& packed);
void TransposedConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands);

// Packed by PackDepthwiseConv. Takes no residual.
void TransposedDepthwiseConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands);

// Any convolution in float64, transposed or not.
void PackPlainConv(Team& team, const ConvGeometry& conv, const ConvWeightsOf<double>& weights, Memory& packed);
void PlainConv(Team& team, const ConvGeometry& conv, const ConvOperandsOf<double>& operands);

}  // namespace scull::core
