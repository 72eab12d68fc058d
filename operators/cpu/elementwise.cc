#include "operators/cpu/elementwise.h"

#include "operators/cpu/broadcast_loop.h"
#include "operators/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/elementwise.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

template <BinaryOp Op>
HWY_INLINE Vec Combine(Vec x, Vec y) {
  if constexpr (Op == BinaryOp::kAdd) return hn::Add(x, y);
  if constexpr (Op == BinaryOp::kSubtract) return hn::Sub(x, y);
  if constexpr (Op == BinaryOp::kMultiply) return hn::Mul(x, y);
  if constexpr (Op == BinaryOp::kDivide) return hn::Div(x, y);
  if constexpr (Op == BinaryOp::kMaximum) return hn::IfThenElse(hn::Or(hn::Gt(x, y), hn::IsNaN(x)), x, y);
  if constexpr (Op == BinaryOp::kMinimum) return hn::IfThenElse(hn::Or(hn::Lt(x, y), hn::IsNaN(x)), x, y);
  if constexpr (Op == BinaryOp::kPrelu) return hn::IfThenElse(hn::Gt(x, Splat(0)), x, hn::Mul(x, y));
}

template <typename At>
HWY_INLINE Vec Gather(const At& at, const float* row, int64_t stride, int64_t columns) {
  float lanes[kLanes] = {};
  for (int64_t i = 0; i < std::min<int64_t>(kLanes, columns - at.index); ++i) lanes[i] = row[(at.index + i) * stride];
  return hn::LoadU(Floats(), lanes);
}

template <BinaryOp Op>
void CombineRows(int64_t rows, int64_t columns, StridedRows x, StridedRows y, float* out) {
  if (x.column_stride == 1 && y.column_stride == 1 && columns % kLanes == 0) {
    for (const float *a = x.data, *b = y.data; rows > 0; --rows, out += columns, a += x.row_stride, b += y.row_stride) {
      for (WholeVector at{0}; at.index < columns; at.index += kLanes)
        at.Store(Combine<Op>(at.Load(a), at.Load(b)), out);
    }
    return;
  }
  for (int64_t r = 0; r < rows; ++r, out += columns, x.data += x.row_stride, y.data += y.row_stride) {
    if (x.column_stride == 1 && y.column_stride == 1) {
      ForEachVector(columns, [&](auto at) HWY_ATTR { at.Store(Combine<Op>(at.Load(x.data), at.Load(y.data)), out); });
    } else if (x.column_stride == 1 && y.column_stride == 0) {
      const Vec repeated = Splat(*y.data);
      ForEachVector(columns, [&](auto at) HWY_ATTR { at.Store(Combine<Op>(at.Load(x.data), repeated), out); });
    } else if (x.column_stride == 0 && y.column_stride == 1) {
      const Vec repeated = Splat(*x.data);
      ForEachVector(columns, [&](auto at) HWY_ATTR { at.Store(Combine<Op>(repeated, at.Load(y.data)), out); });
    } else if (x.column_stride == 0 && y.column_stride == 0) {
      const Vec repeated = Combine<Op>(Splat(*x.data), Splat(*y.data));
      ForEachVector(columns, [&](auto at) HWY_ATTR { at.Store(repeated, out); });
    } else {
      ForEachVector(columns, [&](auto at) HWY_ATTR {
        at.Store(
            Combine<Op>(Gather(at, x.data, x.column_stride, columns), Gather(at, y.data, y.column_stride, columns)),
            out);
      });
    }
  }
}

}  // namespace

void BinaryRows(BinaryOp op, int64_t rows, int64_t columns, StridedRows x, StridedRows y, float* out) {
  using enum BinaryOp;
  static constexpr std::array kInOrder = {CombineRows<kAdd>,    CombineRows<kSubtract>, CombineRows<kMultiply>,
                                          CombineRows<kDivide>, CombineRows<kMaximum>,  CombineRows<kMinimum>,
                                          CombineRows<kPrelu>};
  kInOrder[static_cast<int>(op)](rows, columns, x, y, out);
}

void ActivationElements(const Activation& activation, int64_t count, const float* in, float* out) {
  const VectorActivation vector_activation(&activation);
  constexpr int64_t kVectors = 4;  // For each choice of the activation's form.
  for (; count >= kVectors * kLanes; count -= kVectors * kLanes, in += kVectors * kLanes, out += kVectors * kLanes) {
    Vec x[kVectors];
    SCULL_UNROLL_FULLY
    for (int64_t i = 0; i < kVectors; ++i) x[i] = hn::LoadU(Floats(), in + i * kLanes);
    vector_activation.Apply<kVectors>(Floats(), x);
    SCULL_UNROLL_FULLY
    for (int64_t i = 0; i < kVectors; ++i) hn::StoreU(x[i], Floats(), out + i * kLanes);
  }
  ForEachVector(count, [&](auto at) HWY_ATTR {
    Vec x = at.Load(in);
    vector_activation.Apply<1>(Floats(), &x);
    at.Store(x, out);
  });
}

void AccumulateRows(int64_t rows, int64_t columns, const float* in, int64_t in_stride, float* out, int64_t out_stride) {
  for (int64_t r = 0; r < rows; ++r) {
    const float* from = in + r * in_stride;
    float* to = out + r * out_stride;
    ForEachVector(columns, [&](auto at) HWY_ATTR { at.Store(hn::Add(at.Load(to), at.Load(from)), to); });
  }
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(BinaryRows);
HWY_EXPORT(ActivationElements);
HWY_EXPORT(AccumulateRows);

void ApplyBinary(BinaryOp op, const Broadcast& loop, int64_t begin, int64_t end, const float* x, const float* y,
                 float* out) {
  const int last = loop.sizes.rank() - 1;
  ForEachBlock(loop, begin, end, [&](const BroadcastBlock& block) {
    const StridedRows x_rows{x + block.x, loop.x_strides[last - 1], loop.x_strides[last]};
    const StridedRows y_rows{y + block.y, loop.y_strides[last - 1], loop.y_strides[last]};
    HWY_DYNAMIC_DISPATCH(BinaryRows)(op, block.rows, block.columns, x_rows, y_rows, out + block.out);
  });
}

void ApplyBinary(Team& team, BinaryOp op, const Broadcast& loop, const float* x, const float* y, float* out) {
  ParallelForElements(team, loop.sizes.numel(), kStreamedElementNs,
                      [&](int64_t begin, int64_t end) { ApplyBinary(op, loop, begin, end, x, y, out); });
}

void ApplyActivation(const Activation& activation, int64_t count, const float* in, float* out) {
  HWY_DYNAMIC_DISPATCH(ActivationElements)(activation, count, in, out);
}

void AccumulateRows(int64_t rows, int64_t columns, const float* in, int64_t in_stride, float* out, int64_t out_stride) {
  HWY_DYNAMIC_DISPATCH(AccumulateRows)(rows, columns, in, in_stride, out, out_stride);
}

}  // namespace scull::core
#endif
