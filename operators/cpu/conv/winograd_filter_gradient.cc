// The gradient of a 3x3 filter, summed over the tiles at each of Winograd's points and brought back once at the end.
#include "operators/cpu/gemm/gemm_kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/conv/winograd_filter_gradient.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/conv/winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

using namespace winograd;

// The transpose of the interpolation.
HWY_INLINE void Spread(const Vec* y, Vec* out) {
  const Vec even_a = hn::MulAdd(Splat(0.5), y[2], y[0]), odd_a = hn::MulAdd(Splat(0.5), y[3], y[1]);
  const Vec even_b = hn::MulAdd(Splat(2), y[2], y[0]), odd_b = hn::MulAdd(Splat(2), y[3], y[1]);
  out[0] = y[0];
  out[5] = y[3];
  out[1] = hn::MulAdd(Splat(kA), odd_a, even_a);
  out[2] = hn::NegMulAdd(Splat(kA), odd_a, even_a);
  out[3] = hn::MulAdd(Splat(kB), odd_b, even_b);
  out[4] = hn::NegMulAdd(Splat(kB), odd_b, even_b);
}

// For each point, `stride` apart, writes panels that have a row for each tile.
void SpreadTiles(const ConvGeometry& conv, const float* gradient, int64_t first, const PanelLayout& layout, float* out,
                 int64_t stride) {
  const Squares<4, Spread> squares(gradient, conv.y.out, conv.x.out, conv.out_channels);
  Tile tile(conv, first);
  for (int64_t row = 1; row <= layout.depth; ++row, tile.Advance(conv)) {
    const auto target = [&](int64_t channel) {
      const int64_t panel = std::min(channel / kLanes / 2, layout.panels - 1);
      return out + layout.Offset(panel) + row * layout.Vectors(panel) * kLanes + channel - layout.FirstColumn(panel);
    };
    squares.Take(tile.image, tile.y, tile.x, target, stride);
  }
}

}  // namespace

bool AddTiles(const ConvGeometry& conv, const float* in, const float* out_gradient, int64_t begin, int64_t end,
              float* sums) {
  constexpr int64_t kBlockTiles = 32;
  const int64_t in_width = RoundUp(conv.in_channels, kLanes);
  const int64_t out_width = RoundUp(conv.out_channels, kLanes);
  const int64_t in_stride = kBlockTiles * in_width + kSkew;
  const int64_t out_stride = (kBlockTiles + 1) * out_width + kSkew;
  const int64_t point_floats = conv.in_channels * out_width;
  const Scratch<float> inputs(kPoints * in_stride);
  const Scratch<float> gradients(kPoints * out_stride);
  const Scratch<float> at_points(kPoints * point_floats);
  std::fill_n(at_points.data(), kPoints * point_floats, 0.0F);
  for (; begin < end; begin += kBlockTiles) {
    const PanelLayout layout(std::min(kBlockTiles, end - begin), out_width, /*may_be_narrow=*/false);
    EvaluateTiles(conv, in, begin, layout.depth, inputs.data(), in_stride);
    bool has_outlier = false;
    ForEachTileWithOutlier(conv, in, begin, layout.depth, inputs.data(), in_stride,
                           [&](int64_t /*index*/) { has_outlier = true; });
    if (has_outlier) return false;
    SpreadTiles(conv, out_gradient, begin, layout, gradients.data(), out_stride);
    for (int point = 0; point < kPoints; ++point) {
      float* total = at_points.data() + point * point_floats;
      const GemmBlock block{.rows = conv.in_channels,
                            .a = inputs.data() + point * in_stride,
                            .a_stride = 1,
                            .a_step = in_width,
                            .out = total,
                            .out_stride = out_width,
                            .residual = total,
                            .bias = Bias::kNever};
      MultiplyPanels(block, layout, gradients.data() + point * out_stride, 0, layout.panels);
    }
  }
  for (int64_t row = 0; row < 9 * conv.in_channels; ++row, sums += conv.out_channels) {
    const int64_t tap = row / conv.in_channels;
    const float* from = at_points.data() + row % conv.in_channels * out_width;
    ForEachVector(conv.out_channels, [&](auto at) HWY_ATTR {
      Vec sum = at.Load(sums);
      for (int point = 0; point < kPoints; ++point) {
        const float factor = kFilterAtPoint[point / 6][tap / 3] * kFilterAtPoint[point % 6][tap % 3];
        if (factor != 0) sum = hn::MulAdd(Splat(factor), at.Load(from + point * point_floats), sum);
      }
      at.Store(sum, sums);
    });
  }
  return true;
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(AddTiles);

bool AddWinogradFilterGradient(const ConvGeometry& conv, const float* in, const float* out_gradient, int64_t first_tile,
                               int64_t end_tile, float* sums) {
  return HWY_DYNAMIC_DISPATCH(AddTiles)(conv, in, out_gradient, first_tile, end_tile, sums);
}

}  // namespace scull::core
#endif
