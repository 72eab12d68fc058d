#include "tools/tuning/channels.h"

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

void ChannelStatistics::Watch(const LayerInput& input) {
  const std::lock_guard lock(mutex_);
  is_ambiguous_ |=
      weights_axis_ >= 0 && (weights_axis_ != input.weights_axis || std::ssize(channels_) != input.channels);
  if (is_ambiguous_) return;
  weights_axis_ = input.weights_axis;
  is_pointwise_ &= input.is_pointwise;
  pixels_ += static_cast<double>(input.pixels);
  channels_.resize(input.channels);
  for (const float* x = input.data; x != input.data + input.pixels * input.channels;) {
    for (Channel& channel : channels_) {
      const float value = std::isfinite(*x) ? *x : 0;
      channel = {std::min(channel.lowest, value), std::max(channel.highest, value), channel.sum + value,
                 channel.squares + static_cast<double>(value) * value};
      ++x;
    }
  }
}

std::vector<float> ChannelStatistics::Centres() const {
  constexpr double kLeastShare = 0.05;  // Of a channel's mean square. A smaller mean does little harm.
  if (is_ambiguous_ || !is_pointwise_ || pixels_ == 0) return {};
  std::vector<float> centres;
  for (const Channel& channel : channels_) {
    const double mean = channel.sum / pixels_;
    const bool matters =
        mean * mean > kLeastShare * channel.squares / pixels_ && std::abs(mean) > 1e-6 && std::abs(mean) < 1e30;
    const double unit = matters ? std::pow(10, std::floor(std::log10(std::abs(mean))) - 1) : 1;
    centres.push_back(matters ? static_cast<float>(std::round(mean / unit) * unit) : 0);
  }
  return std::ranges::count(centres, 0.0F) < std::ssize(centres) ? centres : std::vector<float>();
}

std::vector<uint8_t> ChannelStatistics::Shifts(const TensorView& weights, const std::vector<float>& centres) const {
  if (is_ambiguous_ || pixels_ == 0 || weights.type.shape[weights_axis_] != std::ssize(channels_)) return {};
  const std::vector<float> ranges = WeightRanges(weights, weights_axis_);
  const auto order = [](float range) { return std::log2(std::clamp(range, 1e-20F, 1e20F)); };
  std::vector<double> wanted(channels_.size());
  for (size_t c = 0; c < wanted.size(); ++c) {
    const float centre = centres.empty() ? 0 : centres[c];
    // This leaves the channel and its weights with like ranges.
    wanted[c] = (order(std::max(channels_[c].highest - centre, centre - channels_[c].lowest)) - order(ranges[c])) / 2;
  }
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
