#include "operators/nn/normalize.h"

#include <algorithm>
#include <numeric>

#include "operators/window.h"
#include "platform/error.h"
#include "platform/memory/scratch.h"

namespace scull::core {

LayoutRule FollowInputsUnlessNhwc(const Attributes& attrs) {
  return ImageFormat(attrs, "data_layout").is_nhwc() ? LayoutRule::kPlain : LayoutRule::kFollowInputs;
}

ChannelBlock BlockOf(const TensorType& x, bool channels_are_last_axis) {
  const int rank = x.shape.rank();
  Require(rank >= 2, "X has {} dimensions; it must have 2 at least", rank);
  const int axis = channels_are_last_axis ? rank - 1 : 1;
  const ChannelBlock block{x.shape.Product(0, axis), x.shape[axis], x.shape.Product(axis + 1, rank)};
  return x.layout == Layout::kChannelsLast ? ChannelBlock{block.outer * block.inner, block.channels, 1} : block;
}

// In two passes, since a sum of squares would cancel where the mean is large.
template <typename T>
void Moments(Team& team, const ChannelBlock& block, int64_t groups, const T* x, T* means, T* variances) {
  if (groups == 0) return;
  const int64_t width = block.channels / groups;
  const auto count = static_cast<double>(block.outer * width * block.inner);
  const Scratch<double> sums(block.channels);
  const Scratch<double> squares(block.channels);
  const Scratch<T> centers(block.channels);
  const auto average = [&](const Scratch<double>& totals, int64_t group) {
    const double* first = totals.data() + group * width;
    return static_cast<T>(std::accumulate(first, first + width, 0.0) / count);
  };
  SumChannels<T>(team, block, {x}, {x}, sums.data(), squares.data());
  for (int64_t group = 0; group < groups; ++group) {
    means[group] = average(sums, group);
    std::fill_n(centers.data() + group * width, width, means[group]);
  }
  SumChannels<T>(team, block, {x, centers.data()}, {x, centers.data()}, sums.data(), squares.data());
  for (int64_t group = 0; group < groups; ++group) {
    means[group] += average(sums, group);  // What the first pass lost to rounding.
    variances[group] = average(squares, group);
  }
}

template <typename T>
void Normalize(Team& team, const ChannelBlock& block, int64_t groups, const Normalization<T>& norm, const T* x, T* y) {
  if (groups == 0) return;
  const int64_t width = block.channels / groups;
  const Scratch<T> centers(block.channels);
  const Scratch<T> slopes(block.channels);
  for (int64_t group = 0; group < groups; ++group) {
    const T unit = InverseDeviation(norm.variances[group], norm.epsilon);
    for (int64_t c = group * width; c < (group + 1) * width; ++c) {
      centers.data()[c] = norm.means[group];
      slopes.data()[c] = norm.scales != nullptr ? unit * norm.scales[c] : unit;
    }
  }
  MapChannels<T>(team, block, {{x, centers.data()}, slopes.data(), norm.biases}, y);
}

// With z the normalised input and g = scale * dy, dx = (g - mean(g) - z * mean(g * z)) / deviation.
template <typename T>
void NormalizeGradient(Team& team, const ChannelBlock& block, int64_t groups, const NormGradientInputs<T>& in,
                       const NormGradients<T>& out) {
  if (groups == 0) return;
  const Scratch<double> sums(block.channels);
  const Scratch<double> products(block.channels);
  SumChannels<T>(team, block, {in.y_gradient}, in.x, sums.data(), products.data());
  for (int64_t c = 0; c < block.channels; ++c) {
    products.data()[c] *= in.units[c];
    if (out.scales != nullptr) out.scales[c] = static_cast<T>(products.data()[c]);
    if (out.biases != nullptr) out.biases[c] = static_cast<T>(sums.data()[c]);
  }
  if (out.x == nullptr) return;

  const int64_t width = block.channels / groups;
  const auto count = static_cast<double>(block.outer * width * block.inner);
  const auto scale = [&](int64_t c) { return in.scales != nullptr ? in.scales[c] : 1; };
  const Scratch<T> x_slopes(block.channels);
  const Scratch<T> offsets(block.channels);
  const Scratch<T> slopes(block.channels);
  for (int64_t group = 0; group < groups; ++group) {
    double mean = 0;
    double correlation = 0;
    for (int64_t c = group * width; c < (group + 1) * width; ++c) {
      mean += scale(c) * sums.data()[c] / count;
      correlation += scale(c) * products.data()[c] / count;
    }
    const T inverse_deviation = in.inverse_deviations[group];
    for (int64_t c = group * width; c < (group + 1) * width; ++c) {
      x_slopes.data()[c] = static_cast<T>(-correlation * in.units[c] * inverse_deviation);
      offsets.data()[c] = static_cast<T>(-mean * inverse_deviation);
      slopes.data()[c] = scale(c) * inverse_deviation;
    }
  }
  const ChannelMap<T> fixed{{in.y_gradient}, slopes.data()};
  const ChannelMap<T> moving{in.x, x_slopes.data(), offsets.data(), in.y_gradient, slopes.data()};
  MapChannels(team, block, in.statistics_are_fixed ? fixed : moving, out.x);
}

template void Moments(Team&, const ChannelBlock&, int64_t, const float*, float*, float*);
template void Moments(Team&, const ChannelBlock&, int64_t, const double*, double*, double*);
template void Normalize(Team&, const ChannelBlock&, int64_t, const Normalization<float>&, const float*, float*);
template void Normalize(Team&, const ChannelBlock&, int64_t, const Normalization<double>&, const double*, double*);
template void NormalizeGradient(Team&, const ChannelBlock&, int64_t, const NormGradientInputs<float>&,
                                const NormGradients<float>&);
template void NormalizeGradient(Team&, const ChannelBlock&, int64_t, const NormGradientInputs<double>&,
                                const NormGradients<double>&);

}  // namespace scull::core
