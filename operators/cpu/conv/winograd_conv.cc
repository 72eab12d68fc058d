// A 3x3 convolution as 36 small matrix products, one at each of Winograd's points.
#include <array>
#include <vector>

#include "operators/cpu/gemm/gemm_kernel.h"
#include "operators/cpu/parallel.h"
#include "operators/cpu/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/conv/winograd_conv.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/conv/winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

using namespace winograd;

constexpr int64_t kMostBlockTiles = 60;

// With whole vectors of columns.
PanelLayout LayoutAtPoint(const ConvGeometry& conv) {
  return {conv.in_channels, RoundUp(conv.out_channels, kLanes), /*may_be_narrow=*/false};
}

void InterpolateTile(const ConvGeometry& conv, const Tile& tile, const float* products, int64_t stride,
                     const float* bias, const ConvOperands operands, const VectorActivation& activation) {
  const int64_t channels = conv.out_channels;
  const int64_t line_stride = conv.x.out * channels;
  const int64_t height = std::min<int64_t>(4, conv.y.out - tile.y);
  const int64_t width = std::min<int64_t>(4, conv.x.out - tile.x);
  const int64_t first = (tile.image * conv.y.out + tile.y) * line_stride + tile.x * channels;
  ForEachVector(channels, [=, &activation](auto at) HWY_ATTR {
    Vec columns[6][4];
    Vec line[6];
    for (int x = 0; x < 6; ++x) {
      SCULL_UNROLL_FULLY
      for (int y = 0; y < 6; ++y) line[y] = hn::Load(Floats(), products + at.index + (y * 6 + x) * stride);
      Interpolate(line, columns[x]);
    }
    const Vec biases = at.Load(bias);
    for (int64_t y = 0, start = first; y < height; ++y, start += line_stride) {
      Vec pixels[4];
      SCULL_UNROLL_FULLY
      for (int x = 0; x < 6; ++x) line[x] = columns[x][y];
      Interpolate(line, pixels);
      SCULL_UNROLL_FULLY
      for (int x = 0; x < 4; ++x) {
        pixels[x] = hn::Add(pixels[x], biases);
        if (operands.epilogue.residual != nullptr && x < width)
          pixels[x] = hn::Add(pixels[x], at.Load(operands.epilogue.residual + start + x * channels));
      }
      activation.Apply<4>(Floats(), pixels);
      SCULL_UNROLL_FULLY
      for (int x = 0; x < 4; ++x) {
        if (x < width) at.Store(pixels[x], operands.out + start + x * channels);
      }
    }
  });
}

// Does `count` tiles from `first` on: their evaluation, the products at each point, and the interpolation.
void RunBlock(Team& team, const ConvGeometry& conv, const ConvOperands& operands, int64_t first, int64_t count,
              bool weights_are_cold) {
  constexpr double kTransformNs = 6;  // For each channel of a tile.
  const PanelLayout layout = LayoutAtPoint(conv);
  const int64_t in_width = RoundUp(conv.in_channels, kLanes);
  const int64_t in_stride = count * in_width + kSkew;
  const int64_t out_stride = count * layout.columns + kSkew;
  const Scratch<float> inputs(kPoints * in_stride);
  const Scratch<float> products(kPoints * out_stride);
  std::array<bool, kMostBlockTiles> is_direct{};
  team.ParallelFor(count, kTransformNs * static_cast<double>(in_width), [&](int64_t begin, int64_t end) {
    float* points = inputs.data() + begin * in_width;
    EvaluateTiles(conv, operands.in, first + begin, end - begin, points, in_stride);
    ForEachTileWithOutlier(conv, operands.in, first + begin, end - begin, points, in_stride,
                           [&](int64_t index) { is_direct[index - first] = true; });
  });
  const double point_ns = static_cast<double>(count * layout.floats()) * kMultiplyAddNs;
  team.ParallelFor(kPoints, point_ns, [&](int64_t begin, int64_t end) {
    for (int64_t point = begin; point < end; ++point) {
      const GemmBlock block{.rows = count,
                            .a = inputs.data() + point * in_stride,
                            .a_stride = in_width,
                            .out = products.data() + point * out_stride,
                            .out_stride = layout.columns,
                            .weights_are_cold = weights_are_cold};
      MultiplyPanels(block, layout, operands.packed + point * layout.floats(), 0, layout.panels);
    }
  });
  const VectorActivation activation(operands.epilogue.ActivationIfAny());
  team.ParallelFor(count, kTransformNs * static_cast<double>(layout.columns), [&](int64_t begin, int64_t end) {
    for (Tile tile(conv, first + begin); begin < end; ++begin, tile.Advance(conv)) {
      if (is_direct[begin]) continue;
      InterpolateTile(conv, tile, products.data() + begin * layout.columns, out_stride,
                      operands.packed + kPoints * layout.floats(), operands, activation);
    }
  });
  std::vector<TileCorner> direct;
  for (int64_t i = 0; i < count; ++i) {
    if (is_direct[i]) direct.push_back(Tile(conv, first + i));
  }
  if (!direct.empty()) ConvolveTilesDirectly(team, conv, operands, layout, direct);
}

HWY_INLINE void EvaluateFilter(const Vec* g, Vec* out) {
  SCULL_UNROLL_FULLY
  for (int point = 0; point < 6; ++point) {
    const float* factors = kFilterAtPoint[point];
    out[point] =
        hn::MulAdd(Splat(factors[0]), g[0], hn::MulAdd(Splat(factors[1]), g[1], hn::Mul(Splat(factors[2]), g[2])));
  }
}

}  // namespace

// A matrix for each point, and then the biases.
void PackPoints(Team& team, const ConvGeometry& conv, const ConvWeights& weights, Memory& packed) {
  const PanelLayout layout = LayoutAtPoint(conv);
  const int64_t depth = 9 * conv.in_channels;
  packed.Reserve((kPoints * layout.floats() + conv.out_channels) * sizeof(float));
  std::copy_n(weights.bias, conv.out_channels, packed.data<float>() + kPoints * layout.floats());
  const auto pack_panel = [&](int64_t panel) HWY_ATTR {
    const Scratch<float> by_tap(depth * 3 * kLanes);
    const int64_t first = layout.FirstColumn(panel);
    const int64_t width = layout.Vectors(panel) * kLanes;
    const int64_t columns = std::min(width, conv.out_channels - first);
    float* const out = packed.data<float>() + layout.Offset(panel);
    for (int point = 0; point < kPoints; ++point) std::fill_n(out + point * layout.floats(), width, 0.0F);
    TransposeTile(columns, depth, weights.filter + first * depth, depth, by_tap.data(), width);
    for (int64_t input = 0; input < conv.in_channels; ++input) {
      ForEachVector(columns, [&](auto at) HWY_ATTR {
        const auto scaled = [&](int y, int x) HWY_ATTR {
          return hn::Mul(at.Load(by_tap.data() + (input * 3 + y) * 3 * width + x * width),
                         at.Load(weights.scale + first));
        };
        ToPoints<3, EvaluateFilter>(scaled, out + (1 + input) * width + at.index, layout.floats());
      });
    }
  };
  team.ParallelFor(layout.panels, static_cast<double>(kPoints * layout.Offset(1)) * kStreamedElementNs,
                   [&](int64_t begin, int64_t end) {
                     for (; begin < end; ++begin) pack_panel(begin);
                   });
}

void RunTiles(Team& team, const ConvGeometry& conv, const ConvOperands& operands) {
  const int64_t tiles = conv.batch * CeilDiv(conv.y.out, 4) * CeilDiv(conv.x.out, 4);
  const int64_t windows = conv.in_channels * conv.out_channels;
  const auto in_blocks = [&](Team& workers, int64_t begin, int64_t end, int64_t most, bool weights_are_cold) {
    for (int64_t blocks = CeilDiv(end - begin, most); blocks > 0; --blocks) {
      const int64_t count = std::min(RoundUp(CeilDiv(end - begin, blocks), 12), end - begin);
      if (count > 0) RunBlock(workers, conv, operands, begin, count, weights_are_cold);
      begin += count;
    }
  };
  // Weights that overflow the cache are read once for a large block, on which the threads work together.
  if (constexpr int64_t kCachedWindows = 96 * 96; windows > kCachedWindows)
    return in_blocks(team, 0, tiles, kMostBlockTiles, true);
  constexpr int64_t kBlockTiles = 36;  // Whole GEMM tiles, and few enough to stay in the cache.
  team.ParallelFor(tiles, static_cast<double>(kPoints * windows) * kMultiplyAddNs, [&](int64_t begin, int64_t end) {
    Team alone;
    in_blocks(alone, begin, end, kBlockTiles, false);
  });
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(PackPoints);
HWY_EXPORT(RunTiles);

void PackWinogradConv(Team& team, const ConvGeometry& conv, const ConvWeights& weights, Memory& packed) {
  HWY_DYNAMIC_DISPATCH(PackPoints)(team, conv, weights, packed);
}

void WinogradConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands) {
  HWY_DYNAMIC_DISPATCH(RunTiles)(team, conv, operands);
}

}  // namespace scull::core
#endif
