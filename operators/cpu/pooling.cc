#include "operators/cpu/pooling.h"

#include <limits>

#include "operators/cpu/parallel.h"
#include "operators/cpu/reduce.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/pooling.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/typed_simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

template <typename T, bool IsMax>
void PoolLine(const PoolGeometry& pool, const T* image, const PoolSpan& rows, T* out) {
  const int64_t channels = pool.channels;
  for (int64_t out_x = 0; out_x < pool.x.out; ++out_x, out += channels) {
    const PoolSpan columns = pool.SpanAt(pool.x, out_x);
    const VecFor<T> scale = SplatAs<T>(IsMax ? 1 : 1 / static_cast<T>(rows.counted * columns.counted));
    ForEachVectorOf<T>(channels, [&](auto at) HWY_ATTR {
      // Paddle starts from float's lowest in float64 too.
      VecFor<T> result = SplatAs<T>(IsMax ? std::numeric_limits<float>::lowest() : 0);
      for (int64_t y = rows.begin; y < rows.end; ++y) {
        for (int64_t x = columns.begin; x < columns.end; ++x) {
          const VecFor<T> pixel = at.Load(image + (y * pool.x.in + x) * channels);
          result = IsMax ? hn::Max(result, pixel) : hn::Add(result, pixel);
        }
      }
      at.Store(IsMax ? result : hn::Mul(result, scale), out);
    });
  }
}

template <typename T>
void PoolLines(const PoolGeometry& pool, const T* in, T* out, int64_t begin, int64_t end) {
  for (int64_t line = begin; line < end; ++line) {
    const T* image = in + line / pool.y.out * pool.y.in * pool.x.in * pool.channels;
    (pool.is_max ? PoolLine<T, true> : PoolLine<T, false>)(pool, image, pool.SpanAt(pool.y, line % pool.y.out),
                                                           out + line * pool.x.out * pool.channels);
  }
}

template <typename T>
void AddLineGradient(const PoolGeometry& pool, const PoolGradientOperands<T>& operands, int64_t line) {
  const int64_t channels = pool.channels;
  const int64_t top = line / pool.y.out * pool.y.in;
  const PoolSpan rows = pool.SpanAt(pool.y, line % pool.y.out);
  for (int64_t out_x = 0; out_x < pool.x.out; ++out_x) {
    const PoolSpan columns = pool.SpanAt(pool.x, out_x);
    const int64_t out_pixel = (line * pool.x.out + out_x) * channels;
    const VecFor<T> scale = SplatAs<T>(pool.is_max ? 1 : 1 / static_cast<T>(rows.counted * columns.counted));
    ForEachVectorOf<T>(channels, [&](auto at) HWY_ATTR {
      VecFor<T> pending = hn::Mul(at.Load(operands.out_gradient + out_pixel), scale);
      for (int64_t y = rows.begin; y < rows.end; ++y) {
        for (int64_t x = columns.begin; x < columns.end; ++x) {
          const int64_t pixel = ((top + y) * pool.x.in + x) * channels;
          VecFor<T> share = pending;
          if (pool.is_max) {
            const auto is_largest = hn::Eq(at.Load(operands.in + pixel), at.Load(operands.out + out_pixel));
            share = hn::IfThenElseZero(is_largest, pending);
            pending = hn::IfThenZeroElse(is_largest, pending);
          }
          at.Store(hn::Add(at.Load(operands.in_gradient + pixel), share), operands.in_gradient + pixel);
        }
      }
    });
  }
}

}  // namespace

SCULL_FLOAT_INSTANCE(PoolLines);
SCULL_FLOAT_INSTANCE(AddLineGradient);

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(PoolLinesFloat);
HWY_EXPORT(AddLineGradientFloat);

namespace {

double LineNs(const PoolGeometry& pool) {
  const auto reads = [&](const WindowAxis& axis) {
    return static_cast<double>(pool.adaptive ? CeilDiv(axis.in, axis.out) : axis.kernel);
  };
  return reads(pool.y) * reads(pool.x) * static_cast<double>(pool.x.out * pool.channels) * kStreamedElementNs;
}

}  // namespace

template <typename T>
void Pool(Team& team, const PoolGeometry& pool, const T* in, T* out) {
  if (pool.channels == 0) return;
  if constexpr (std::is_same_v<T, float>) {
    const auto covers = [&](const WindowAxis& axis) {
      return axis.out == 1 && (pool.adaptive || (axis.kernel == axis.in && axis.pad_before == 0));
    };
    const int64_t pixels = pool.y.in * pool.x.in;
    if (!pool.is_max && covers(pool.y) && covers(pool.x)) {
      return SumMiddleAxis(team, pool.batch, pixels, pool.channels, 1 / static_cast<float>(pixels), in, out);
    }
  }
  team.ParallelFor(pool.batch * pool.y.out, LineNs(pool), [&](int64_t begin, int64_t end) {
    SCULL_DISPATCH_TYPED(T, PoolLines)(pool, in, out, begin, end);
  });
}

// An image at a time, since the windows of neighbouring lines may overlap.
template <typename T>
void PoolGradient(Team& team, const PoolGeometry& pool, const PoolGradientOperands<T>& operands) {
  if (pool.channels == 0) return;
  const int64_t image_size = pool.y.in * pool.x.in * pool.channels;
  team.ParallelFor(pool.batch, 2 * LineNs(pool) * static_cast<double>(pool.y.out), [&](int64_t begin, int64_t end) {
    for (int64_t line = begin * pool.y.out; line < end * pool.y.out; ++line) {
      if (line % pool.y.out == 0) std::fill_n(operands.in_gradient + line / pool.y.out * image_size, image_size, T{0});
      SCULL_DISPATCH_TYPED(T, AddLineGradient)(pool, operands, line);
    }
  });
}

template void Pool(Team&, const PoolGeometry&, const float*, float*);
template void Pool(Team&, const PoolGeometry&, const double*, double*);
template void PoolGradient(Team&, const PoolGeometry&, const PoolGradientOperands<float>&);
template void PoolGradient(Team&, const PoolGeometry&, const PoolGradientOperands<double>&);

}  // namespace scull::core
#endif
