// Winograd's F(4x4, 3x3): 36 multiplications give 16 outputs, where the direct way takes 144. Tiles of the image and
// the filter are evaluated at six points along each axis, multiplied by 36 small matrix products, and interpolated.
//
// The points are 0, +-a, +-b and infinity. With 1/sqrt(2) and sqrt(2) in place of the usual 1 and 2, no coefficient
// is far from 1, which keeps rounding errors near those of the direct sum.
#include <algorithm>
#include <array>
#include <numbers>

#include "operators/cpu/convolution.h"
#include "operators/cpu/gemm_kernel.h"
#include "operators/cpu/parallel.h"
#include "platform/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/winograd_conv.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

constexpr float kB = std::numbers::sqrt2_v<float>;
constexpr float kA = kB / 2;
constexpr int kPoints = 36;
constexpr int64_t kBlockTiles = kLanes == 16 ? 24 : 12;  // Whole GEMM tiles, and few enough to stay in the cache.

HWY_INLINE void Evaluate(const Vec* d, Vec* out) {
  const Vec even_a = hn::NegMulAdd(Splat(2), d[2], d[4]), odd_a = hn::NegMulAdd(Splat(2), d[1], d[3]);
  const Vec even_b = hn::NegMulAdd(Splat(0.5), d[2], d[4]), odd_b = hn::NegMulAdd(Splat(0.5), d[1], d[3]);
  out[0] = hn::NegMulAdd(Splat(2.5), d[2], hn::Add(d[0], d[4]));
  out[1] = hn::MulAdd(Splat(kA), odd_a, even_a);
  out[2] = hn::NegMulAdd(Splat(kA), odd_a, even_a);
  out[3] = hn::MulAdd(Splat(kB), odd_b, even_b);
  out[4] = hn::NegMulAdd(Splat(kB), odd_b, even_b);
  out[5] = hn::NegMulAdd(Splat(2.5), d[3], hn::Add(d[1], d[5]));
}

HWY_INLINE void Interpolate(const Vec* m, Vec* out) {
  const Vec even_a = hn::Add(m[1], m[2]), odd_a = hn::Mul(Splat(kA), hn::Sub(m[1], m[2]));
  const Vec even_b = hn::Add(m[3], m[4]), odd_b = hn::Mul(Splat(kB), hn::Sub(m[3], m[4]));
  out[0] = hn::Add(m[0], hn::Add(even_a, even_b));
  out[1] = hn::Add(odd_a, odd_b);
  out[2] = hn::MulAdd(Splat(0.5), even_a, hn::Add(even_b, even_b));
  out[3] = hn::MulAdd(Splat(0.5), odd_a, hn::MulAdd(Splat(2), odd_b, m[5]));
}

struct Tile {
  int64_t image;
  int64_t y;  // Of its first output.
  int64_t x;
};

Tile TileAt(const ConvGeometry& conv, int64_t index) {
  const int64_t across = CeilDiv(conv.x.out, 4);
  const int64_t down = CeilDiv(conv.y.out, 4);
  return {index / across / down, index / across % down * 4, index % across * 4};
}

// Writes the tile's channels at each point, `stride` apart.
void TransformInput(const ConvGeometry& conv, const Tile& tile, const float* in, const float* zeros, float* out,
                    int64_t stride) {
  const float* pixels[kPoints];
  for (int i = 0; i < kPoints; ++i) {
    const int64_t y = conv.y.Start(tile.y) + i / 6;
    const int64_t x = conv.x.Start(tile.x) + i % 6;
    const bool inside = y >= 0 && y < conv.y.in && x >= 0 && x < conv.x.in;
    pixels[i] = inside ? in + ((tile.image * conv.y.in + y) * conv.x.in + x) * conv.in_channels : zeros;
  }
  ForEachVector(conv.in_channels, [&](auto at) HWY_ATTR {
    Vec rows[6][6];
    Vec line[6];
    for (int y = 0; y < 6; ++y) {
      SCULL_UNROLL_FULLY
      for (int x = 0; x < 6; ++x) line[x] = at.Load(pixels[y * 6 + x]);
      Evaluate(line, rows[y]);
    }
    for (int x = 0; x < 6; ++x) {
      Vec points[6];
      SCULL_UNROLL_FULLY
      for (int y = 0; y < 6; ++y) line[y] = rows[y][x];
      Evaluate(line, points);
      SCULL_UNROLL_FULLY
      for (int y = 0; y < 6; ++y) at.Store(points[y], out + (y * 6 + x) * stride);
    }
  });
}

void TransformOutput(const ConvGeometry& conv, const Tile& tile, const float* products, int64_t stride,
                     const float* bias, const ConvOperands& operands) {
  const VectorRamp ramp(operands.ramp);
  const int64_t channels = conv.out_channels;
  const int64_t height = std::min<int64_t>(4, conv.y.out - tile.y);
  const int64_t width = std::min<int64_t>(4, conv.x.out - tile.x);
  ForEachVector(channels, [&](auto at) HWY_ATTR {
    Vec columns[6][4];
    Vec line[6];
    for (int x = 0; x < 6; ++x) {
      SCULL_UNROLL_FULLY
      for (int y = 0; y < 6; ++y) line[y] = at.Load(products + (y * 6 + x) * stride);
      Interpolate(line, columns[x]);
    }
    for (int64_t y = 0; y < height; ++y) {
      Vec pixels[4];
      SCULL_UNROLL_FULLY
      for (int x = 0; x < 6; ++x) line[x] = columns[x][y];
      Interpolate(line, pixels);
      const int64_t start = ((tile.image * conv.y.out + tile.y + y) * conv.x.out + tile.x) * channels;
      SCULL_UNROLL_FULLY
      for (int x = 0; x < 4; ++x) {
        pixels[x] = hn::Add(pixels[x], at.Load(bias));
        if (operands.residual != nullptr && x < width)
          pixels[x] = hn::Add(pixels[x], at.Load(operands.residual + start + x * channels));
      }
      ramp.Apply<4>(Floats(), pixels);
      SCULL_UNROLL_FULLY
      for (int x = 0; x < 4; ++x) {
        if (x < width) at.Store(pixels[x], operands.out + start + x * channels);
      }
    }
  });
}

}  // namespace

// Does `count` tiles from `first` on: their transforms, the products at each point, and the interpolation.
void WinogradBlock(Team& team, const ConvGeometry& conv, const ConvOperands& operands, int64_t first, int64_t count) {
  constexpr int64_t kSkew = 16;        // Keeps the points off one cache set.
  constexpr double kTransformNs = 10;  // For each channel of a tile.
  const PanelLayout layout(conv.in_channels, conv.out_channels);
  const int64_t in_stride = count * conv.in_channels + kSkew;
  const int64_t out_stride = count * conv.out_channels + kSkew;
  const Scratch<float> zeros(conv.in_channels);
  const Scratch<float> inputs(kPoints * in_stride);
  const Scratch<float> products(kPoints * out_stride);
  std::fill_n(zeros.data(), conv.in_channels, 0.0F);
  team.ParallelFor(count, kTransformNs * static_cast<double>(conv.in_channels), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      TransformInput(conv, TileAt(conv, first + i), operands.in, zeros.data(), inputs.data() + i * conv.in_channels,
                     in_stride);
    }
  });
  team.ParallelFor(
      kPoints, static_cast<double>(count * layout.floats()) * kMultiplyAddNs, [&](int64_t begin, int64_t end) {
        for (int64_t point = begin; point < end; ++point) {
          const GemmBlock block{.rows = count,
                                .a = inputs.data() + point * in_stride,
                                .a_stride = conv.in_channels,
                                .out = products.data() + point * out_stride,
                                .out_stride = conv.out_channels};
          scull::core::MultiplyPanels(block, layout, operands.packed + point * layout.floats(), 0, layout.panels);
        }
      });
  team.ParallelFor(count, kTransformNs * static_cast<double>(conv.out_channels), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      TransformOutput(conv, TileAt(conv, first + i), products.data() + i * conv.out_channels, out_stride,
                      operands.packed + kPoints * layout.floats(), operands);
    }
  });
}

void WinogradTiles(const ConvGeometry& conv, const ConvOperands& operands, int64_t begin, int64_t end) {
  Team alone;
  for (; begin < end; begin += kBlockTiles)
    WinogradBlock(alone, conv, operands, begin, std::min(kBlockTiles, end - begin));
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(WinogradBlock);
HWY_EXPORT(WinogradTiles);

// A matrix for each pair of points, and then the biases.
void PackWinogradConv(const ConvGeometry& conv, const ConvWeights& weights, Memory& packed) {
  constexpr double kB = std::numbers::sqrt2;
  constexpr double kA = kB / 2;
  // For a point p: (1, p, p^2) over the product of its distances to the other finite points.
  constexpr std::array<std::array<double, 3>, 6> kAtPoint = {{{1, 0, 0},
                                                              {-1 / 1.5, -kA / 1.5, -0.5 / 1.5},
                                                              {-1 / 1.5, kA / 1.5, -0.5 / 1.5},
                                                              {1.0 / 6, kB / 6, 2.0 / 6},
                                                              {1.0 / 6, -kB / 6, 2.0 / 6},
                                                              {0, 0, 1}}};
  const PanelLayout layout(conv.in_channels, conv.out_channels);
  const int64_t windows = conv.in_channels * conv.out_channels;
  packed.Reserve((36 * layout.floats() + conv.out_channels) * sizeof(float));
  std::copy_n(weights.bias, conv.out_channels, packed.data<float>() + 36 * layout.floats());
  const Scratch<float> matrices(6 * windows);
  for (int y = 0; y < 6; ++y) {
    for (int64_t window = 0; window < windows; ++window) {
      const float* g = weights.filter + window * 9;
      const double scale = weights.scale[window / conv.in_channels];
      std::array<double, 3> row{};
      for (int k = 0; k < 3; ++k)
        row[k] = (kAtPoint[y][0] * g[k] + kAtPoint[y][1] * g[3 + k] + kAtPoint[y][2] * g[6 + k]) * scale;
      for (int x = 0; x < 6; ++x) {
        matrices.data()[x * windows + window] =
            static_cast<float>(kAtPoint[x][0] * row[0] + kAtPoint[x][1] * row[1] + kAtPoint[x][2] * row[2]);
      }
    }
    for (int x = 0; x < 6; ++x) {
      PackPanels({.data = matrices.data() + x * windows, .depth_stride = 1, .column_stride = conv.in_channels}, layout,
                 0, layout.panels, packed.data<float>() + (y * 6 + x) * layout.floats());
    }
  }
}

void WinogradConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands) {
  constexpr int64_t kGroup = 12;
  const int64_t tiles = conv.batch * CeilDiv(conv.y.out, 4) * CeilDiv(conv.x.out, 4);
  // Weights that overflow the cache are read once for a large block, on which the threads work together.
  if (constexpr int64_t kCachedWindows = 96 * 96; conv.in_channels * conv.out_channels > kCachedWindows) {
    const int64_t blocks = CeilDiv(tiles, 60);
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t first = tiles * block / blocks;
      HWY_DYNAMIC_DISPATCH(WinogradBlock)(team, conv, operands, first, tiles * (block + 1) / blocks - first);
    }
    return;
  }
  const double group_ns = static_cast<double>(kGroup * 36 * conv.in_channels * conv.out_channels) * kMultiplyAddNs;
  team.ParallelFor(CeilDiv(tiles, kGroup), group_ns, [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(WinogradTiles)(conv, operands, begin * kGroup, std::min(end * kGroup, tiles));
  });
}

}  // namespace scull::core
#endif
