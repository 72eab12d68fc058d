#include "operators/cpu/conv/winograd_tiling.h"

#include <algorithm>

#include "platform/arithmetic.h"

namespace scull::core {
namespace {

// The costs are in multiply-adds of a GEMM. These two are of transforming one channel at one point.
constexpr double kEvaluationCost = 16;
constexpr double kInterpolationCost = 12;
// Weights that come from memory take as long to arrive as to multiply by so many rows.
constexpr double kRowsOfStreaming = 24;
constexpr double kMostCachedWeights = 128 << 10;
// It takes more memory, and rounds more, so it has to win clearly.
constexpr double kRequiredGain = 1.3;
constexpr double kMostExpandedWeights = 40 << 20;

double GemmCost(double rows, double weights) {
  return weights * (weights > kMostCachedWeights ? std::max(rows, kRowsOfStreaming) : rows);
}

}  // namespace

WinogradAxis::WinogradAxis(const WindowAxis& window)
    : points(window.kernel == 1   ? 1
             : window.kernel <= 3 ? 6
                                  : kMostPoints),
      outputs(points == 1 ? 1 : 4),
      parts(std::max<int64_t>(CeilDiv(window.kernel - 1, 4), 1)),
      step(points == 1 ? 1 : window.dilation),
      phases(std::min(step, window.out)),
      phase_tiles(CeilDiv(CeilDiv(window.out, step), outputs)),
      pad_before(window.pad_before) {}

WinogradTiling::WinogradTiling(const ConvGeometry& conv)
    : y(conv.y),
      x(conv.x),
      tiles(conv.batch * y.output_tiles() * x.output_tiles()),
      layout(parts() * conv.in_channels, RoundUp(conv.out_channels, PanelLayout(1, 1).lanes), /*may_be_narrow=*/false) {
}

bool ConvGeometry::GainsFromExpanding() const {
  if (!MayTransform() || y.stride != 1 || x.stride != 1 || window() < 3 || in_channels < 8 || out_channels < 8 ||
      batch == 0 || SuitsWinograd())
    return false;
  // In floating point, since a program may declare absurd sizes.
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const WinogradTiling tiling(*this);
  const double pairs = real(in_channels) * real(tiling.layout.columns);
  const double expanded = real(tiling.points()) * real(tiling.parts()) * pairs;
  const double input_tiles = real(batch) * real(tiling.y.input_tiles()) * real(tiling.x.input_tiles());
  const double cost = GemmCost(real(tiling.tiles), expanded) +
                      real(tiling.points()) * (kEvaluationCost * input_tiles * real(in_channels) +
                                               kInterpolationCost * real(tiling.tiles) * real(tiling.layout.columns));
  return expanded <= kMostExpandedWeights &&
         kRequiredGain * cost < GemmCost(real(batch) * real(y.out) * real(x.out), real(window()) * pairs);
}

int64_t ConvGeometry::ExpandedFloats() const {
  const WinogradTiling tiling(*this);
  return tiling.points() * tiling.layout.floats() + tiling.layout.columns;
}

}  // namespace scull::core
