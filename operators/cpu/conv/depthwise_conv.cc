// Depthwise convolution: a tile of neighbouring pixels by one vector of channels, so that each input that is loaded
// serves every tap that covers it.
#include <algorithm>

#include "operators/cpu/conv/convolution.h"
#include "operators/cpu/parallel.h"
#include "platform/memory/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/conv/depthwise_conv.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

// One line of the output, with the rows of the window that fall inside the image.
struct Line {
  const float* in;       // The first such row.
  const float* weights;  // Its weights.
  int64_t rows;
  int64_t row_step;
  const float* bias;
  float* out;
  const float* residual;
  VectorActivation activation;
};

Line LineAt(const ConvGeometry& conv, const ConvOperands& operands, int64_t index) {
  const WindowAxis& y = conv.y;
  const int64_t channels = conv.in_channels;
  const int64_t top = y.Start(index % y.out);
  int64_t first = 0;
  int64_t end = y.kernel;
  while (first < end && top + first * y.dilation < 0) ++first;
  while (end > first && top + (end - 1) * y.dilation >= y.in) --end;
  const int64_t in_line = first < end ? index / y.out * y.in + top + first * y.dilation : 0;
  const int64_t out_start = index * conv.x.out * channels;
  return {.in = operands.in + in_line * conv.x.in * channels,
          .weights = operands.packed + (1 + first * conv.x.kernel) * channels,
          .rows = end - first,
          .row_step = y.dilation * conv.x.in * channels,
          .bias = operands.packed,
          .out = operands.out + out_start,
          .residual = operands.epilogue.residual != nullptr ? operands.epilogue.residual + out_start : nullptr,
          .activation = VectorActivation(operands.epilogue.ActivationIfAny())};
}

// At an edge, the tile's input columns outside [first_column, end_column) are padding, and only `pixels` are stored.
template <int Pixels, int Width, int Stride, bool AtEdge, typename Tag>
HWY_INLINE void Tile(Tag d, const Line& line, int64_t channels, int64_t channel, int64_t in_x, int64_t out_x,
                     int64_t first_column, int64_t end_column, int64_t pixels) {
  hn::Vec<Tag> sums[Pixels];
  SCULL_UNROLL_FULLY
  for (int p = 0; p < Pixels; ++p) sums[p] = hn::LoadU(d, line.bias + channel);
  const float* weights = line.weights + channel;
  const float* row = line.in + channel + (in_x + (AtEdge ? first_column : 0)) * channels;
  for (int64_t r = 0; r < line.rows; ++r, row += line.row_step) {
    hn::Vec<Tag> taps[Width];
    SCULL_UNROLL_FULLY
    for (int k = 0; k < Width; ++k, weights += channels) taps[k] = hn::LoadU(d, weights);
    const float* from = row;
    SCULL_UNROLL_FULLY
    for (int column = 0; column < (Pixels - 1) * Stride + Width; ++column) {
      if (AtEdge && column < Width - 1 && column < first_column) continue;
      if (AtEdge && column >= end_column) break;
      const auto x = hn::LoadU(d, from);
      from += channels;
      SCULL_UNROLL_FULLY
      for (int p = 0; p < Pixels; ++p) {
        const int k = column - p * Stride;
        if (k >= 0 && k < Width) sums[p] = hn::MulAdd(x, taps[k], sums[p]);
      }
    }
  }
  const int64_t start = out_x * channels + channel;
  if (line.residual != nullptr) {
    SCULL_UNROLL_FULLY
    for (int p = 0; p < Pixels; ++p) {
      if (!AtEdge || p < pixels) sums[p] = hn::Add(sums[p], hn::LoadU(d, line.residual + start + p * channels));
    }
  }
  line.activation.Apply<Pixels>(d, sums);
  float* out = line.out + start;
  SCULL_UNROLL_FULLY
  for (int p = 0; p < Pixels; ++p, out += channels) {
    if (!AtEdge || p < pixels) hn::StoreU(sums[p], d, out);
  }
}

// Needs a whole vector of channels at least: the last vector overlaps the one before.
template <int Pixels, int Width, int Stride, typename Tag>
HWY_NOINLINE void TiledLine(const ConvGeometry& conv, const Line& shared_line) {
  const Tag d;
  const Line line = shared_line;  // A copy that no store can alias.
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const int64_t channels = conv.in_channels;
  const WindowAxis x = conv.x;
  for (int64_t out_x = 0; out_x < x.out; out_x += Pixels) {
    const int64_t pixels = std::min<int64_t>(Pixels, x.out - out_x);
    const int64_t in_x = x.Start(out_x);
    const int64_t columns = (pixels - 1) * Stride + Width;
    if (pixels == Pixels && in_x >= 0 && in_x + columns <= x.in) {
      for (int64_t c = 0; c < channels; c += lanes) {
        Tile<Pixels, Width, Stride, false>(d, line, channels, std::min(c, channels - lanes), in_x, out_x, 0, 0, 0);
      }
    } else {
      for (int64_t c = 0; c < channels; c += lanes) {
        Tile<Pixels, Width, Stride, true>(d, line, channels, std::min(c, channels - lanes), in_x, out_x,
                                          std::max<int64_t>(-in_x, 0), std::min(columns, x.in - in_x), pixels);
      }
    }
  }
}

// Any window and any number of channels. It loads an input for each product, and so is about half as fast.
void GeneralLine(const ConvGeometry& conv, const Line& shared_line) {
  constexpr int kPixels = 8;
  const Line line = shared_line;
  const WindowAxis x = conv.x;
  const int64_t channels = conv.in_channels;
  const int64_t step = x.stride * channels;
  // For each tap, the outputs at which it is not in the padding.
  const Scratch<std::pair<int64_t, int64_t>> inside(x.kernel);
  for (int64_t k = 0; k < x.kernel; ++k) inside.data()[k] = x.WindowsWithTap(k, x.out, x.in);
  for (int64_t out_x = 0; out_x < x.out; out_x += kPixels) {
    const int64_t pixels = std::min<int64_t>(kPixels, x.out - out_x);
    ForEachVector(channels, [&](auto at) HWY_ATTR {
      Vec sums[kPixels];
      SCULL_UNROLL_FULLY
      for (int p = 0; p < kPixels; ++p) sums[p] = at.Load(line.bias);
      for (int64_t k = 0; k < x.kernel; ++k) {
        const int64_t first = inside.data()[k].first - out_x;
        const int64_t end = inside.data()[k].second - out_x;
        for (int64_t r = 0; r < line.rows; ++r) {
          const Vec weights = at.Load(line.weights + (r * x.kernel + k) * channels);
          const int64_t start = r * line.row_step + x.Tap(out_x, k) * channels;
          SCULL_UNROLL_FULLY
          for (int p = 0; p < kPixels; ++p) {
            if (p >= first && p < end) sums[p] = hn::MulAdd(at.Load(line.in + (start + p * step)), weights, sums[p]);
          }
        }
      }
      SCULL_UNROLL_FULLY
      for (int p = 0; p < kPixels; ++p) {
        if (line.residual != nullptr && p < pixels)
          sums[p] = hn::Add(sums[p], at.Load(line.residual + (out_x + p) * channels));
      }
      line.activation.Apply<kPixels>(Floats(), sums);
      SCULL_UNROLL_FULLY
      for (int p = 0; p < kPixels; ++p) {
        if (p < pixels) at.Store(sums[p], line.out + (out_x + p) * channels);
      }
    });
  }
}

using LineFunction = void (*)(const ConvGeometry&, const Line&);

template <typename Tag>
LineFunction ChooseLineFunction(const ConvGeometry& conv) {
  const WindowAxis& x = conv.x;
  const bool fits = x.dilation == 1 && x.pad_before < x.kernel && x.stride <= 2 &&
                    conv.in_channels >= static_cast<int64_t>(hn::Lanes(Tag()));
  // Widths of 7, 14 and 28 are common, and tiles of 8 would waste an eighth of their work there.
  if (fits && x.kernel == 3 && x.out <= 28 && x.out % 7 == 0)
    return x.stride == 1 ? TiledLine<7, 3, 1, Tag> : TiledLine<7, 3, 2, Tag>;
  if (fits && x.kernel == 3) return x.stride == 1 ? TiledLine<8, 3, 1, Tag> : TiledLine<8, 3, 2, Tag>;
  if (fits && x.kernel == 5) return x.stride == 1 ? TiledLine<8, 5, 1, Tag> : TiledLine<8, 5, 2, Tag>;
  if (fits && x.kernel == 7 && x.stride == 1) return TiledLine<7, 7, 1, Tag>;
  return GeneralLine;
}

}  // namespace

void DepthwiseLines(const ConvGeometry& conv, const ConvOperands& operands, int64_t begin, int64_t end) {
  // Mobile networks begin with 8 channels, which is half of the widest vector.
  LineFunction run = ChooseLineFunction<Floats>(conv);
  if (conv.in_channels < kLanes) run = ChooseLineFunction<hn::CappedTag<float, 8>>(conv);
  // The last vector of a tile may overlap the one before, and would add what that has stored.
  if (operands.epilogue.residual == operands.out && conv.in_channels % kLanes != 0) run = GeneralLine;
  for (int64_t index = begin; index < end; ++index) run(conv, LineAt(conv, operands, index));
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(DepthwiseLines);

// The biases, and then the weights of each tap, all by channel.
void PackDepthwiseConv(Team& /*team*/, const ConvGeometry& conv, const ConvWeights& weights, Memory& packed) {
  const int64_t channels = conv.in_channels;
  const int64_t taps = conv.y.kernel * conv.x.kernel;
  packed.Reserve((1 + taps) * channels * sizeof(float));
  float* out = std::copy_n(weights.bias, channels, packed.data<float>());
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t c = 0; c < channels; ++c) *out++ = weights.filter[c * taps + tap] * weights.scale[c];
  }
}

void DepthwiseConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands) {
  const auto line_taps = static_cast<double>(conv.x.out * conv.in_channels * conv.y.kernel * conv.x.kernel);
  team.ParallelFor(conv.batch * conv.y.out, line_taps * 2 * kMultiplyAddNs, [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(DepthwiseLines)(conv, operands, begin, end);
  });
}

}  // namespace scull::core
#endif
