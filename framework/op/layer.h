// A *layer* is a convolution or a matrix product whose weights are a parameter. It is the unit for which a precision is
// chosen, and goes by the name of that parameter.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "platform/precision.h"

namespace scull::core {

class OpContext;

// What an op declares if it can be one.
struct LayerRule {
  int weights;  // The slot.
  // About how many times as fast it is in that precision on this CPU, or 0 if it has no such kernel. It may rely on
  // the attributes and the weights' shape alone.
  double (*speedup)(const OpContext& ctx, Precision precision);
};

// Less than this is not worth the error.
inline constexpr double kLeastSpeedup = 1.2;

struct LayerInput {
  const float* data;  // [pixels, channels].
  int64_t pixels;
  int64_t channels;
  int weights_axis;  // The one that has those channels.
  bool is_pointwise;
};

struct LayerChoice {
  Precision precision = Precision::kFloat32;
  bool is_direct = false;  // In float32, forgoes Winograd's algorithm.
  // These two are for int8, and are empty or have one for each input channel. A channel is rounded as (x - centre) /
  // 2^shift, and the weights and biases make up for that. Only a pointwise layer has centres, as padding would lack
  // them.
  std::vector<uint8_t> shifts;
  std::vector<float> centres;
  // If set, it is shown the input of each call that is in no fusion group, on any thread.
  std::function<void(const LayerInput&)> watch;
};

// By name.
using LayerChoices = std::map<std::string, LayerChoice, std::less<>>;

// Of a layer that Paddle has quantized. Only the operators know what it holds.
struct Quantization;

}  // namespace scull::core
