#include "tools/tuning/shifts.h"

#include <algorithm>
#include <cmath>

#include "api/tuning/tuning_file.h"

namespace scull::tools {

using namespace core;

namespace {

// The largest weight of each input channel. Each output channel has a scale of its own, so it counts against that.
std::vector<float> WeightRanges(const TensorView& weights, int input_axis) {
  const Shape& shape = weights.type.shape;
  const int64_t window = shape.Product(2, shape.rank());
  const int64_t inputs = shape[input_axis];
  const int64_t outputs = shape[1 - input_axis];
  std::vector<float> own(inputs);
  std::vector<float> ranges(inputs);
  for (int64_t output = 0; output < outputs; ++output) {
    for (int64_t input = 0; input < inputs; ++input) {
      const float* taps = static_cast<const float*>(weights.data) +
                          (input_axis == 1 ? output * inputs + input : input * outputs + output) * window;
      own[input] =
          std::abs(*std::ranges::max_element(taps, taps + window, {}, [](float tap) { return std::abs(tap); }));
    }
    const float largest = std::ranges::max(own);
    for (int64_t input = 0; input < inputs && std::isnormal(largest); ++input)
      ranges[input] = std::max(ranges[input], own[input] / largest);
  }
  return ranges;
}

}  // namespace

void ChannelRanges::Watch(const LayerInput& input) {
  const std::lock_guard lock(mutex_);
  is_ambiguous_ |=
      weights_axis_ >= 0 && (weights_axis_ != input.weights_axis || std::ssize(largest_) != input.channels);
  if (is_ambiguous_) return;
  weights_axis_ = input.weights_axis;
  largest_.resize(input.channels);
  for (const float* pixel = input.data; pixel != input.data + input.pixels * input.channels; pixel += input.channels) {
    for (int64_t c = 0; c < input.channels; ++c) largest_[c] = std::max(largest_[c], std::abs(pixel[c]));
  }
}

std::vector<uint8_t> ChannelRanges::Shifts(const TensorView& weights, double strength) const {
  if (is_ambiguous_ || largest_.empty() || weights.type.shape[weights_axis_] != std::ssize(largest_)) return {};
  const std::vector<float> ranges = WeightRanges(weights, weights_axis_);
  const auto order = [](float range) { return std::log2(std::clamp(range, 1e-20F, 1e20F)); };
  std::vector<double> wanted(largest_.size());
  for (size_t c = 0; c < wanted.size(); ++c)
    wanted[c] = strength * order(largest_[c]) - (1 - strength) * order(ranges[c]);
  // Only their differences matter, so the usual channel goes in the middle of the digits.
  std::vector<double> sorted = wanted;
  std::ranges::sort(sorted);
  const double lowest = std::max(sorted.front(), sorted[sorted.size() / 2] - kMostShift / 2.0 + 0.5);
  std::vector<uint8_t> shifts(wanted.size());
  for (size_t c = 0; c < wanted.size(); ++c)
    shifts[c] = static_cast<uint8_t>(std::clamp<double>(std::round(wanted[c] - lowest), 0, kMostShift));
  return std::ranges::max(shifts) > 0 ? shifts : std::vector<uint8_t>();
}

}  // namespace scull::tools
