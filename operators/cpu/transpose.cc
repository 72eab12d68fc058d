#include "operators/cpu/transpose.h"

#include <cstring>

#include "operators/cpu/parallel.h"
#include "operators/cpu/strided_copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/transpose.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR
namespace {

// Four floats from each of as many rows as fill a vector, which are `stride` apart.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> LoadQuads(Tag d, const float* from, int64_t stride) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(d, from);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(d, LoadQuads(half, from + hn::Lanes(half) / 4 * stride, stride), LoadQuads(half, from, stride));
  }
}

// Turns all whole fours of columns, and as many rows as make whole vectors, from `row` on. Returns the first row left.
template <typename Tag>
int64_t TransposeQuads(Tag d, int64_t row, int64_t rows, int64_t columns, const float* in, int64_t in_stride,
                       float* out, int64_t out_stride) {
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  for (; row + lanes <= rows; row += lanes) {
    for (int64_t c = 0; c + 4 <= columns; c += 4) {
      const auto load = [&](int64_t r) HWY_ATTR { return LoadQuads(d, in + (row + r) * in_stride + c, 4 * in_stride); };
      const auto r0 = load(0), r1 = load(1), r2 = load(2), r3 = load(3);
      const auto low02 = hn::InterleaveLower(d, r0, r2), high02 = hn::InterleaveUpper(d, r0, r2);
      const auto low13 = hn::InterleaveLower(d, r1, r3), high13 = hn::InterleaveUpper(d, r1, r3);
      float* to = out + c * out_stride + row;
      hn::StoreU(hn::InterleaveLower(d, low02, low13), d, to);
      hn::StoreU(hn::InterleaveUpper(d, low02, low13), d, to + out_stride);
      hn::StoreU(hn::InterleaveLower(d, high02, high13), d, to + 2 * out_stride);
      hn::StoreU(hn::InterleaveUpper(d, high02, high13), d, to + 3 * out_stride);
    }
  }
  return row;
}

// Two or three rows, such as halves of the channels or planes of colour. The last vector overlaps the one before.
template <int Rows, typename Tag>
void Interleave(Tag d, int64_t columns, const float* in, int64_t in_stride, float* out) {
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  for (int64_t done = 0; done < columns; done += lanes) {
    const int64_t c = std::min(done, columns - lanes);
    const auto first = hn::LoadU(d, in + c), second = hn::LoadU(d, in + in_stride + c);
    if constexpr (Rows == 2) {
      hn::StoreInterleaved2(first, second, d, out + 2 * c);
    } else {
      hn::StoreInterleaved3(first, second, hn::LoadU(d, in + 2 * in_stride + c), d, out + 3 * c);
    }
  }
}

}  // namespace
#endif

void TransposePart(int64_t rows, int64_t columns, const float* in, int64_t in_stride, float* out, int64_t out_stride) {
  int64_t done_rows = 0;
  int64_t done_columns = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::CappedTag<float, 8> eight;
  if (rows == 2 && out_stride == 2 && columns >= 8) return Interleave<2>(eight, columns, in, in_stride, out);
  if (rows == 3 && out_stride == 3 && columns >= kLanes) return Interleave<3>(Floats(), columns, in, in_stride, out);
  done_columns = columns - columns % 4;
  done_rows = TransposeQuads(Floats(), 0, rows, columns, in, in_stride, out, out_stride);
  done_rows = TransposeQuads(hn::Full128<float>(), done_rows, rows, columns, in, in_stride, out, out_stride);
#endif
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t c = r < done_rows ? done_columns : 0; c < columns; ++c) {
      std::memcpy(out + c * out_stride + r, in + r * in_stride + c, sizeof(float));
    }
  }
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(TransposePart);

void TransposeTile(int64_t rows, int64_t columns, const float* in, int64_t in_stride, float* out, int64_t out_stride) {
  HWY_DYNAMIC_DISPATCH(TransposePart)(rows, columns, in, in_stride, out, out_stride);
}

void Transpose(Team& team, int64_t batch, int64_t rows, int64_t columns, const float* in, float* out) {
  if (rows <= 1 || columns <= 1) return ParallelCopy(team, out, in, batch * rows * columns * sizeof(float));
  StridedCopy(team, {batch, rows, columns}, sizeof(float), in, {rows * columns, columns, 1}, out,
              {rows * columns, 1, rows});
}

}  // namespace scull::core
#endif
