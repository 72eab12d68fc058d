// Winograd's algorithm for the convolutions that gain from it only on large enough images: wide, one-dimensional and
// dilated windows, and 3x3 ones with many channels. winograd_tiling.h says how it covers them. The filter stays packed
// for the direct sum too, which serves small images and the tiles that hold an outlier.
#include <algorithm>

#include "operators/cpu/conv/winograd_tiling.h"
#include "operators/cpu/parallel.h"
#include "platform/os/float_mode.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/conv/expanded_conv.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/conv/winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

using winograd::kSkew;

constexpr int kSide = WinogradAxis::kMostPoints;
constexpr int kMostTaps = 5;

// F(4, 5) has the points 0, +-1, +-2, +-1/2 and infinity.
constexpr float kFilterAtEightPoints[kSide][kMostTaps] = {{1, 0, 0, 0, 0},
                                                          {-2.0F / 9, -2.0F / 9, -2.0F / 9, -2.0F / 9, -2.0F / 9},
                                                          {-2.0F / 9, 2.0F / 9, -2.0F / 9, 2.0F / 9, -2.0F / 9},
                                                          {1.0F / 90, 2.0F / 90, 4.0F / 90, 8.0F / 90, 16.0F / 90},
                                                          {1.0F / 90, -2.0F / 90, 4.0F / 90, -8.0F / 90, 16.0F / 90},
                                                          {32.0F / 45, 16.0F / 45, 8.0F / 45, 4.0F / 45, 2.0F / 45},
                                                          {32.0F / 45, -16.0F / 45, 8.0F / 45, -4.0F / 45, 2.0F / 45},
                                                          {0, 0, 0, 0, 1}};

float FilterFactor(int points, int point, int tap) {
  return points == 1 ? 1 : points == 6 ? winograd::kFilterAtPoint[point][tap] : kFilterAtEightPoints[point][tap];
}

template <int Points>
HWY_INLINE void EvaluateLine(const Vec* d, Vec* out) {
  if constexpr (Points == 1) {
    out[0] = d[0];
  } else if constexpr (Points == 6) {
    winograd::Evaluate(d, out);
  } else {
    const auto both_signs = [&](int point, Vec even, Vec odd) HWY_ATTR {
      out[point] = hn::Add(even, odd);
      out[point + 1] = hn::Sub(even, odd);
    };
    out[0] = hn::MulAdd(Splat(5.25), hn::Sub(d[4], d[2]), hn::Sub(d[0], d[6]));
    out[7] = hn::MulAdd(Splat(5.25), hn::Sub(d[3], d[5]), hn::Sub(d[7], d[1]));
    both_signs(1, hn::MulAdd(Splat(-4.25), d[4], hn::Add(d[2], d[6])),
               hn::MulAdd(Splat(-4.25), d[3], hn::Add(d[1], d[5])));
    const Vec middle = hn::Mul(Splat(-2.5), d[3]);
    both_signs(3, hn::MulAdd(Splat(0.25), d[2], hn::MulAdd(Splat(-1.25), d[4], d[6])),
               hn::MulAdd(Splat(0.5), d[1], hn::MulAdd(Splat(2), d[5], middle)));
    both_signs(5, hn::MulAdd(Splat(4), d[2], hn::MulAdd(Splat(-5), d[4], d[6])),
               hn::MulAdd(Splat(2), d[1], hn::MulAdd(Splat(0.5), d[5], middle)));
  }
}

template <int Points>
HWY_INLINE void InterpolateLine(const Vec* m, Vec* out) {
  if constexpr (Points == 1) {
    out[0] = m[0];
  } else if constexpr (Points == 6) {
    winograd::Interpolate(m, out);
  } else {
    const Vec even_1 = hn::Add(m[1], m[2]), even_2 = hn::Add(m[3], m[4]), even_half = hn::Add(m[5], m[6]);
    const Vec odd_1 = hn::Sub(m[1], m[2]), odd_2 = hn::Sub(m[3], m[4]), odd_half = hn::Sub(m[5], m[6]);
    out[0] = hn::Add(hn::Add(m[0], even_1), hn::Add(even_2, even_half));
    out[1] = hn::MulAdd(Splat(2), odd_2, hn::MulAdd(Splat(0.5), odd_half, odd_1));
    out[2] = hn::MulAdd(Splat(4), even_2, hn::MulAdd(Splat(0.25), even_half, even_1));
    out[3] = hn::MulAdd(Splat(8), odd_2, hn::MulAdd(Splat(0.125), odd_half, hn::Add(odd_1, m[7])));
  }
}

// Each axis is compiled for its own number of points, and not for every pair of them.
template <typename Body>
HWY_INLINE void WithPoints(int points, const Body& body) {
  if (points == kSide) return body.template operator()<kSide>();
  if (points == 6) return body.template operator()<6>();
  body.template operator()<1>();
}

struct Layer {
  const ConvGeometry& conv;
  const WinogradTiling tiling;
  const ConvOperands& operands;
  const float* zeros;  // A pixel of them.

  const float* Pixel(int64_t image, int64_t y, int64_t x) const {
    const bool is_inside = y >= 0 && y < conv.y.in && x >= 0 && x < conv.x.in;
    return is_inside ? operands.in + ((image * conv.y.in + y) * conv.x.in + x) * conv.in_channels : zeros;
  }
};

// Writes a row of each point's matrix, and returns whether a pixel is large enough to be an outlier.
bool EvaluateTile(const Layer& layer, int64_t input_tile, float* out, int64_t stride) {
  const WinogradAxis& ys = layer.tiling.y;
  const WinogradAxis& xs = layer.tiling.x;
  const int64_t line = input_tile / xs.input_tiles();
  const int64_t image = line / ys.input_tiles();
  const int64_t top = ys.FirstInput(line % ys.input_tiles());
  const int64_t left = xs.FirstInput(input_tile % xs.input_tiles());
  const int height = ys.points;
  const int width = xs.points;
  const float* pixels[kSide][kSide];
  const bool is_within_lines = left >= 0 && left + (width - 1) * xs.step < layer.conv.x.in;
  for (int y = 0; y < height; ++y) {
    const float* first = layer.Pixel(image, top + y * ys.step, left);
    const int64_t step = first != layer.zeros ? xs.step * layer.conv.in_channels : 0;
    for (int x = 0; x < width; ++x)
      pixels[y][x] = is_within_lines ? first + x * step : layer.Pixel(image, top + y * ys.step, left + x * xs.step);
  }
  auto largest = hn::Zero(winograd::Bits());
  ForEachVector(layer.conv.in_channels, [&](auto at) HWY_ATTR {
    Vec rows[kSide][kSide];
    WithPoints(width, [&]<int Points>() HWY_ATTR {
      for (int y = 0; y < height; ++y) {
        Vec row[Points];
        SCULL_UNROLL_FULLY
        for (int x = 0; x < Points; ++x) {
          row[x] = at.Load(pixels[y][x]);
          largest = hn::Max(largest, winograd::MagnitudeOf(row[x]));
        }
        EvaluateLine<Points>(row, rows[y]);
      }
    });
    WithPoints(height, [&]<int Points>() HWY_ATTR {
      for (int x = 0; x < width; ++x) {
        Vec column[Points];
        Vec values[Points];
        SCULL_UNROLL_FULLY
        for (int y = 0; y < Points; ++y) column[y] = rows[y][x];
        EvaluateLine<Points>(column, values);
        SCULL_UNROLL_FULLY
        for (int y = 0; y < Points; ++y) hn::Store(values[y], Floats(), out + at.index + (y * width + x) * stride);
      }
    });
  });
  return winograd::IsLarge(largest);
}

// The outputs of a tile that lie within the image.
struct Outputs {
  Outputs(const Layer& layer, const WinogradTiling::Tile& tile)
      : top(layer.tiling.y.FirstOutput(tile.y)),
        left(layer.tiling.x.FirstOutput(tile.x)),
        height(Within(layer.tiling.y, layer.conv.y.out - top)),
        width(Within(layer.tiling.x, layer.conv.x.out - left)),
        x_stride(layer.tiling.x.step * layer.conv.out_channels),
        y_stride(layer.tiling.y.step * layer.conv.x.out * layer.conv.out_channels),
        first(((tile.image * layer.conv.y.out + top) * layer.conv.x.out + left) * layer.conv.out_channels) {}

  static int64_t Within(const WinogradAxis& axis, int64_t room) {
    return std::min<int64_t>(axis.outputs, CeilDiv(std::max<int64_t>(room, 0), axis.step));
  }

  int64_t top;
  int64_t left;
  int64_t height;
  int64_t width;
  int64_t x_stride;
  int64_t y_stride;
  int64_t first;
};

void InterpolateTile(const Layer& layer, const Outputs tile, const float* products, int64_t stride,
                     const VectorActivation& activation) {
  const int point_columns = layer.tiling.x.points;
  const int point_rows = layer.tiling.y.points;
  const float* const bias = layer.operands.expanded + layer.tiling.points() * layer.tiling.layout.floats();
  const float* const residual = layer.operands.epilogue.residual;
  float* const out = layer.operands.out;
  ForEachVector(layer.conv.out_channels, [&](auto at) HWY_ATTR {
    Vec columns[kSide][4];
    WithPoints(point_rows, [&]<int Points>() HWY_ATTR {
      for (int x = 0; x < point_columns; ++x) {
        Vec column[Points];
        SCULL_UNROLL_FULLY
        for (int y = 0; y < Points; ++y)
          column[y] = hn::Load(Floats(), products + at.index + (y * point_columns + x) * stride);
        InterpolateLine<Points>(column, columns[x]);
      }
    });
    const Vec biases = at.Load(bias);
    WithPoints(point_columns, [&]<int Points>() HWY_ATTR {
      constexpr int kWidth = Points == 1 ? 1 : 4;
      for (int64_t y = 0, start = tile.first; y < tile.height; ++y, start += tile.y_stride) {
        Vec row[Points];
        Vec pixels[kWidth];
        SCULL_UNROLL_FULLY
        for (int x = 0; x < Points; ++x) row[x] = columns[x][y];
        InterpolateLine<Points>(row, pixels);
        SCULL_UNROLL_FULLY
        for (int x = 0; x < kWidth; ++x) {
          pixels[x] = hn::Add(pixels[x], biases);
          if (residual != nullptr && x < tile.width)
            pixels[x] = hn::Add(pixels[x], at.Load(residual + start + x * tile.x_stride));
        }
        activation.Apply<kWidth>(Floats(), pixels);
        SCULL_UNROLL_FULLY
        for (int x = 0; x < kWidth; ++x) {
          if (x < tile.width) at.Store(pixels[x], out + start + x * tile.x_stride);
        }
      }
    });
  });
}

bool HasOutlier(const Layer& layer, int64_t image, const Outputs& tile) {
  constexpr float kMostContrast = 64;  // Eight points round about four times as much as six.
  const ConvGeometry& conv = layer.conv;
  const auto reach = [](const WinogradAxis& axis) { return axis.points + (axis.parts - 1) * axis.outputs; };
  const auto may_miss = [](const WindowAxis& axis) {
    return std::max(axis.pad_before, axis.pad_after) >= axis.extent() || axis.in < axis.dilation;
  };
  const int64_t width = reach(layer.tiling.x);
  const auto pixel_at = [&](int64_t index) {
    const float* pixel = layer.Pixel(image, conv.y.Start(tile.top) + index / width * layer.tiling.y.step,
                                     conv.x.Start(tile.left) + index % width * layer.tiling.x.step);
    return pixel != layer.zeros ? pixel : nullptr;
  };
  return HasOutlierAmong(reach(layer.tiling.y) * width, pixel_at, conv.in_channels, kMostContrast,
                         may_miss(conv.y) || may_miss(conv.x));
}

void ConvolveDirectly(const Layer& layer, int64_t image, const Outputs& tile) {
  const ConvGeometry& conv = layer.conv;
  const PanelLayout layout(conv.window() * conv.in_channels, conv.out_channels);
  const Scratch<const float*> rows(conv.window() * tile.width);
  const float* residual = layer.operands.epilogue.residual;
  for (int64_t y = 0; y < tile.height && tile.width > 0; ++y) {
    for (int64_t tap = 0; tap < conv.window(); ++tap) {
      for (int64_t x = 0; x < tile.width; ++x) {
        rows.data()[tap * tile.width + x] =
            layer.Pixel(image, conv.y.Tap(tile.top + y * layer.tiling.y.step, tap / conv.x.kernel),
                        conv.x.Tap(tile.left + x * layer.tiling.x.step, tap % conv.x.kernel));
      }
    }
    const int64_t start = tile.first + y * tile.y_stride;
    MultiplyPanels({.rows = tile.width,
                    .tap_rows = rows.data(),
                    .a_stride = tile.width,
                    .taps = conv.window(),
                    .out = layer.operands.out + start,
                    .out_stride = tile.x_stride,
                    .residual = residual != nullptr ? residual + start : nullptr,
                    .activation = layer.operands.epilogue.ActivationIfAny()},
                   layout, layer.operands.packed, 0, layout.panels);
  }
}

// The input tiles that some output tiles read, each once. They are the rows of the points' matrices.
class InputTiles {
 public:
  InputTiles(const WinogradTiling& tiling, int64_t first, int64_t count)
      : rows_(tiling.parts() * count), tiles_(tiling.parts() * count) {
    const int64_t uses = tiling.parts() * count;
    for (int64_t i = 0; i < count; ++i) {
      const WinogradTiling::Tile tile = tiling.OutputTile(first + i);
      const int64_t line = tile.image * tiling.y.input_tiles() + tiling.y.InputTile(tile.y);
      int64_t* use = rows_.data() + i;
      for (int64_t y = 0; y < tiling.y.parts; ++y) {
        for (int64_t x = 0; x < tiling.x.parts; ++x, use += count)
          *use = (line + y) * tiling.x.input_tiles() + tiling.x.InputTile(tile.x) + x;
      }
    }
    int64_t* const end = std::copy_n(rows_.data(), uses, tiles_.data());
    std::sort(tiles_.data(), end);
    size_ = std::unique(tiles_.data(), end) - tiles_.data();
    for (int64_t& use : std::span(rows_.data(), uses))
      use = std::lower_bound(tiles_.data(), tiles_.data() + size_, use) - tiles_.data();
  }

  int64_t size() const { return size_; }
  int64_t TileIn(int64_t row) const { return tiles_.data()[row]; }
  // Uses are counted by part, and within that by output tile.
  int64_t RowOf(int64_t use) const { return rows_.data()[use]; }

 private:
  const Scratch<int64_t> rows_;
  const Scratch<int64_t> tiles_;
  int64_t size_ = 0;
};

// Does `count` output tiles from `first` on: the evaluation, the products at each point, and the interpolation.
void RunBlock(Team& team, const Layer& layer, int64_t first, int64_t count, bool weights_are_cold) {
  constexpr double kTransformNs = 0.2;  // For each channel at each point.
  const WinogradTiling& tiling = layer.tiling;
  const PanelLayout& layout = tiling.layout;
  const InputTiles tiles(tiling, first, count);
  const int64_t uses = tiling.parts() * count;
  const int64_t in_width = RoundUp(layer.conv.in_channels, kLanes);
  const int64_t in_stride = tiles.size() * in_width + kSkew;
  const int64_t out_stride = count * layout.columns + kSkew;
  const Scratch<float> inputs(tiling.points() * in_stride);
  const Scratch<float> products(tiling.points() * out_stride);
  const Scratch<bool> is_large(tiles.size());
  const double channel_ns = kTransformNs * static_cast<double>(tiling.points());
  team.ParallelFor(tiles.size(), channel_ns * static_cast<double>(in_width), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row)
      is_large.data()[row] = EvaluateTile(layer, tiles.TileIn(row), inputs.data() + row * in_width, in_stride);
  });
  const double point_ns = static_cast<double>(count * layout.floats()) * kMultiplyAddNs;
  team.ParallelFor(tiling.points(), point_ns, [&](int64_t begin, int64_t end) {
    const Scratch<const float*> rows(uses);
    for (int64_t point = begin; point < end; ++point) {
      GemmBlock block{.rows = count,
                      .a = inputs.data() + point * in_stride,
                      .a_stride = in_width,
                      .out = products.data() + point * out_stride,
                      .out_stride = layout.columns,
                      .weights_are_cold = weights_are_cold};
      if (tiling.parts() > 1) {
        for (int64_t use = 0; use < uses; ++use) rows.data()[use] = block.a + tiles.RowOf(use) * in_width;
        block.tap_rows = rows.data();
        block.a_stride = count;
        block.taps = tiling.parts();
      }
      MultiplyPanels(block, layout, layer.operands.expanded + point * layout.floats(), 0, layout.panels);
    }
  });
  const VectorActivation activation(layer.operands.epilogue.ActivationIfAny());
  team.ParallelFor(count, channel_ns * static_cast<double>(layout.columns), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const WinogradTiling::Tile tile = tiling.OutputTile(first + i);
      const Outputs outputs(layer, tile);
      bool is_suspect = false;
      for (int64_t use = i; use < uses; use += count) is_suspect |= is_large.data()[tiles.RowOf(use)];
      if (is_suspect && HasOutlier(layer, tile.image, outputs)) {
        ConvolveDirectly(layer, tile.image, outputs);
      } else {
        InterpolateTile(layer, outputs, products.data() + i * layout.columns, out_stride, activation);
      }
    }
  });
}

// A vector of outputs' weights for one input, from one part of the window. `taps` has that part's first.
void EvaluateFilter(const Layer& layer, const float* taps, int64_t tap_stride, int height, int width, float* out) {
  const WinogradTiling& tiling = layer.tiling;
  Vec rows[kMostTaps][kSide];
  for (int y = 0; y < height; ++y) {
    for (int point = 0; point < tiling.x.points; ++point) {
      Vec sum = Splat(0);
      for (int x = 0; x < width; ++x) {
        const Vec weights = hn::Load(Floats(), taps + (y * layer.conv.x.kernel + x) * tap_stride);
        sum = hn::MulAdd(Splat(FilterFactor(tiling.x.points, point, x)), weights, sum);
      }
      rows[y][point] = sum;
    }
  }
  for (int point = 0; point < tiling.y.points; ++point) {
    for (int x = 0; x < tiling.x.points; ++x, out += tiling.layout.floats()) {
      Vec sum = Splat(0);
      for (int y = 0; y < height; ++y)
        sum = hn::MulAdd(Splat(FilterFactor(tiling.y.points, point, y)), rows[y][x], sum);
      hn::Store(sum, Floats(), out);
    }
  }
}

}  // namespace

// A matrix for each point, and then the biases.
void ExpandPanels(Team& team, const ConvGeometry& conv, const float* packed, Memory& expanded) {
  const ConvOperands none{};
  const Layer layer{conv, WinogradTiling(conv), none, nullptr};
  const WinogradTiling& tiling = layer.tiling;
  const PanelLayout& layout = tiling.layout;
  const PanelLayout direct(conv.window() * conv.in_channels, conv.out_channels);
  expanded.Reserve(conv.ExpandedFloats() * sizeof(float));
  const auto taps_in = [](int64_t part, const WinogradAxis& axis, int64_t kernel) {
    return static_cast<int>(part + 1 < axis.parts ? 4 : kernel - 4 * part);
  };
  const double row_ns = static_cast<double>(tiling.points() * 2 * kLanes) * kStreamedElementNs;
  team.ParallelFor(layout.panels * layout.depth, row_ns, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t panel = index / layout.depth;
      const int64_t row = index % layout.depth;
      const int64_t width = layout.Vectors(panel) * kLanes;
      const float* const from = packed + direct.Offset(panel);
      float* const to = expanded.data<float>() + layout.Offset(panel);
      if (row == 0) {
        for (int64_t point = 0; point < tiling.points(); ++point)
          std::fill_n(to + point * layout.floats(), width, 0.0F);
        std::copy_n(from, width,
                    expanded.data<float>() + tiling.points() * layout.floats() + layout.FirstColumn(panel));
      }
      const int64_t part_y = row / conv.in_channels / tiling.x.parts;
      const int64_t part_x = row / conv.in_channels % tiling.x.parts;
      const int64_t direct_row = 4 * (part_y * conv.x.kernel + part_x) * conv.in_channels + row % conv.in_channels;
      for (int64_t column = 0; column < width; column += kLanes) {
        EvaluateFilter(layer, from + (1 + direct_row) * width + column, conv.in_channels * width,
                       taps_in(part_y, tiling.y, conv.y.kernel), taps_in(part_x, tiling.x, conv.x.kernel),
                       to + (1 + row) * width + column);
      }
    }
  });
}

void RunExpanded(Team& team, const ConvGeometry& conv, const ConvOperands& operands) {
  constexpr int64_t kCachedWeights = 96 << 10;
  constexpr int64_t kHugeWeights = 2 << 20;
  const Scratch<float> zeros(conv.in_channels);
  std::fill_n(zeros.data(), conv.in_channels, 0.0F);
  const Layer layer{conv, WinogradTiling(conv), operands, zeros.data()};
  const int64_t weights = layer.tiling.points() * layer.tiling.layout.floats();
  // Weights that overflow the cache are read once for each block, which so has to be large.
  const bool are_cold = weights > kCachedWeights;
  const int64_t most = weights > kHugeWeights          ? 5 * kGemmRowMultiple
                       : are_cold                      ? 3 * kGemmRowMultiple
                       : layer.tiling.points() > kSide ? kGemmRowMultiple
                                                       : 4 * kGemmRowMultiple;
  const auto in_blocks = [&](Team& workers, int64_t begin, int64_t end) {
    for (int64_t blocks = CeilDiv(end - begin, most); begin < end; --blocks) {
      const int64_t count = std::min(RoundUp(CeilDiv(end - begin, blocks), 8), end - begin);
      RunBlock(workers, layer, begin, count, are_cold);
      begin += count;
    }
  };
  const int64_t tiles = layer.tiling.tiles;
  const int64_t blocks = CeilDiv(tiles, most);
  if (are_cold && blocks < 4 * int64_t{team.threads()}) return in_blocks(team, 0, tiles);
  const int64_t grain = are_cold ? CeilDiv(tiles, RoundUp(blocks, team.threads())) : 8;
  team.ParallelFor(CeilDiv(tiles, grain), static_cast<double>(grain * weights) * kMultiplyAddNs,
                   [&](int64_t begin, int64_t end) {
                     Team alone;
                     in_blocks(alone, begin * grain, std::min(end * grain, tiles));
                   });
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(ExpandPanels);
HWY_EXPORT(RunExpanded);

void ExpandDenseConv(Team& team, const ConvGeometry& conv, const float* packed, Memory& expanded) {
  const FlushScope flush;
  HWY_DYNAMIC_DISPATCH(ExpandPanels)(team, conv, packed, expanded);
}

void ExpandedConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands) {
  HWY_DYNAMIC_DISPATCH(RunExpanded)(team, conv, operands);
}

}  // namespace scull::core
#endif
