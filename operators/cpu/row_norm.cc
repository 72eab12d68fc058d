#include "operators/cpu/row_norm.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/row_norm.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {

// Each pass goes over all the rows, so that the processor can start one while another's sums are being added up.
void NormalizeEachRow(const RowNorm& shared_norm) {
  const RowNorm norm = shared_norm;  // A copy that no store can alias.
  const auto count = static_cast<float>(norm.columns);
  for (int64_t row = 0; row < norm.rows; ++row) {
    Vec sum = Splat(0);
    ForEachVector(norm.columns, [&](auto at) HWY_ATTR { sum = hn::Add(sum, at.Load(norm.x + row * norm.columns)); });
    norm.means[row] = SumOfLanes(sum) / count;
  }
  // A sum of squares would cancel where the mean is large, so they are taken around it.
  for (int64_t row = 0; row < norm.rows; ++row) {
    const Vec mean = Splat(norm.means[row]);
    Vec sum = Splat(0);
    Vec squares = sum;
    ForEachVector(norm.columns, [&](auto at) HWY_ATTR {
      const Vec off = hn::Sub(at.LoadOr(norm.x + row * norm.columns, mean), mean);
      sum = hn::Add(sum, off);
      squares = hn::MulAdd(off, off, squares);
    });
    norm.means[row] += SumOfLanes(sum) / count;  // What the first pass lost to rounding.
    norm.variances[row] = SumOfLanes(squares) / count;
  }
  for (int64_t row = 0; row < norm.rows; ++row) {
    const Vec mean = Splat(norm.means[row]);
    const Vec unit = Splat(1 / std::sqrt(norm.variances[row] + norm.epsilon));
    ForEachVector(norm.columns, [&](auto at) HWY_ATTR {
      const Vec normed = hn::Mul(hn::Sub(at.Load(norm.x + row * norm.columns), mean), unit);
      at.Store(hn::MulAdd(normed, norm.scales != nullptr ? at.Load(norm.scales) : Splat(1),
                          norm.biases != nullptr ? at.Load(norm.biases) : Splat(0)),
               norm.y + row * norm.columns);
    });
  }
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(NormalizeEachRow);

void NormalizeEachRow(const RowNorm& norm) { HWY_DYNAMIC_DISPATCH(NormalizeEachRow)(norm); }

}  // namespace scull::core
#endif
