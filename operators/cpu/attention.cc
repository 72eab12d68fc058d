// A few queries at a time go through both products, so their scores stay in the cache. The softmax's division is put
// off until after the second, which has fewer results.
#include "operators/cpu/attention.h"

#include "operators/activation/softmax.h"
#include "operators/cpu/gemm/gemm_kernel.h"
#include "operators/cpu/strided_copy.h"
#include "platform/arithmetic.h"
#include "platform/memory/scratch.h"
#include "platform/os/float_mode.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/attention.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

// Adds the mask, and returns the largest.
HWY_INLINE float MaskRow(int64_t keys, float* scores, const float* mask, int64_t mask_stride) {
  const Vec lowest = Splat(-std::numeric_limits<float>::infinity());
  Vec largest = lowest;
  if (mask == nullptr) {
    ForEachVector(keys, [&](auto at) HWY_ATTR { largest = hn::Max(largest, at.LoadOr(scores, lowest)); });
  } else {
    ForEachVector(keys, [&](auto at) HWY_ATTR {
      const Vec sum = hn::Add(at.LoadOr(scores, lowest), mask_stride == 0 ? Splat(*mask) : at.Load(mask));
      hn::Store(sum, Floats(), scores + at.index);
      largest = hn::Max(largest, sum);
    });
  }
  return hn::GetLane(hn::MaxOfLanes(Floats(), largest));
}

// Leaves the numerators of the softmax, and returns its denominator.
HWY_INLINE float RaiseRow(int64_t keys, float* scores, float largest) {
  Vec sums = Splat(0);
  ForEachVector(keys, [&](auto at) HWY_ATTR {
    const Vec below = AtLeast(hn::Sub(at.Load(scores), Splat(largest)), Splat(kSoftmaxFloor));
    const Vec power = at.ZeroRest(Exp2(hn::Mul(below, Splat(std::numbers::log2e_v<float>))));
    hn::Store(power, Floats(), scores + at.index);
    sums = hn::Add(sums, power);
  });
  return SumOfLanes(sums);
}

HWY_INLINE void Multiply(int64_t count, float* row, float factor) {
  ForEachVector(count, [&](auto at) HWY_ATTR { at.Store(hn::Mul(at.Load(row), Splat(factor)), row); });
}

// out = x times a matrix that is contiguous along one of its axes, and is not worth packing for one row.
void MultiplyVector(const float* x, int64_t depth, int64_t columns, StridedRows matrix, float* out) {
  if (matrix.column_stride != 1) {
    for (int64_t column = 0; column < columns; ++column, matrix.data += matrix.column_stride) {
      Vec sum = Splat(0);
      ForEachVector(depth, [&](auto at) HWY_ATTR { sum = hn::MulAdd(at.Load(x), at.Load(matrix.data), sum); });
      out[column] = SumOfLanes(sum);
    }
    return;
  }
  ForEachVector(columns, [&](auto at) HWY_ATTR {
    const auto add = [&](int64_t k, Vec sum) HWY_ATTR {
      return hn::MulAdd(Splat(x[k]), at.Load(matrix.data + k * matrix.row_stride), sum);
    };
    Vec even = Splat(0);
    Vec odd = depth % 2 == 0 ? even : add(depth - 1, even);
    for (int64_t k = 0; k + 1 < depth; k += 2) {
      even = add(k, even);
      odd = add(k + 1, odd);
    }
    at.Store(hn::Add(even, odd), out);
  });
}

// As in a step of a decoder.
void AttendOnce(const AttentionHead& head) {
  const auto [queries, keys, depth, width] = head.sizes;
  const Scratch<float> query(depth);
  const Scratch<float> scores(RoundUp(keys, kLanes));
  for (int64_t k = 0; k < depth; ++k) query.data()[k] = head.scale * head.queries.data[k * head.queries.column_stride];
  MultiplyVector(query.data(), depth, keys, head.keys, scores.data());
  const float sum =
      RaiseRow(keys, scores.data(), MaskRow(keys, scores.data(), head.mask.data, head.mask.column_stride));
  MultiplyVector(scores.data(), keys, width, head.values, head.out);
  Multiply(width, head.out, 1 / sum);
}

void AttendInBlocks(const AttentionHead& head) {
  constexpr int64_t kBlockRows = kGemmRowMultiple;
  const auto [queries, keys, depth, width] = head.sizes;
  const PanelLayout key_layout(depth, keys, /*may_be_narrow=*/false);
  const PanelLayout value_layout(keys, width, /*may_be_narrow=*/false);
  const Scratch<float> packed_keys(key_layout.floats());
  const Scratch<float> packed_values(value_layout.floats());
  PackPanels({head.keys.data, head.keys.row_stride, head.keys.column_stride, nullptr, head.scale}, key_layout, 0,
             key_layout.panels, packed_keys.data());
  PackPanels({head.values.data, head.values.row_stride, head.values.column_stride}, value_layout, 0,
             value_layout.panels, packed_values.data());
  // Rows that were a power of two apart would compete for the same places in the cache.
  const int64_t stride = RoundUp(keys, 32) + 16;
  const Scratch<float> scores(kBlockRows * stride);
  for (int64_t first = 0; first < queries; first += kBlockRows) {
    const int64_t rows = std::min(kBlockRows, queries - first);
    MultiplyPanels({.rows = rows,
                    .a = head.queries.data + first * head.queries.row_stride,
                    .a_stride = head.queries.row_stride,
                    .a_step = head.queries.column_stride,
                    .out = scores.data(),
                    .out_stride = stride},
                   key_layout, packed_keys.data(), 0, key_layout.panels);
    float each[kBlockRows];  // Each row's largest score, and then its sum.
    for (int64_t row = 0; row < rows; ++row) {
      const float* mask = head.mask.data != nullptr ? head.mask.data + (first + row) * head.mask.row_stride : nullptr;
      each[row] = MaskRow(keys, scores.data() + row * stride, mask, head.mask.column_stride);
    }
    for (int64_t row = 0; row < rows; ++row) each[row] = RaiseRow(keys, scores.data() + row * stride, each[row]);
    float* out = head.out + first * head.out_stride;
    MultiplyPanels({.rows = rows, .a = scores.data(), .a_stride = stride, .out = out, .out_stride = head.out_stride},
                   value_layout, packed_values.data(), 0, value_layout.panels);
    for (int64_t row = 0; row < rows; ++row) Multiply(width, out + row * head.out_stride, 1 / each[row]);
  }
}

}  // namespace

void AttendToContiguous(const AttentionHead& head) {
  head.sizes.queries == 1 ? AttendOnce(head) : AttendInBlocks(head);
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(AttendToContiguous);

namespace {

// A matrix that is contiguous along one of its axes: the given one, or else a copy.
class ContiguousMatrix {
 public:
  ContiguousMatrix(StridedRows given, int64_t rows, int64_t columns)
      : view(given), copy_(given.row_stride == 1 || given.column_stride == 1 ? 0 : rows * columns) {
    if (given.row_stride == 1 || given.column_stride == 1) return;
    Team alone;
    StridedCopy(alone, {rows, columns}, sizeof(float), given.data, {given.row_stride, given.column_stride},
                copy_.data(), {columns, 1});
    view = {copy_.data(), columns, 1};
  }

  StridedRows view;

 private:
  const Scratch<float> copy_;
};

}  // namespace

void Attend(const AttentionHead& head) {
  const AttentionSizes& sizes = head.sizes;
  if (sizes.keys == 0) {
    for (int64_t row = 0; row < sizes.queries; ++row) std::fill_n(head.out + row * head.out_stride, sizes.width, 0.0F);
    return;
  }
  const FlushScope flush;
  const ContiguousMatrix keys(head.keys, sizes.depth, sizes.keys);
  const ContiguousMatrix values(head.values, sizes.keys, sizes.width);
  AttentionHead contiguous = head;
  contiguous.keys = keys.view;
  contiguous.values = values.view;
  HWY_DYNAMIC_DISPATCH(AttendToContiguous)(contiguous);
}

}  // namespace scull::core
#endif
