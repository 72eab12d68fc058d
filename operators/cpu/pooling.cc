#include "operators/cpu/pooling.h"

#include <cmath>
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

// Paddle starts from this in float64 too.
constexpr float kLowest = std::numeric_limits<float>::lowest();

// How many of a line's first windows are maxima over whole squares of four pixels that touch no other.
int64_t SquaresIn(const PoolGeometry& pool, const PoolSpan& rows) {
  const bool fits = pool.is_max && pool.TilesItsInput() && pool.x.kernel == 2 && rows.end - rows.begin == 2;
  return fits ? std::min(pool.x.out, pool.x.in / 2) : 0;
}

// Calls body(at) for vectors that cover the channels. The last overlaps the one before, if there is one.
template <typename T, typename Body>
HWY_INLINE HWY_FLATTEN void CoverChannels(int64_t channels, const Body& body) {
  if constexpr (std::is_same_v<T, float>) {
    if (channels >= kLanes) {
      for (int64_t c = 0; c < channels; c += kLanes) body(WholeVector{std::min(c, channels - kLanes)});
      return;
    }
  }
  ForEachVectorOf<T>(channels, body);
}

// The instruction for a maximum keeps a NaN or drops it by the order of its operands, so NaNs are noted apart.
template <typename T>
class Maximum {
 public:
  HWY_INLINE Maximum() : largest_(SplatAs<T>(kLowest)), is_ordered_(hn::Eq(largest_, largest_)) {}

  HWY_INLINE void Add(VecFor<T> pixel) {
    largest_ = hn::Max(largest_, pixel);
    is_ordered_ = hn::And(is_ordered_, hn::Eq(pixel, pixel));
  }
  HWY_INLINE VecFor<T> Result() const {
    return hn::IfThenElse(is_ordered_, largest_, SplatAs(std::numeric_limits<T>::quiet_NaN()));
  }

 private:
  VecFor<T> largest_;
  hn::Mask<TagFor<T>> is_ordered_;
};

template <typename T>
void PoolSquares(int64_t squares, int64_t channels, const T* top, const T* bottom, T* out) {
  if (channels == 1) {
    const auto larger = [](T a, T b) { return a > b ? a : b; };
    for (; squares > 0; --squares, top += 2, bottom += 2) {
      const T largest = larger(larger(larger(larger(kLowest, top[0]), top[1]), bottom[0]), bottom[1]);
      const bool has_nan = std::isunordered(top[0], top[1]) || std::isunordered(bottom[0], bottom[1]);
      *out++ = has_nan ? std::numeric_limits<T>::quiet_NaN() : largest;
    }
  }
  for (; squares > 0; --squares, top += 2 * channels, bottom += 2 * channels, out += channels) {
    CoverChannels<T>(channels, [=](auto at) HWY_ATTR {
      Maximum<T> maximum;
      SCULL_UNROLL_FULLY
      for (const T* pixel : {top, top + channels, bottom, bottom + channels}) maximum.Add(at.Load(pixel));
      at.Store(maximum.Result(), out);
    });
  }
}

// The operands begin at the first square.
template <typename T>
void WriteSquaresGradient(int64_t squares, int64_t channels, int64_t line_size,
                          const PoolGradientOperands<T> operands) {
  const int64_t corners[] = {0, channels, line_size, line_size + channels};
  for (int64_t out = 0; out < squares * channels; out += channels) {
    CoverChannels<T>(channels, [&](auto at) HWY_ATTR {
      const VecFor<T> largest = at.Load(operands.out + out);
      VecFor<T> pending = at.Load(operands.out_gradient + out);
      SCULL_UNROLL_FULLY
      for (const int64_t corner : corners) {
        const auto is_largest = hn::Eq(at.Load(operands.in + 2 * out + corner), largest);
        at.Store(hn::IfThenElseZero(is_largest, pending), operands.in_gradient + 2 * out + corner);
        pending = hn::IfThenZeroElse(is_largest, pending);
      }
    });
  }
}

template <typename T, bool IsMax>
void PoolLine(const PoolGeometry& pool, const T* image, const PoolSpan& rows, T* out) {
  const int64_t channels = pool.channels;
  const int64_t line_size = pool.x.in * channels;
  const int64_t squares = SquaresIn(pool, rows);
  if (squares > 0)
    PoolSquares(squares, channels, image + rows.begin * line_size, image + (rows.begin + 1) * line_size, out);
  out += squares * channels;
  for (int64_t out_x = squares; out_x < pool.x.out; ++out_x, out += channels) {
    const PoolSpan columns = pool.SpanAt(pool.x, out_x);
    const VecFor<T> scale = SplatAs<T>(IsMax ? 1 : 1 / static_cast<T>(rows.counted * columns.counted));
    CoverChannels<T>(channels, [&](auto at) HWY_ATTR {
      Maximum<T> maximum;
      VecFor<T> sum = SplatAs<T>(0);
      for (int64_t y = rows.begin; y < rows.end; ++y) {
        for (int64_t x = columns.begin; x < columns.end; ++x) {
          const VecFor<T> pixel = at.Load(image + (y * pool.x.in + x) * channels);
          if constexpr (IsMax) {
            maximum.Add(pixel);
          } else {
            sum = hn::Add(sum, pixel);
          }
        }
      }
      at.Store(IsMax ? maximum.Result() : hn::Mul(sum, scale), out);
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
  const int64_t line_size = pool.x.in * channels;
  const int64_t squares = SquaresIn(pool, rows);
  if (squares > 0) {
    const int64_t in = (top + rows.begin) * line_size;
    const int64_t out = line * pool.x.out * channels;
    WriteSquaresGradient<T>(
        squares, channels, line_size,
        {operands.in + in, operands.out + out, operands.out_gradient + out, operands.in_gradient + in});
  }
  for (int64_t y = rows.begin; y < rows.end && pool.TilesItsInput(); ++y) {
    T* start = operands.in_gradient + (top + y) * line_size;
    std::fill(start + 2 * squares * channels, start + line_size, T{0});
  }
  for (int64_t out_x = squares; out_x < pool.x.out; ++out_x) {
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
void Pool(Team& team, const PoolGeometry& pool, int64_t first_line, int64_t lines, const T* in, T* out) {
  if (pool.channels == 0) return;
  if constexpr (std::is_same_v<T, float>) {
    const auto covers = [&](const WindowAxis& axis) {
      return axis.out == 1 && (pool.adaptive || (axis.kernel == axis.in && axis.pad_before == 0));
    };
    const int64_t pixels = pool.y.in * pool.x.in;
    if (!pool.is_max && covers(pool.y) && covers(pool.x)) {
      return SumMiddleAxis(team, lines, pixels, pool.channels, 1 / static_cast<float>(pixels),
                           in + first_line * pixels * pool.channels, out + first_line * pool.channels);
    }
  }
  team.ParallelFor(lines, LineNs(pool), [&](int64_t begin, int64_t end) {
    SCULL_DISPATCH_TYPED(T, PoolLines)(pool, in, out, first_line + begin, first_line + end);
  });
}

template <typename T>
void PoolGradientOfLines(const PoolGeometry& pool, int64_t begin, int64_t end,
                         const PoolGradientOperands<T>& operands) {
  const int64_t line_size = pool.x.in * pool.channels;
  // Where the windows tile the input, each clears its own lines.
  const int64_t tiled_lines = pool.TilesItsInput() ? std::min(pool.y.out * pool.y.kernel, pool.y.in) : 0;
  for (int64_t line = begin; line < end; ++line) {
    T* image = operands.in_gradient + line / pool.y.out * pool.y.in * line_size;
    if (line % pool.y.out == (tiled_lines > 0 ? pool.y.out - 1 : 0)) {
      std::fill(image + tiled_lines * line_size, image + pool.y.in * line_size, T{0});
    }
    SCULL_DISPATCH_TYPED(T, AddLineGradient)(pool, operands, line);
  }
}

// An image at a time, since the windows of neighbouring lines may overlap.
template <typename T>
void PoolGradient(Team& team, const PoolGeometry& pool, const PoolGradientOperands<T>& operands) {
  if (pool.channels == 0) return;
  team.ParallelFor(pool.batch, 2 * LineNs(pool) * static_cast<double>(pool.y.out), [&](int64_t begin, int64_t end) {
    PoolGradientOfLines(pool, begin * pool.y.out, end * pool.y.out, operands);
  });
}

template void PoolGradientOfLines(const PoolGeometry&, int64_t, int64_t, const PoolGradientOperands<float>&);
template void Pool(Team&, const PoolGeometry&, int64_t, int64_t, const float*, float*);
template void Pool(Team&, const PoolGeometry&, int64_t, int64_t, const double*, double*);
template void PoolGradient(Team&, const PoolGeometry&, const PoolGradientOperands<float>&);
template void PoolGradient(Team&, const PoolGeometry&, const PoolGradientOperands<double>&);

}  // namespace scull::core
#endif
