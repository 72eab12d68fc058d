// Evens out the channels of a layer's input, in two ways that change no result but in its rounding.
//
// All channels of a pixel share 256 levels, so a few large ones leave the rest with next to none. A *shift* divides
// such a channel and multiplies its weights, as in SmoothQuant (Xiao and others, 2022).
//
// A channel whose mean is far from 0 also multiplies its weights' rounding errors by that mean, at every pixel alike.
// Later layers add such errors up, where random ones would cancel. A *centre* takes the mean out, and into the biases.
#pragma once

#include <cmath>
#include <mutex>

#include "framework/core/tensor.h"
#include "framework/op/layer.h"

namespace scull::tools {

class ChannelStatistics {
 public:
  // Safe from any thread.
  void Watch(const core::LayerInput& input);

  // Each is empty if there is nothing to even out. Centres have two digits, which keeps a tuning short.
  std::vector<float> Centres() const;
  std::vector<uint8_t> Shifts(const core::TensorView& weights, const std::vector<float>& centres) const;

 private:
  struct Channel {
    float lowest = HUGE_VALF;
    float highest = -HUGE_VALF;
    double sum = 0;
    double squares = 0;
  };

  std::mutex mutex_;
  std::vector<Channel> channels_;
  double pixels_ = 0;
  int weights_axis_ = -1;
  bool is_pointwise_ = true;
  bool is_ambiguous_ = false;  // Two ops use the weights along different axes.
};

}  // namespace scull::tools
