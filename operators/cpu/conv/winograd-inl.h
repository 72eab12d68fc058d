// Winograd's F(4x4, 3x3): 36 multiplications give 16 outputs, where the direct way takes 144. Tiles of the image and
// the filter are evaluated at six points along each axis, multiplied point by point, and interpolated.
//
// The points are 0, +-a, +-b and infinity. With 1/sqrt(2) and sqrt(2) in place of the usual 1 and 2, no coefficient
// is far from 1, which keeps rounding errors near those of the direct sum.
#if defined(SCULL_OPERATORS_CPU_WINOGRAD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SCULL_OPERATORS_CPU_WINOGRAD_INL_H_
#undef SCULL_OPERATORS_CPU_WINOGRAD_INL_H_
#else
#define SCULL_OPERATORS_CPU_WINOGRAD_INL_H_
#endif

#include <algorithm>
#include <numbers>

#include "operators/cpu/conv/convolution.h"
#include "operators/cpu/conv/winograd_outliers.h"
#include "operators/cpu/simd-inl.h"
#include "platform/arithmetic.h"
#include "platform/memory/scratch.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE::winograd {

inline constexpr float kB = std::numbers::sqrt2_v<float>;
inline constexpr float kA = kB / 2;
inline constexpr int kPoints = 36;
inline constexpr int64_t kSkew = 16;  // Floats between the points' matrices, which keeps them off one cache set.

// Evaluates a filter's row. For a point p: (1, p, p^2) over the product of its distances to the other finite points.
inline constexpr float kFilterAtPoint[6][3] = {{1, 0, 0},
                                               {-1 / 1.5F, -kA / 1.5F, -0.5F / 1.5F},
                                               {-1 / 1.5F, kA / 1.5F, -0.5F / 1.5F},
                                               {1.0F / 6, kB / 6, 2.0F / 6},
                                               {1.0F / 6, -kB / 6, 2.0F / 6},
                                               {0, 0, 1}};

// Walks the tiles in the order of memory.
struct Tile : TileCorner {
  Tile(const ConvGeometry& conv, int64_t index)
      : TileCorner{.image = index / CeilDiv(conv.x.out, 4) / CeilDiv(conv.y.out, 4),
                   .y = index / CeilDiv(conv.x.out, 4) % CeilDiv(conv.y.out, 4) * 4,
                   .x = index % CeilDiv(conv.x.out, 4) * 4} {}

  void Advance(const ConvGeometry& conv) {
    if ((x += 4) < conv.x.out) return;
    x = 0;
    if ((y += 4) < conv.y.out) return;
    y = 0;
    ++image;
  }
};

// Applies `Transform`, which makes six vectors of `Side`, along both axes of a square that load(y, x) gives.
template <int Side, auto Transform, typename Load>
HWY_INLINE void ToPoints(const Load& load, float* out, int64_t stride) {
  Vec rows[Side][6];
  Vec line[Side];
  for (int y = 0; y < Side; ++y) {
    SCULL_UNROLL_FULLY
    for (int x = 0; x < Side; ++x) line[x] = load(y, x);
    Transform(line, rows[y]);
  }
  for (int x = 0; x < 6; ++x, out += stride) {
    Vec points[6];
    SCULL_UNROLL_FULLY
    for (int y = 0; y < Side; ++y) line[y] = rows[y][x];
    Transform(line, points);
    SCULL_UNROLL_FULLY
    for (int y = 0; y < 6; ++y) hn::Store(points[y], Floats(), out + stride * 6 * y);
  }
}

// Takes squares of pixels from a batch of images to the points. Pixels beyond an edge are zeros.
template <int Side, auto Transform>
class Squares {
 public:
  Squares(const float* images, int64_t height, int64_t width, int64_t channels)
      : images_(images), height_(height), width_(width), channels_(channels), zeros_(channels) {
    std::fill_n(zeros_.data(), channels, 0.0F);
  }

  // target(channel) is where a vector of channels goes at the first point.
  template <typename Target>
  HWY_INLINE HWY_FLATTEN void Take(int64_t image, int64_t top, int64_t left, const Target& target,
                                   int64_t stride) const {
    const int64_t channels = channels_;
    const int64_t line = width_ * channels;
    const int64_t corner = (image * height_ + top) * line + left * channels;
    if (top >= 0 && left >= 0 && top + Side <= height_ && left + Side <= width_) {
      const float* first = images_ + corner;
      return ForEachVector(channels, [&](auto at) HWY_ATTR {
        ToPoints<Side, Transform>([&](int y, int x) HWY_ATTR { return at.Load(first + y * line + x * channels); },
                                  target(at.index), stride);
      });
    }
    const float* pixels[Side][Side];
    std::fill_n(pixels[0], Side, zeros_.data());
    for (int y = 1; y < Side; ++y) std::copy_n(pixels[0], Side, pixels[y]);
    const int64_t end_x = std::min<int64_t>(width_ - left, Side);
    for (int64_t y = std::max<int64_t>(-top, 0); y < std::min<int64_t>(height_ - top, Side); ++y) {
      for (int64_t x = std::max<int64_t>(-left, 0); x < end_x; ++x)
        pixels[y][x] = images_ + (corner + y * line + x * channels);
    }
    ForEachVector(channels, [&](auto at) HWY_ATTR {
      ToPoints<Side, Transform>([&](int y, int x) HWY_ATTR { return at.Load(pixels[y][x]); }, target(at.index), stride);
    });
  }

 private:
  const float* const images_;
  const int64_t height_;
  const int64_t width_;
  const int64_t channels_;
  const Scratch<float> zeros_;
};

HWY_INLINE void Evaluate(const Vec* d, Vec* out) {
  const Vec even_a = hn::NegMulAdd(Splat(2), d[2], d[4]), odd_a = hn::NegMulAdd(Splat(2), d[1], d[3]);
  const Vec even_b = hn::NegMulAdd(Splat(0.5), d[2], d[4]), odd_b = hn::NegMulAdd(Splat(0.5), d[1], d[3]);
  const Vec first = hn::NegMulAdd(Splat(2.5), d[2], hn::Add(d[0], d[4]));
  out[5] = hn::NegMulAdd(Splat(2.5), d[3], hn::Add(d[1], d[5]));
  out[0] = first;
  out[1] = hn::MulAdd(Splat(kA), odd_a, even_a);
  out[2] = hn::NegMulAdd(Splat(kA), odd_a, even_a);
  out[3] = hn::MulAdd(Splat(kB), odd_b, even_b);
  out[4] = hn::NegMulAdd(Splat(kB), odd_b, even_b);
}

HWY_INLINE void Interpolate(const Vec* m, Vec* out) {
  const Vec even_a = hn::Add(m[1], m[2]), odd_a = hn::Mul(Splat(kA), hn::Sub(m[1], m[2]));
  const Vec even_b = hn::Add(m[3], m[4]), odd_b = hn::Mul(Splat(kB), hn::Sub(m[3], m[4]));
  const Vec first = hn::Add(m[0], hn::Add(even_a, even_b));
  out[3] = hn::MulAdd(Splat(0.5), odd_a, hn::MulAdd(Splat(2), odd_b, m[5]));
  out[0] = first;
  out[1] = hn::Add(odd_a, odd_b);
  out[2] = hn::MulAdd(Splat(0.5), even_a, hn::Add(even_b, even_b));
}

// For each point, `stride` apart, writes a matrix with a row of whole vectors for each of `count` tiles.
inline void EvaluateTiles(const ConvGeometry& conv, const float* in, int64_t first, int64_t count, float* out,
                          int64_t stride) {
  const Squares<6, Evaluate> squares(in, conv.y.in, conv.x.in, conv.in_channels);
  for (Tile tile(conv, first); count > 0; --count, tile.Advance(conv), out += RoundUp(conv.in_channels, kLanes)) {
    squares.Take(
        tile.image, conv.y.Start(tile.y), conv.x.Start(tile.x), [=](int64_t channel) { return out + channel; }, stride);
  }
}

// As integers, the bits of magnitudes are in order, with NaNs last.
using Bits = hn::RebindToSigned<Floats>;
HWY_INLINE hn::Vec<Bits> MagnitudeOf(Vec values) { return hn::BitCast(Bits(), hn::Abs(values)); }
HWY_INLINE bool IsLarge(hn::Vec<Bits> magnitudes) {
  return !hn::AllTrue(Bits(), hn::Lt(magnitudes, MagnitudeOf(Splat(kLeastOutlier))));
}

// Whether evaluated tiles hold a large value or a NaN. Each pixel shows at one of these five points, but for the four
// corners, which reach no output other than their own.
HWY_INLINE bool HasLargePoint(const float* points, int64_t stride, int64_t floats) {
  auto largest = hn::Zero(Bits());
  for (int64_t i = 0; i < floats; i += kLanes) {
    const auto at = [&](int y, int x)
                        HWY_ATTR { return MagnitudeOf(hn::Load(Floats(), points + (y * 6 + x) * stride + i)); };
    largest = hn::Max(largest, hn::Max(at(1, 1), hn::Max(hn::Max(at(0, 1), at(5, 1)), hn::Max(at(1, 0), at(1, 5)))));
  }
  return IsLarge(largest);
}

// The same for the pixels under a tile, since a point may be 26 times the largest of them.
HWY_INLINE bool HasLargePixel(const ConvGeometry& conv, const float* in, const Tile& tile) {
  const int64_t top = conv.y.Start(tile.y);
  const int64_t left = std::clamp<int64_t>(conv.x.Start(tile.x), 0, conv.x.in);
  const int64_t right = std::clamp<int64_t>(conv.x.Start(tile.x) + 6, 0, conv.x.in);
  auto largest = hn::Zero(Bits());
  for (int64_t y = std::max<int64_t>(top, 0); y < std::min(top + 6, conv.y.in); ++y) {
    const float* line = in + ((tile.image * conv.y.in + y) * conv.x.in + left) * conv.in_channels;
    ForEachVector((right - left) * conv.in_channels,
                  [&](auto at) HWY_ATTR { largest = hn::Max(largest, MagnitudeOf(at.Load(line))); });
  }
  return IsLarge(largest);
}

// Of the tiles that EvaluateTiles has written to `points`, calls visit(index) for those that need the direct sum.
template <typename Visit>
HWY_INLINE void ForEachTileWithOutlier(const ConvGeometry& conv, const float* in, int64_t first, int64_t count,
                                       const float* points, int64_t stride, const Visit& visit) {
  const int64_t width = RoundUp(conv.in_channels, kLanes);
  if (HWY_LIKELY(!HasLargePoint(points, stride, count * width))) return;
  for (int64_t i = 0; i < count; ++i) {
    if (!HasLargePoint(points + i * width, stride, width)) continue;
    if (const Tile tile(conv, first + i); HasLargePixel(conv, in, tile) && HasOutlier(conv, in, tile)) visit(first + i);
  }
}

}  // namespace scull::core::HWY_NAMESPACE::winograd
HWY_AFTER_NAMESPACE();

#endif
