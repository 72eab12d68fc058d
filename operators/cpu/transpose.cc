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

void TransposePart(int64_t rows, int64_t columns, const float* in, int64_t in_stride, float* out, int64_t out_stride) {
  int64_t done_rows = 0;
  int64_t done_columns = 0;
#if HWY_TARGET != HWY_SCALAR
  if (rows == 3 && out_stride == 3) {  // Colour planes to pixels.
    const Floats d;
    for (done_rows = 3; done_columns + kLanes <= columns; done_columns += kLanes) {
      const float* from = in + done_columns;
      hn::StoreInterleaved3(hn::LoadU(d, from), hn::LoadU(d, from + in_stride), hn::LoadU(d, from + 2 * in_stride), d,
                            out + 3 * done_columns);
    }
  } else {
    const hn::Full128<float> d;
    done_rows = rows - rows % 4;
    done_columns = columns - columns % 4;
    for (int64_t c = 0; c < done_columns; c += 4) {
      for (int64_t r = 0; r < done_rows; r += 4) {
        const float* from = in + r * in_stride + c;
        const auto r0 = hn::LoadU(d, from), r1 = hn::LoadU(d, from + in_stride);
        const auto r2 = hn::LoadU(d, from + 2 * in_stride), r3 = hn::LoadU(d, from + 3 * in_stride);
        const auto low02 = hn::InterleaveLower(d, r0, r2), high02 = hn::InterleaveUpper(d, r0, r2);
        const auto low13 = hn::InterleaveLower(d, r1, r3), high13 = hn::InterleaveUpper(d, r1, r3);
        float* to = out + c * out_stride + r;
        hn::StoreU(hn::InterleaveLower(d, low02, low13), d, to);
        hn::StoreU(hn::InterleaveUpper(d, low02, low13), d, to + out_stride);
        hn::StoreU(hn::InterleaveLower(d, high02, high13), d, to + 2 * out_stride);
        hn::StoreU(hn::InterleaveUpper(d, high02, high13), d, to + 3 * out_stride);
      }
    }
  }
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
