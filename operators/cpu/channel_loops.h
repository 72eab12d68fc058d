// The two passes that all normalisations are made of, for float and double. Results do not depend on the thread count.
#pragma once

#include <cstdint>

#include "platform/threads/team.h"

namespace scull::core {

// A tensor's memory, as [outer, channels, inner].
struct ChannelBlock {
  int64_t outer;
  int64_t channels;
  int64_t inner;

  int64_t size() const { return outer * channels * inner; }
};

// A tensor less a centre for each channel. Null centres are zeros.
template <typename T>
struct Centered {
  const T* values;
  const T* centers = nullptr;
};

// For each channel, the sum of `a` and the sum of `a * b`.
template <typename T>
void SumChannels(Team& team, const ChannelBlock& block, Centered<T> a, Centered<T> b, double* sums, double* products);

// x * slope + offset + other * other_slope, with factors for each channel. Null slopes are ones, and null offsets
// zeros. Without `other` there is no last term.
template <typename T>
struct ChannelMap {
  Centered<T> x;
  const T* slopes;
  const T* offsets = nullptr;
  const T* other = nullptr;
  const T* other_slopes = nullptr;
};

// `out` may be either tensor of the map.
template <typename T>
void MapChannels(Team& team, const ChannelBlock& block, const ChannelMap<T>& map, T* out);

}  // namespace scull::core
