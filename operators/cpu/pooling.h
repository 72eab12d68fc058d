// Pooling of float or double images whose memory is ordered N, H, W, C.
#pragma once

#include <algorithm>

#include "operators/window.h"
#include "platform/arithmetic.h"
#include "platform/threads/team.h"

namespace scull::core {

// What an average is divided by.
enum class PoolDivisor {
  kPixelsInImage,
  kPixelsInPaddedImage,
  kWholeWindow,
};

// A window's part of the image along one axis, and its share of the divisor.
struct PoolSpan {
  int64_t begin;
  int64_t end;
  int64_t counted;
};

struct PoolGeometry {
  int64_t batch;
  int64_t channels;
  WindowAxis y;
  WindowAxis x;
  bool is_max;
  bool adaptive;  // If so, the windows divide the image as evenly as they can.
  PoolDivisor divisor;

  // Whether the windows lie side by side from the corner on.
  bool TilesItsInput() const {
    return !adaptive && y.kernel == y.stride && x.kernel == x.stride && y.pad_before == 0 && x.pad_before == 0;
  }

  constexpr PoolSpan SpanAt(const WindowAxis& axis, int64_t index) const {
    if (adaptive) {
      const int64_t begin = index * axis.in / axis.out;
      const int64_t end = CeilDiv((index + 1) * axis.in, axis.out);
      return {begin, end, end - begin};
    }
    const int64_t start = axis.Start(index);
    const int64_t begin = std::max<int64_t>(start, 0);
    const int64_t end = std::min(start + axis.kernel, axis.in);
    if (divisor == PoolDivisor::kPixelsInImage) return {begin, end, end - begin};
    if (divisor == PoolDivisor::kWholeWindow) return {begin, end, axis.kernel};
    // Paddle takes the padding after the image to be as wide as that before it.
    return {begin, end, std::min(axis.kernel, axis.in + axis.pad_before - start)};
  }
};

// Makes some lines of the output, counted across the batch.
template <typename T>
void Pool(Team& team, const PoolGeometry& pool, int64_t first_line, int64_t lines, const T* in, T* out);

template <typename T>
struct PoolGradientOperands {
  const T* in;  // Only a maximum reads these two.
  const T* out;
  const T* out_gradient;
  T* in_gradient;
};

// A maximum passes its gradient to the first of equal values.
template <typename T>
void PoolGradient(Team& team, const PoolGeometry& pool, const PoolGradientOperands<T>& operands);
// That of the output lines [begin, end), which must be whole images unless the windows tile the input.
template <typename T>
void PoolGradientOfLines(const PoolGeometry& pool, int64_t begin, int64_t end, const PoolGradientOperands<T>& operands);

}  // namespace scull::core
