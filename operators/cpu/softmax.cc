#include "operators/cpu/softmax.h"

#include <cmath>
#include <limits>

#include "operators/cpu/lines.h"
#include "operators/cpu/parallel.h"
#include "operators/cpu/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/softmax.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

constexpr float kLowest = -std::numeric_limits<float>::infinity();

HWY_INLINE Vec ShiftedExp(Vec x, Vec largest) { return NormalExp(AtLeast(hn::Sub(x, largest), Splat(kSoftmaxFloor))); }

}  // namespace

void SoftmaxOfRow(int64_t classes, const float* in, float* out, float* log_sum) {
  Vec largest = Splat(kLowest);
  ForEachVector(classes, [&](auto at) HWY_ATTR { largest = hn::Max(largest, at.LoadOr(in, Splat(kLowest))); });
  largest = hn::MaxOfLanes(Floats(), largest);
  Vec sums = Splat(0);
  ForEachVector(classes, [&](auto at) HWY_ATTR {
    const Vec power = ShiftedExp(at.Load(in), largest);
    at.Store(power, out);
    sums = hn::Add(sums, at.ZeroRest(power));
  });
  const float sum = SumOfLanes(sums);
  const Vec inverse = Splat(1 / sum);
  ForEachVector(classes, [=](auto at) HWY_ATTR { at.Store(hn::Mul(at.Load(out), inverse), out); });
  if (log_sum == nullptr) return;
  log_sum[0] = hn::GetLane(largest);
  log_sum[1] = std::log(sum);
}

// Each lane is a softmax of its own, whose classes are `stride` apart.
void SoftmaxOfColumns(int64_t classes, int64_t stride, int64_t columns, const float* in, float* out, float* log_sums) {
  ForEachVector(columns, [&](auto at) HWY_ATTR {
    Vec largest = Splat(kLowest);
    for (int64_t c = 0; c < classes; ++c) largest = hn::Max(largest, at.Load(in + c * stride));
    Vec sum = Splat(0);
    for (int64_t c = 0; c < classes; ++c) {
      const Vec power = ShiftedExp(at.Load(in + c * stride), largest);
      at.Store(power, out + c * stride);
      sum = hn::Add(sum, power);
    }
    const Vec inverse = hn::Div(Splat(1), sum);
    for (int64_t c = 0; c < classes; ++c) at.Store(hn::Mul(at.Load(out + c * stride), inverse), out + c * stride);
    if (log_sums == nullptr) return;
    float largests[kLanes];
    float sums[kLanes];
    hn::StoreU(largest, Floats(), largests);
    hn::StoreU(sum, Floats(), sums);
    for (int64_t i = 0; i < std::min<int64_t>(columns - at.index, kLanes); ++i) {
      log_sums[2 * (at.index + i)] = largests[i];
      log_sums[2 * (at.index + i) + 1] = std::log(sums[i]);
    }
  });
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(SoftmaxOfRow);
HWY_EXPORT(SoftmaxOfColumns);

void Softmax(Team& team, const SoftmaxShape& shape, const float* in, float* out, float* log_sums) {
  constexpr int64_t kBlockColumns = 256;
  // Rows too short to fill a vector are turned into columns.
  if (shape.inner == 1 && shape.classes < 8 && shape.outer >= 16 && log_sums == nullptr) {
    return team.ParallelFor(
        shape.outer, static_cast<double>(shape.classes) * kExponentialNs, [&](int64_t begin, int64_t end) {
          std::array<float, 8 * kBlockColumns> turned;
          for (; begin < end; begin += kBlockColumns) {
            const int64_t rows = std::min(kBlockColumns, end - begin);
            TransposeTile(rows, shape.classes, in + begin * shape.classes, shape.classes, turned.data(), rows);
            HWY_DYNAMIC_DISPATCH(SoftmaxOfColumns)(shape.classes, rows, rows, turned.data(), turned.data(), nullptr);
            TransposeTile(shape.classes, rows, turned.data(), rows, out + begin * shape.classes, shape.classes);
          }
        });
  }
  const int64_t blocks = CeilDiv(shape.inner, kBlockColumns);
  const double block_ns =
      20 + static_cast<double>(shape.classes * std::min(shape.inner, kBlockColumns)) * kExponentialNs;
  team.ParallelFor(shape.outer * blocks, block_ns, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t column = i % blocks * kBlockColumns;
      const int64_t start = i / blocks * shape.classes * shape.inner + column;
      float* logs = log_sums != nullptr ? log_sums + 2 * (i / blocks * shape.inner + column) : nullptr;
      if (shape.inner == 1) {
        HWY_DYNAMIC_DISPATCH(SoftmaxOfRow)(shape.classes, in + start, out + start, logs);
      } else {
        HWY_DYNAMIC_DISPATCH(SoftmaxOfColumns)
        (shape.classes, shape.inner, std::min(kBlockColumns, shape.inner - column), in + start, out + start, logs);
      }
    }
  });
}

void Softmax(Team& team, const SoftmaxShape& shape, const double* in, double* out, double* log_sums) {
  const Lines lines{shape.outer * shape.inner, shape.classes, shape.inner};
  ForEachLine(team, lines, 10 * kExponentialNs, [&](int64_t line) {
    const Line<const double> x = lines.Of(in, line);
    const Line<double> y = lines.Of(out, line);
    double largest = -std::numeric_limits<double>::infinity();
    for (int64_t i = 0; i < lines.length; ++i) largest = std::max(largest, x[i]);
    double sum = 0;
    for (int64_t i = 0; i < lines.length; ++i) sum += y[i] = std::exp(std::max<double>(x[i] - largest, kSoftmaxFloor));
    for (int64_t i = 0; i < lines.length; ++i) y[i] /= sum;
    if (log_sums == nullptr) return;
    log_sums[2 * line] = largest;
    log_sums[2 * line + 1] = std::log(sum);
  });
}

}  // namespace scull::core
#endif
