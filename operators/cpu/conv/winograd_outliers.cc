#include "operators/cpu/conv/winograd_outliers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "platform/memory/scratch.h"

namespace scull::core {
namespace {

constexpr int64_t kOutSide = 4;
constexpr int64_t kInSide = 6;
constexpr int64_t kTaps = 9;

// Null in the padding.
const float* PixelUnder(const ConvGeometry& conv, const float* in, const TileCorner& tile, int64_t y, int64_t x) {
  y += conv.y.Start(tile.y);
  x += conv.x.Start(tile.x);
  if (y < 0 || y >= conv.y.in || x < 0 || x >= conv.x.in) return nullptr;
  return in + ((tile.image * conv.y.in + y) * conv.x.in + x) * conv.in_channels;
}

// NaN if there is one, since as integers the bits of magnitudes are in order, with NaNs last.
float LargestMagnitude(const float* values, int64_t count) {
  int32_t largest = 0;
  for (int64_t i = 0; i < count; ++i) largest = std::max(largest, std::bit_cast<int32_t>(values[i]) & INT32_MAX);
  return std::bit_cast<float>(largest);
}

// Undoes kFilterAtPoint along one axis. The outer taps are the points 0 and infinity, and the middle one is what sets
// +a apart from -a.
template <typename AtPoint>
float TapOf(int64_t tap, const AtPoint& at) {
  return tap == 1 ? (at(2) - at(1)) * (1.5F / std::numbers::sqrt2_v<float>) : at(tap == 0 ? 0 : 5);
}

// Keeping the filter as well would cost every layer memory and packing time, for what is rarely needed.
void RecoverFilter(const ConvGeometry& conv, const float* packed, const PanelLayout& layout, float* filter) {
  for (int64_t output = 0; output < conv.out_channels; ++output) {
    const int64_t panel = std::min(output / layout.FirstColumn(1), layout.panels - 1);
    const int64_t width = layout.Vectors(panel) * layout.lanes;
    const float* weight = packed + layout.Offset(panel) + width + output - layout.FirstColumn(panel);
    for (int64_t input = 0; input < conv.in_channels; ++input, weight += width, filter += kTaps) {
      for (int64_t tap = 0; tap < kTaps; ++tap) {
        filter[tap] = TapOf(tap / 3, [&](int64_t y) {
          return TapOf(tap % 3, [&](int64_t x) { return weight[(y * kInSide + x) * layout.floats()]; });
        });
      }
      // Rounding leaves a trace of its neighbours in a central weight of 0, which an outlier would blow up.
      if (std::abs(filter[kTaps / 2]) < 0x1p-19F * LargestMagnitude(filter, kTaps)) filter[kTaps / 2] = 0;
    }
  }
}

}  // namespace

bool HasOutlierAmong(int64_t pixels, FunctionRef<const float*(int64_t)> pixel_at, int64_t channels, float most_contrast,
                     bool has_empty_windows) {
  constexpr float kMayOverflow = 1e30F;
  float smallest = has_empty_windows ? 0 : kMayOverflow;
  float largest = 0;
  for (int64_t i = 0; i < pixels; ++i) {
    const float* pixel = pixel_at(i);
    if (pixel == nullptr) continue;
    const float magnitude = LargestMagnitude(pixel, channels);
    if (!(magnitude < kMayOverflow)) return true;
    smallest = std::min(smallest, magnitude);
    largest = std::max(largest, magnitude);
  }
  return largest > most_contrast * smallest;
}

bool HasOutlier(const ConvGeometry& conv, const float* in, const TileCorner& tile) {
  constexpr float kMostContrast = 256;  // Up to this, its rounding is still under 1e-4 of the others.
  // In such wide padding some windows hold no pixel at all.
  const bool has_empty_windows =
      std::max({conv.y.pad_before, conv.y.pad_after, conv.x.pad_before, conv.x.pad_after}) > 2;
  return HasOutlierAmong(
      kInSide * kInSide, [&](int64_t i) { return PixelUnder(conv, in, tile, i / kInSide, i % kInSide); },
      conv.in_channels, kMostContrast, has_empty_windows);
}

// The tiles are copied out as a batch of small images, with their padding.
void ConvolveTilesDirectly(Team& team, const ConvGeometry& conv, const ConvOperands& operands,
                           const PanelLayout& layout, std::span<const TileCorner> tiles) {
  constexpr WindowAxis kAxis{.in = kInSide, .out = kOutSide, .kernel = 3};
  const int64_t inputs = conv.in_channels;
  const int64_t outputs = conv.out_channels;
  const ConvGeometry small{std::ssize(tiles), inputs, outputs, /*groups=*/1, kAxis, kAxis};

  const Scratch<float> filter(outputs * inputs * kTaps);
  const Scratch<float> ones(outputs);
  RecoverFilter(conv, operands.packed, layout, filter.data());
  std::fill_n(ones.data(), outputs, 1.0F);
  Memory packed;
  PackDenseConv(team, small, {filter.data(), ones.data(), operands.packed + kInSide * kInSide * layout.floats()},
                packed);

  const int64_t in_pixels = small.batch * kInSide * kInSide;
  const int64_t out_floats = small.batch * kOutSide * kOutSide * outputs;
  const Scratch<float> in(in_pixels * inputs);
  const Scratch<float> out(out_floats);
  std::fill_n(in.data(), in_pixels * inputs, 0.0F);
  std::fill_n(out.data(), out_floats, 0.0F);
  for (int64_t i = 0; i < in_pixels; ++i) {
    const float* pixel =
        PixelUnder(conv, operands.in, tiles[i / kInSide / kInSide], i / kInSide % kInSide, i % kInSide);
    if (pixel != nullptr) std::copy_n(pixel, inputs, in.data() + i * inputs);
  }
  // Calls visit(offset in the whole output, copy) for each output pixel.
  const auto for_each_pixel = [&](const auto& visit) {
    for (int64_t i = 0; i < small.batch; ++i) {
      const TileCorner& tile = tiles[i];
      for (int64_t y = 0; y < std::min(kOutSide, conv.y.out - tile.y); ++y) {
        for (int64_t x = 0; x < std::min(kOutSide, conv.x.out - tile.x); ++x) {
          visit(((tile.image * conv.y.out + tile.y + y) * conv.x.out + tile.x + x) * outputs,
                out.data() + ((i * kOutSide + y) * kOutSide + x) * outputs);
        }
      }
    }
  };
  if (operands.epilogue.residual != nullptr)
    for_each_pixel(
        [&](int64_t offset, float* copy) { std::copy_n(operands.epilogue.residual + offset, outputs, copy); });
  DenseConv(team, small,
            {in.data(),
             packed.data<float>(),
             out.data(),
             {.residual = out.data(), .activation = operands.epilogue.activation}});
  for_each_pixel([&](int64_t offset, const float* copy) { std::copy_n(copy, outputs, operands.out + offset); });
}

}  // namespace scull::core
