// Which layers have narrow kernels, and what those should gain. The costs are in FMAs of a vector, for one pixel.
#include <cmath>

#include "operators/cpu/narrow/narrow_conv.h"
#include "operators/cpu/narrow/narrow_kernel.h"
#include "platform/arithmetic.h"

namespace scull::core {
namespace {

// So many products of a byte and a weight cannot overflow an int32.
constexpr int64_t kDeepestSum = 1 << 16;

bool HasNarrowKernel(const ConvGeometry& conv, bool has_fixed_levels) {
  // The rounded image has its padding, which these limits keep in proportion to the output.
  const auto is_usual = [](const WindowAxis& axis) { return axis.stride <= 32 && axis.extent() <= 256; };
  if (conv.transposed || !is_usual(conv.y) || !is_usual(conv.x)) return false;
  if (conv.IsDepthwise()) return has_fixed_levels && conv.y.dilation == 1 && conv.x.dilation == 1;
  // A run that ended within a word would multiply its neighbour by 0, which is not 0 for every bfloat16.
  if (conv.precision == Precision::kBfloat16 && conv.in_channels % 2 != 0) return false;
  return conv.groups == 1 && conv.in_channels > 0 && conv.out_channels > 0 &&
         conv.in_channels <= kDeepestSum / conv.window();
}

}  // namespace

double NarrowSpeedup(const ConvGeometry& conv, bool has_fixed_levels) {
  constexpr double kStoring = 6;      // For each vector of outputs.
  constexpr double kRescaling = 8;    // For each of those, in each pass.
  constexpr double kRounding = 7;     // For each vector of inputs.
  constexpr double kChoosing = 60;    // A scale for a pixel.
  constexpr double kTransforms = 30;  // Winograd's, for each vector of either.
  if (!HasNarrowKernel(conv, has_fixed_levels)) return 0;
  const bool is_bfloat16 = conv.precision == Precision::kBfloat16;
  const double gain =
      GainOf(is_bfloat16 ? DotFormForBfloat16()
                         : DotFormFor(has_fixed_levels ? ByteRange::kSymmetric : ByteRange::kSmallPairs));
  if (conv.IsDepthwise()) return gain / 3;

  const auto lanes = static_cast<double>(WordLanes());
  const auto outputs = static_cast<double>(CeilDiv(conv.out_channels, WordLanes()));
  const double inputs = static_cast<double>(conv.in_channels * conv.y.stride * conv.x.stride) / lanes;
  const double products = outputs * static_cast<double>(conv.in_channels * conv.window());
  ConvGeometry plain = conv;
  plain.precision = Precision::kFloat32;
  const bool may_expand = conv.window() > 1 && conv.y.stride * conv.x.stride == 1 && conv.in_channels >= 16;
  double before =
      plain.SuitsWinograd() ? products / 4 + kTransforms * (inputs + outputs) : products / (may_expand ? 2 : 1);
  before += kStoring * outputs + (has_fixed_levels ? 2 * kRounding * inputs : 0);

  const bool chooses = !has_fixed_levels && !is_bfloat16;
  const double passes = chooses ? static_cast<double>(conv.y.kernel) : 1;
  const double overhead =
      (kStoring + kRescaling * passes) * outputs + kRounding * inputs + (chooses && conv.window() == 1 ? kChoosing : 0);
  return std::isinf(gain) ? gain : before / (products / gain + overhead);
}

}  // namespace scull::core
