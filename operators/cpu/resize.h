// Resizing of images whose memory is ordered N, H, W, C, one axis after the other.
#pragma once

#include <cstddef>
#include <cstdint>

#include "framework/core/data_type.h"
#include "platform/threads/team.h"

namespace scull::core {

enum class ResizeMethod { kNearest, kLinear, kCubic };

// Output pixel i comes from ratio * i, or, if `by_centers`, from ratio * (i + 0.5) - 0.5.
struct ResizeAxis {
  int64_t in = 1;
  int64_t out = 1;
  float ratio = 0;  // In float, as Paddle has it: the rounding decides which pixel is the nearest.
};

// Counted across the batch.
struct LineRange {
  int64_t begin;
  int64_t end;
};

struct ResizeGeometry {
  int64_t batch;
  int64_t channels;
  ResizeAxis y;
  ResizeAxis x;
  ResizeMethod method;
  bool by_centers = false;
  bool rounds = false;  // Whether the nearest pixel is found by rounding, and not by the floor.

  constexpr int64_t taps() const {
    return method == ResizeMethod::kNearest ? 1 : method == ResizeMethod::kLinear ? 2 : 4;
  }
  LineRange AllLines() const { return {0, batch * y.out}; }
  // The input lines that some output lines are made from.
  LineRange SourcesOf(LineRange lines) const;
};

// Takes any type.
void ResizeNearest(Team& team, const ResizeGeometry& resize, LineRange lines, DataType dtype, const void* in,
                   void* out);

// These two take float and double.
template <typename T>
void Resize(Team& team, const ResizeGeometry& resize, LineRange lines, const T* in, T* out);
template <typename T>
void ResizeGradient(Team& team, const ResizeGeometry& resize, const T* out_gradient, T* in_gradient);

}  // namespace scull::core
