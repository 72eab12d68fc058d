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

#include "operators/cpu/convolution.h"
#include "operators/cpu/simd-inl.h"
#include "platform/arithmetic.h"
#include "platform/scratch.h"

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
struct Tile {
  Tile(const ConvGeometry& conv, int64_t index)
      : image(index / CeilDiv(conv.x.out, 4) / CeilDiv(conv.y.out, 4)),
        y(index / CeilDiv(conv.x.out, 4) % CeilDiv(conv.y.out, 4) * 4),
        x(index % CeilDiv(conv.x.out, 4) * 4) {}

  void Advance(const ConvGeometry& conv) {
    if ((x += 4) < conv.x.out) return;
    x = 0;
    if ((y += 4) < conv.y.out) return;
    y = 0;
    ++image;
  }

  int64_t image;
  int64_t y;  // Of its first output.
  int64_t x;
};

// A square of pixels of a batch of images, where it lies or, if it crosses an edge, in a copy with zeros.
template <int Side>
class Patch {
 public:
  Patch(const float* images, int64_t height, int64_t width, int64_t channels)
      : images_(images), height_(height), width_(width), channels_(channels), copy_(channels * Side * Side) {}

  void MoveTo(int64_t image, int64_t top, int64_t left) {
    const auto pixel = [&](int64_t y, int64_t x) { return images_ + ((image * height_ + y) * width_ + x) * channels_; };
    const bool inside = top >= 0 && left >= 0 && top + Side <= height_ && left + Side <= width_;
    first = inside ? pixel(top, left) : copy_.data();
    line_stride = (inside ? width_ : Side) * channels_;
    if (inside) return;
    std::fill_n(copy_.data(), Side * line_stride, 0.0F);
    const int64_t begin = std::max<int64_t>(left, 0);
    const int64_t count = (std::min(left + Side, width_) - begin) * channels_;
    for (int64_t y = std::max<int64_t>(top, 0); count > 0 && y < std::min(top + Side, height_); ++y) {
      std::copy_n(pixel(y, begin), count, copy_.data() + (y - top) * line_stride + (begin - left) * channels_);
    }
  }

  const float* first = nullptr;
  int64_t line_stride = 0;

 private:
  const float* const images_;
  const int64_t height_;
  const int64_t width_;
  const int64_t channels_;
  const Scratch<float> copy_;
};

// Applies `Transform`, which makes six vectors of `Side`, along both axes of one vector of a patch's channels.
template <int Side, auto Transform, typename At>
HWY_INLINE void ToPoints(At at, const float* from, int64_t line_stride, int64_t channels, float* out, int64_t stride) {
  Vec rows[Side][6];
  Vec line[Side];
  for (int y = 0; y < Side; ++y, from += line_stride) {
    SCULL_UNROLL_FULLY
    for (int x = 0; x < Side; ++x) line[x] = at.Load(from + x * channels);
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

// For each point, `stride` apart, writes a matrix with a row of whole vectors for each of `count` tiles.
inline void EvaluateTiles(const ConvGeometry& conv, const float* in, int64_t first, int64_t count, float* out,
                          int64_t stride) {
  const int64_t channels = conv.in_channels;
  Patch<6> patch(in, conv.y.in, conv.x.in, channels);
  for (Tile tile(conv, first); count > 0; --count, tile.Advance(conv), out += RoundUp(channels, kLanes)) {
    patch.MoveTo(tile.image, conv.y.Start(tile.y), conv.x.Start(tile.x));
    ForEachVector(channels, [&](auto at) HWY_ATTR {
      ToPoints<6, Evaluate>(at, patch.first, patch.line_stride, channels, out + at.index, stride);
    });
  }
}

}  // namespace scull::core::HWY_NAMESPACE::winograd
HWY_AFTER_NAMESPACE();

#endif
