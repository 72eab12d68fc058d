#include "operators/cpu/pooling.h"

#include <limits>

#include "operators/cpu/parallel.h"
#include "operators/cpu/reduce.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/pooling.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

// A window's part of the image along one axis, and its share of the divisor.
struct Span {
  int64_t begin;
  int64_t end;
  int64_t counted;
};

HWY_INLINE Span SpanAt(const PoolGeometry& pool, const WindowAxis& axis, int64_t index) {
  if (pool.adaptive) {
    const int64_t begin = index * axis.in / axis.out;
    const int64_t end = CeilDiv((index + 1) * axis.in, axis.out);
    return {begin, end, end - begin};
  }
  const int64_t start = axis.Start(index);
  const int64_t begin = std::max<int64_t>(start, 0);
  const int64_t end = std::min(start + axis.kernel, axis.in);
  if (pool.divisor == PoolDivisor::kPixelsInImage) return {begin, end, end - begin};
  if (pool.divisor == PoolDivisor::kWholeWindow) return {begin, end, axis.kernel};
  // Paddle takes the padding after the image to be as wide as that before it.
  return {begin, end, std::min(axis.kernel, axis.in + axis.pad_before - start)};
}

template <bool IsMax>
void PoolLine(const PoolGeometry& pool, const float* image, const Span& rows, float* out) {
  const int64_t channels = pool.channels;
  for (int64_t out_x = 0; out_x < pool.x.out; ++out_x, out += channels) {
    const Span columns = SpanAt(pool, pool.x, out_x);
    const Vec scale = Splat(IsMax ? 1 : 1 / static_cast<float>(rows.counted * columns.counted));
    ForEachVector(channels, [&](auto at) HWY_ATTR {
      Vec result = Splat(IsMax ? std::numeric_limits<float>::lowest() : 0);
      for (int64_t y = rows.begin; y < rows.end; ++y) {
        for (int64_t x = columns.begin; x < columns.end; ++x) {
          const Vec pixel = at.Load(image + (y * pool.x.in + x) * channels);
          result = IsMax ? hn::Max(result, pixel) : hn::Add(result, pixel);
        }
      }
      at.Store(IsMax ? result : hn::Mul(result, scale), out);
    });
  }
}

}  // namespace

void PoolLines(const PoolGeometry& pool, const float* in, float* out, int64_t begin, int64_t end) {
  for (int64_t line = begin; line < end; ++line) {
    const float* image = in + line / pool.y.out * pool.y.in * pool.x.in * pool.channels;
    (pool.is_max ? PoolLine<true> : PoolLine<false>)(pool, image, SpanAt(pool, pool.y, line % pool.y.out),
                                                     out + line * pool.x.out * pool.channels);
  }
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(PoolLines);

void Pool(Team& team, const PoolGeometry& pool, const float* in, float* out) {
  const auto covers = [&](const WindowAxis& axis) {
    return axis.out == 1 && (pool.adaptive || (axis.kernel == axis.in && axis.pad_before == 0));
  };
  const int64_t pixels = pool.y.in * pool.x.in;
  if (!pool.is_max && covers(pool.y) && covers(pool.x)) {
    return SumMiddleAxis(team, pool.batch, pixels, pool.channels, 1 / static_cast<float>(pixels), in, out);
  }
  const int64_t line_reads = pool.adaptive ? pixels / pool.y.out : pool.x.out * pool.y.kernel * pool.x.kernel;
  team.ParallelFor(pool.batch * pool.y.out, static_cast<double>(line_reads * pool.channels) * kStreamedElementNs,
                   [&](int64_t begin, int64_t end) {
                     HWY_DYNAMIC_DISPATCH(PoolLines)
                     (pool, in, out, begin, end);
                   });
}

}  // namespace scull::core
#endif
