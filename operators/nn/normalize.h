// What batch, group, instance and layer normalisation share. Statistics are taken over `groups` equal runs of a block's
// channels.
#pragma once

#include <cmath>

#include "framework/op/op_def.h"
#include "operators/cpu/channel_loops.h"
#include "platform/host_device.h"

namespace scull::core {

// For ops that work in whichever layout their image comes. The attribute is data_layout.
LayoutRule FollowInputsUnlessNhwc(const Attributes& attrs);

// How a tensor lies in memory, whose channels are its last axis or else its second. Throws if it has no such axis.
ChannelBlock BlockOf(const TensorType& x, bool channels_are_last_axis);

template <typename T>
SCULL_HOST_DEVICE T InverseDeviation(T variance, float epsilon) {
  return 1 / std::sqrt(variance + epsilon);
}

// Each group's mean and biased variance.
template <typename T>
void Moments(Team& team, const ChannelBlock& block, int64_t groups, const T* x, T* means, T* variances);

template <typename T>
struct Normalization {
  const T* means;  // These two for each group.
  const T* variances;
  float epsilon;
  const T* scales = nullptr;  // These two for each channel.
  const T* biases = nullptr;
};

// `y` may be `x`.
template <typename T>
void Normalize(Team& team, const ChannelBlock& block, int64_t groups, const Normalization<T>& norm, const T* x, T* y);

template <typename T>
struct NormGradientInputs {
  Centered<T> x;  // Times `units`, one for each channel, this is the normalised input.
  const T* units;
  const T* inverse_deviations;  // For each group.
  const T* scales;              // Null for ones.
  const T* y_gradient;
  bool statistics_are_fixed = false;
};

// Null for what is not wanted.
template <typename T>
struct NormGradients {
  T* x = nullptr;
  T* scales = nullptr;
  T* biases = nullptr;
};

template <typename T>
void NormalizeGradient(Team& team, const ChannelBlock& block, int64_t groups, const NormGradientInputs<T>& in,
                       const NormGradients<T>& out);

}  // namespace scull::core
