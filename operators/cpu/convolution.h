// Convolutions on images whose memory is ordered N, H, W, C. They build nothing for a new image size.
#pragma once

#include "framework/ramp.h"
#include "operators/window.h"
#include "platform/allocator.h"
#include "platform/team.h"

namespace scull::core {

struct ConvGeometry {
  int64_t batch = 0;
  int64_t in_channels = 0;
  int64_t out_channels = 0;
  int64_t groups = 1;
  WindowAxis y;
  WindowAxis x;
  bool transposed = false;

  int64_t group_inputs() const { return in_channels / groups; }
  int64_t group_outputs() const { return out_channels / groups; }
};

// A filter in Paddle's order, with a scale and a bias for each output channel to fold into it.
struct ConvWeights {
  const float* filter;
  const float* scale;
  const float* bias;
};

struct ConvOperands {
  const float* in;
  const float* packed;
  float* out;
  const float* residual = nullptr;
  const Ramp* ramp = nullptr;  // Null for none.
};

struct ConvKernel {
  void (*pack)(const ConvGeometry& conv, const ConvWeights& weights, Memory& packed);
  void (*run)(Team& team, const ConvGeometry& conv, const ConvOperands& operands);
};

// One of those below. Neither the choice nor the packing depends on the image's size, so one packing serves all.
ConvKernel ChooseConvKernel(const ConvGeometry& conv);

// The filter is [out, in / groups, height, width].
void PackDenseConv(const ConvGeometry& conv, const ConvWeights& weights, Memory& packed);
void DenseConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands);

void PackWinogradConv(const ConvGeometry& conv, const ConvWeights& weights, Memory& packed);
void WinogradConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands);

void PackDepthwiseConv(const ConvGeometry& conv, const ConvWeights& weights, Memory& packed);
void DepthwiseConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands);

// The filter is [in, out / groups, height, width]. Takes no residual.
void PackTransposedConv(const ConvGeometry& conv, const ConvWeights& weights, Memory& packed);
void TransposedConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands);

}  // namespace scull::core
