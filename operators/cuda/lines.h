// For ops that pass over each line of a tensor several times, as softmax does. The line stays in registers meanwhile.
#pragma once

#include "operators/cpu/lines.h"
#include "operators/cuda/strips.h"

namespace scull::core {

// What one thread has of a line. What does not fit its registers is loaded again in each pass.
template <typename Load>
class HeldLine {
 public:
  using Value = std::invoke_result_t<Load, int64_t>;

  SCULL_HOST_DEVICE HeldLine(const ThreadBlock& block, const Strips& strips, const Load& load)
      : block_(block),
        strips_(strips),
        load_(load),
        seat_(strips.SeatOf(block.index, block.thread)),
        length_(seat_.has_line ? strips.shape().length : 0),
        held_rows_(static_cast<int>(std::min<int64_t>(length_, kHeld * kBlockThreads))) {
    SCULL_UNROLL
    for (int i = 0; i < kHeld; ++i) held_[i] = RowOf(i) < held_rows_ ? load_(IndexOf(RowOf(i))) : Value{};
  }

  SCULL_HOST_DEVICE bool exists() const { return seat_.has_line; }
  // Whether this is the thread that writes the line's own results.
  SCULL_HOST_DEVICE bool leads() const { return seat_.has_line && seat_.lane == 0; }
  SCULL_HOST_DEVICE int64_t number() const { return seat_.line; }
  SCULL_HOST_DEVICE int64_t IndexOf(int64_t row) const { return seat_.first + row * strips_.shape().inner; }

  // Calls visit(row, value) for this thread's rows.
  template <typename Visit>
  SCULL_HOST_DEVICE void ForEach(const Visit& visit) const {
    SCULL_UNROLL
    for (int i = 0; i < kHeld; ++i) {
      if (RowOf(i) < held_rows_) visit(RowOf(i), held_[i]);
    }
    constexpr int kAtOnce = 4;
    const int64_t step = strips_.lanes();
    SCULL_KEEP_LOOP
    for (int64_t row = RowOf(kHeld); row < length_; row += kAtOnce * step) {
      Value values[kAtOnce];
      SCULL_UNROLL
      for (int i = 0; i < kAtOnce; ++i) values[i] = row + i * step < length_ ? load_(IndexOf(row + i * step)) : Value{};
      SCULL_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        if (row + i * step < length_) visit(row + i * step, values[i]);
      }
    }
  }

  // Of term(row, value) over the whole line. All threads of the block call it together.
  template <typename Op, typename Term>
  SCULL_HOST_DEVICE typename Op::Value Fold(const Term& term) const {
    typename Op::Value result = Op::Identity();
    ForEach([&](int64_t row, Value value) { result = Op::Combine(result, term(row, value)); });
    return strips_.AcrossLanes<Op>(block_, result);
  }

 private:
  static constexpr int kHeld = Strips::kRowsOfALane;

  SCULL_HOST_DEVICE int RowOf(int held) const { return seat_.lane + held * strips_.lanes(); }

  const ThreadBlock& block_;
  const Strips& strips_;
  const Load& load_;
  const Strips::Seat seat_;
  const int64_t length_;
  const int held_rows_;
  Value held_[kHeld];
};

// Loads what the kernel never writes, such as a weight. The load may then be started before the stores ahead of it.
SCULL_HOST_DEVICE inline float ReadOnly(const float* address) {
#if defined(__CUDA_ARCH__)
  return __ldg(address);
#else
  return *address;
#endif
}

struct StoredPairs {
  const float* first;
  const float* second;

  SCULL_HOST_DEVICE FloatPair operator()(int64_t index) const { return {first[index], second[index]}; }
};

namespace detail {

template <typename Load, typename Body>
struct EachLine {
  Strips strips;
  Load load;
  Body body;

  SCULL_HOST_DEVICE void operator()(const ThreadBlock& block) const { body(HeldLine<Load>(block, strips, load)); }
};

}  // namespace detail

inline LineShape ShapeOf(const Lines& lines) {
  return {lines.count / std::max<int64_t>(lines.stride, 1), lines.length, lines.stride};
}

// Calls body(line) on each thread, with its part of a line of load(index).
template <typename Load, typename Body>
void LaunchLines(CudaDevice& gpu, const LineShape& shape, const Load& load, const Body& body) {
  if (shape.outer * shape.inner == 0) return;
  const Strips strips(shape);
  LaunchBlocks(gpu, strips.blocks(), Strips::kSharedBytes, detail::EachLine<Load, Body>{strips, load, body});
}

}  // namespace scull::core
