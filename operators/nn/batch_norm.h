#pragma once

#include <cmath>
#include <cstdint>

namespace scull::core {

// A batch norm with fixed statistics, as one scale and one shift for each channel.
struct NormStatistics {
  const float* scale;
  const float* bias;
  const float* mean;
  const float* variance;
  float epsilon;

  float Scale(int64_t channel) const { return scale[channel] / std::sqrt(variance[channel] + epsilon); }
  // `input_bias` is what was added to the channel before the norm.
  float Shift(int64_t channel, float input_bias) const {
    return bias[channel] + (input_bias - mean[channel]) * Scale(channel);
  }
};

}  // namespace scull::core
