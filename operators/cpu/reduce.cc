#include "operators/cpu/reduce.h"

#include "operators/cpu/parallel.h"
#include "platform/memory/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/reduce.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

// Four sums at once hide the latency of an addition.
template <typename At>
HWY_INLINE Vec SumRows(const At& at, const float* in, int64_t rows, int64_t stride) {
  Vec a = Splat(0), b = a, c = a, d = a;
  int64_t r = 0;
  for (; r + 4 <= rows; r += 4, in += 4 * stride) {
    a = hn::Add(a, at.Load(in));
    b = hn::Add(b, at.Load(in + stride));
    c = hn::Add(c, at.Load(in + 2 * stride));
    d = hn::Add(d, at.Load(in + 3 * stride));
  }
  for (; r < rows; ++r, in += stride) a = hn::Add(a, at.Load(in));
  return hn::Add(hn::Add(a, b), hn::Add(c, d));
}

}  // namespace

void SumEachRow(int64_t rows, int64_t summed, float scale, const float* in, float* out) {
  const int64_t vectors = summed / kLanes;
  for (int64_t row = 0; row < rows; ++row, in += summed) {
    const Vec rest = LoadFirst(in + vectors * kLanes, summed % kLanes);
    out[row] = SumOfLanes(vectors == 0 ? rest : hn::Add(SumRows(WholeVector{0}, in, vectors, kLanes), rest)) * scale;
  }
}

void SumBlock(int64_t summed, int64_t inner, float scale, const float* in, float* out) {
  if (inner == 1) return SumEachRow(1, summed, scale, in, out);
  // A few rows at a time, which keeps the passes over the columns within the first-level cache.
  constexpr int64_t kRows = 32;
  for (int64_t first = 0; first == 0 || first < summed; first += kRows) {
    const Vec factor = Splat(first + kRows >= summed ? scale : 1);
    ForEachVector(inner, [&](auto at) HWY_ATTR {
      const Vec sum = SumRows(at, in + first * inner, std::min(kRows, summed - first), inner);
      at.Store(hn::Mul(first == 0 ? sum : hn::Add(sum, at.Load(out)), factor), out);
    });
  }
}

void RaiseToRows(int64_t rows, int64_t width, const float* in, float* largest) {
  for (const float* row = in; row < in + rows * width; row += width) {
    ForEachVector(width, [&](auto at) HWY_ATTR {
      const Vec so_far = at.Load(largest);
      const Vec value = at.Load(row);
      at.Store(hn::IfThenElse(hn::Or(hn::Gt(so_far, value), hn::IsNaN(so_far)), so_far, value), largest);
    });
  }
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(SumEachRow);
HWY_EXPORT(SumBlock);
HWY_EXPORT(RaiseToRows);

void RaiseToRows(int64_t rows, int64_t width, const float* in, float* largest) {
  HWY_DYNAMIC_DISPATCH(RaiseToRows)(rows, width, in, largest);
}

void SumMiddleAxis(Team& team, int64_t outer, int64_t summed, int64_t inner, float scale, const float* in, float* out) {
  if (outer * inner == 0) return;
  // Long sums are taken in parts, which gives the threads something to share and keeps rounding errors small.
  constexpr int64_t kPartFloats = 16 << 10;
  const int64_t part_rows = std::max<int64_t>(kPartFloats / inner, 32);
  const int64_t parts = std::max<int64_t>(CeilDiv(summed, part_rows), 1);
  const Scratch<float> partial(parts > 1 ? outer * parts * inner : 0);
  const double part_ns = static_cast<double>(std::min(summed, part_rows) * inner) * kStreamedElementNs / 2;
  team.ParallelFor(outer * parts, part_ns, [&](int64_t begin, int64_t end) {
    if (inner == 1 && parts == 1)
      return HWY_DYNAMIC_DISPATCH(SumEachRow)(end - begin, summed, scale, in + begin * summed, out + begin);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first = i % parts * part_rows;
      HWY_DYNAMIC_DISPATCH(SumBlock)
      (std::min(part_rows, summed - first), inner, parts > 1 ? 1 : scale, in + (i / parts * summed + first) * inner,
       (parts > 1 ? partial.data() : out) + i * inner);
    }
  });
  if (parts > 1) SumMiddleAxis(team, outer, parts, inner, scale, partial.data(), out);
}

void ReduceSum(Team& team, const Reduction& reduction, float scale, const float* in, float* out) {
  const Reduction::Stage stage = reduction.NextStage();
  if (stage.summed == 1 && scale == 1) return ParallelCopy(team, out, in, stage.inner * sizeof(float));
  if (!stage.rest) return SumMiddleAxis(team, stage.outer, stage.summed, stage.inner, scale, in, out);
  const Scratch<float> partial(stage.outer * stage.inner);
  SumMiddleAxis(team, stage.outer, stage.summed, stage.inner, 1, in, partial.data());
  ReduceSum(team, {*stage.rest, reduction.first_is_summed}, scale, partial.data(), out);
}

}  // namespace scull::core
#endif
