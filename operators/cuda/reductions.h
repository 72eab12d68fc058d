// Sums and maxima of terms that are worked out on the way. No value passes through an atomic, so results repeat.
#pragma once

#include "operators/broadcast.h"
#include "operators/cuda/strips.h"

namespace scull::core {

template <typename T = float>
struct Stored {
  const T* data;

  SCULL_HOST_DEVICE T operator()(int64_t index) const { return data[index]; }
};

template <typename T>
struct Store {
  T* out;

  SCULL_HOST_DEVICE void operator()(int64_t line, T value) const { out[line] = value; }
};

struct StoreScaled {
  float* out;
  float scale = 1;

  SCULL_HOST_DEVICE void operator()(int64_t line, float value) const { out[line] = value * scale; }
};

namespace detail {

// Few lines would leave the GPU idle, so each is then cut into parts. The last block to finish one folds the parts.
template <typename Op, typename Term, typename Finish>
struct FoldLines {
  using Value = typename Op::Value;

  Strips strips;
  Divider parts;
  Term term;
  Finish finish;
  Value* partial;  // [parts, lines]
  unsigned* counters;

  // Several loads are under way before the first is needed.
  template <typename Source>
  SCULL_HOST_DEVICE static Value FoldEvery(const Source& source, int64_t index, int64_t end, int64_t step) {
    constexpr int kAtOnce = 8;
    Value result = Op::Identity();
    SCULL_KEEP_LOOP
    for (; index < end; index += kAtOnce * step) {
      Value values[kAtOnce];
      SCULL_UNROLL
      for (int i = 0; i < kAtOnce; ++i) values[i] = index + i * step < end ? source(index + i * step) : Op::Identity();
      SCULL_UNROLL
      for (int i = 1; i < kAtOnce; ++i) values[0] = Op::Combine(values[0], values[i]);
      result = Op::Combine(result, values[0]);
    }
    return result;
  }

  SCULL_HOST_DEVICE void operator()(const ThreadBlock& block) const {
    const auto [tile, part] = parts.Split(block.index);
    const Strips::Seat seat = strips.SeatOf(tile, block.thread);
    const auto [outer, length, inner] = strips.shape();
    Value value = FoldEvery(term, seat.first + (part * strips.lanes() + seat.lane) * inner,
                            seat.has_line ? seat.first + length * inner : 0, parts.size() * strips.lanes() * inner);
    value = strips.AcrossLanes<Op>(block, value);
    const bool writes = seat.has_line && seat.lane == 0;
    if (parts.size() > 1) {
      const int64_t lines = outer * inner;
      if (writes) partial[part * lines + seat.line] = value;
      if (!block.IsLastToArrive(counters + tile, parts.size())) return;
      value = FoldEvery(Stored<Value>{partial}, seat.lane * lines + seat.line, seat.has_line ? parts.size() * lines : 0,
                        strips.lanes() * lines);
      value = strips.AcrossLanes<Op>(block, value);
    }
    if (writes) finish(seat.line, value);
  }
};

}  // namespace detail

// Calls finish(line, fold) for each line, with the fold of term(index) over its elements.
template <typename Op, typename Term, typename Finish>
void Fold(CudaDevice& gpu, const LineShape& shape, const Term& term, const Finish& finish) {
  if (shape.outer * shape.inner == 0) return;
  constexpr int64_t kMostPartsOfALane = 32;
  const Strips strips(shape);
  const int64_t room = std::min<int64_t>(gpu.resident_blocks(), CudaDevice::kCounters) / strips.blocks();
  const int64_t wanted = CeilDiv(shape.length, int64_t{strips.lanes()} * Strips::kRowsOfALane);
  const int64_t parts = std::max<int64_t>(std::min({wanted, room, kMostPartsOfALane * strips.lanes()}), 1);
  const DeviceScratch<typename Op::Value> partial(gpu, parts > 1 ? parts * shape.outer * shape.inner : 0);
  LaunchBlocks(gpu, strips.blocks() * parts, Strips::kSharedBytes,
               detail::FoldLines<Op, Term, Finish>{strips, parts, term, finish, partial.data(), gpu.counters()});
}

// The same over any axes. The term may read what `finish` writes only if nothing is summed.
template <typename Op, typename Term, typename Finish>
void Fold(CudaDevice& gpu, const Reduction& reduction, const Term& term, const Finish& finish) {
  using Value = typename Op::Value;
  const Reduction::Stage stage = reduction.NextStage();
  const LineShape shape{stage.outer, stage.summed, stage.inner};
  if (!stage.rest) return Fold<Op>(gpu, shape, term, finish);
  const DeviceScratch<Value> partial(gpu, stage.outer * stage.inner);
  Fold<Op>(gpu, shape, term, Store<Value>{partial.data()});
  Fold<Op>(gpu, Reduction{*stage.rest, reduction.first_is_summed}, Stored<Value>{partial.data()}, finish);
}

void ReduceSum(CudaDevice& gpu, const Reduction& reduction, float scale, const float* in, float* out);
void SumLines(CudaDevice& gpu, const LineShape& shape, float scale, const float* in, float* out);

}  // namespace scull::core
