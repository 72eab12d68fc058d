// How the threads of a block share the lines along the middle axis of a tensor seen as [outer, length, inner].
#pragma once

#include <bit>

#include "operators/cuda/launch.h"
#include "operators/scalar_math.h"

namespace scull::core {

struct LineShape {
  int64_t outer;
  int64_t length;
  int64_t inner;
};

// The ways in which values are folded into one.
template <typename T>
struct Sum {
  using Value = T;
  SCULL_HOST_DEVICE static T Identity() { return {}; }
  SCULL_HOST_DEVICE static T Combine(T a, T b) { return a + b; }
};

template <typename T>
struct Maximum {
  using Value = T;
  SCULL_HOST_DEVICE static T Identity() {
    return std::is_floating_point_v<T> ? -std::numeric_limits<T>::infinity() : std::numeric_limits<T>::lowest();
  }
  SCULL_HOST_DEVICE static T Combine(T a, T b) { return Larger(a, b); }
};

struct FloatPair {
  float first;
  float second;

  SCULL_HOST_DEVICE FloatPair operator+(FloatPair other) const { return {first + other.first, second + other.second}; }
};

// A strip is up to a warp's width of neighbouring lines, so that neighbouring threads read neighbouring memory. Each
// line has several lanes, which take its rows in turn, and a block has as many strips as fit.
class Strips {
 public:
  // About how many rows a lane takes, unless the line is longer than a block can cover so.
  static constexpr int kRowsOfALane = 16;
  static constexpr size_t kSharedBytes = kBlockThreads * sizeof(uint64_t);

  // A thread's place.
  struct Seat {
    bool has_line;
    int lane;
    int64_t line;   // Counted over [outer, inner].
    int64_t first;  // The index of the line's first element.
  };

  explicit Strips(const LineShape& shape) : shape_(shape) {
    constexpr int kSectorShift = 3;  // Memory is read eight floats at a time.
    column_shift_ = std::min(ShiftFor(shape.inner), ShiftFor(kWarpThreads));
    const int fewest = std::min(ShiftFor(shape.length), kSectorShift - column_shift_);
    lane_shift_ = std::min(std::max(ShiftFor(CeilDiv(shape.length, kRowsOfALane)), fewest),
                           ShiftFor(kBlockThreads) - column_shift_);
    across_ = CeilDiv(shape.inner, 1 << column_shift_);
  }

  SCULL_HOST_DEVICE const LineShape& shape() const { return shape_; }
  SCULL_HOST_DEVICE int lanes() const { return 1 << lane_shift_; }
  int64_t blocks() const { return CeilDiv(shape_.outer * across_.size(), kBlockThreads >> strip_shift()); }

  SCULL_HOST_DEVICE Seat SeatOf(int64_t block, int thread) const {
    const auto [outer, strip] = across_.Split((block * kBlockThreads + thread) >> strip_shift());
    const int64_t column = (strip << column_shift_) + (thread & ((1 << column_shift_) - 1));
    return {outer < shape_.outer && column < shape_.inner, (thread >> column_shift_) & (lanes() - 1),
            outer * shape_.inner + column, outer * shape_.length * shape_.inner + column};
  }

  // Gives each lane of a line the fold of all its lanes' values, in an order that never changes.
  template <typename Op>
  SCULL_HOST_DEVICE typename Op::Value AcrossLanes(const ThreadBlock& block, typename Op::Value value) const {
    static_assert(sizeof(value) * kBlockThreads <= kSharedBytes);
    const int threads = 1 << strip_shift();
    for (int mask = 1 << column_shift_; mask < threads && mask < kWarpThreads; mask *= 2)
      value = Op::Combine(value, block.ShuffleXor(value, mask));
    if (threads <= kWarpThreads) return value;
    auto* shared = static_cast<typename Op::Value*>(block.shared);
    shared[block.thread] = value;
    block.Sync();
    const int first = (block.thread & -threads) + block.thread % kWarpThreads;
    value = shared[first];
    for (int warp = kWarpThreads; warp < threads; warp += kWarpThreads)
      value = Op::Combine(value, shared[first + warp]);
    block.Sync();
    return value;
  }

 private:
  // The logarithm of the least power of two that holds so many.
  static int ShiftFor(int64_t count) { return std::bit_width(static_cast<uint64_t>(std::max<int64_t>(count, 1) - 1)); }
  SCULL_HOST_DEVICE int strip_shift() const { return column_shift_ + lane_shift_; }

  LineShape shape_;
  int column_shift_;
  int lane_shift_;
  Divider across_;  // The strips of one outer index.
};

}  // namespace scull::core
