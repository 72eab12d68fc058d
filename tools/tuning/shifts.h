// Evens out the channels of a layer's input, after SmoothQuant (Xiao and others, 2022).
//
// All channels of a pixel share 256 levels, so a few large ones leave the rest with next to none. Dividing such a
// channel by a number, and multiplying its weights by it, changes no result, and moves some of the range to the
// weights.
#pragma once

#include <mutex>

#include "framework/core/tensor.h"
#include "framework/op/layer.h"

namespace scull::tools {

class ChannelRanges {
 public:
  // Safe from any thread.
  void Watch(const core::LayerInput& input);

  // `strength` is the share of a channel's excess that goes to the weights, from 0 to 1. Empty if there is nothing to
  // move.
  std::vector<uint8_t> Shifts(const core::TensorView& weights, double strength) const;

 private:
  std::mutex mutex_;
  std::vector<float> largest_;
  int weights_axis_ = -1;
  bool is_ambiguous_ = false;  // Two ops use the weights along different axes.
};

}  // namespace scull::tools
