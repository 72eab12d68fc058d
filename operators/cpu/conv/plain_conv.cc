// Convolution in float64, by its definition.
#include <algorithm>
#include <numeric>

#include "operators/cpu/conv/convolution.h"

namespace scull::core {
namespace {

// The input that tap `k` joins to output `index`, or a negative number if there is none.
int64_t Source(const ConvGeometry& conv, const WindowAxis& axis, int64_t index, int64_t k) {
  if (conv.transposed) return axis.TransposedSource(index, k);
  return axis.Tap(index, k) < axis.in ? axis.Tap(index, k) : -1;
}

double Activate(const Activation& activation, double x) {
  const double line =
      std::min<double>(std::max<double>(x * activation.slope + activation.offset, activation.low), activation.high);
  return activation.IsGated() ? x * line + activation.shift : line;
}

void ConvolvePixel(const ConvGeometry& conv, const ConvOperandsOf<double>& operands, int64_t pixel) {
  const int64_t line = pixel / conv.x.out;
  const int64_t inputs = conv.group_inputs();
  double* out = operands.out + pixel * conv.out_channels;
  for (int64_t c = 0; c < conv.out_channels; ++c) {
    out[c] = operands.packed[c] +
             (operands.epilogue.residual != nullptr ? operands.epilogue.residual[pixel * conv.out_channels + c] : 0);
  }
  for (int64_t tap = 0; tap < conv.window(); ++tap) {
    const int64_t y = Source(conv, conv.y, line % conv.y.out, tap / conv.x.kernel);
    const int64_t x = Source(conv, conv.x, pixel % conv.x.out, tap % conv.x.kernel);
    if (y < 0 || x < 0) continue;
    const double* in = operands.in + ((line / conv.y.out * conv.y.in + y) * conv.x.in + x) * conv.in_channels;
    const double* weights = operands.packed + (1 + tap * inputs) * conv.out_channels;
    for (int64_t c = 0; c < conv.out_channels; ++c, weights += inputs) {
      out[c] = std::inner_product(weights, weights + inputs, in + c / conv.group_outputs() * inputs, out[c]);
    }
  }
  const Activation* activation = operands.epilogue.ActivationIfAny();
  for (int64_t c = 0; activation != nullptr && c < conv.out_channels; ++c) out[c] = Activate(*activation, out[c]);
}

}  // namespace

// The biases, and then the weights by tap, output and input.
void PackPlainConv(Team& /*team*/, const ConvGeometry& conv, const ConvWeightsOf<double>& weights, Memory& packed) {
  packed.Reserve((1 + conv.window() * conv.group_inputs()) * conv.out_channels * sizeof(double));
  double* to = std::copy_n(weights.bias, conv.out_channels, packed.data<double>());
  for (int64_t tap = 0; tap < conv.window(); ++tap) {
    for (int64_t c = 0; c < conv.out_channels; ++c) {
      for (int64_t input = 0; input < conv.group_inputs(); ++input) {
        const int64_t window = conv.WindowOffset(c / conv.group_outputs(), input, c % conv.group_outputs());
        *to++ = weights.filter[window + tap] * weights.scale[c];
      }
    }
  }
}

void PlainConv(Team& team, const ConvGeometry& conv, const ConvOperandsOf<double>& operands) {
  const auto pixel_ns = static_cast<double>(conv.window() * conv.group_inputs() * conv.out_channels);
  team.ParallelFor(conv.batch * conv.y.out * conv.x.out, pixel_ns, [&](int64_t begin, int64_t end) {
    for (int64_t pixel = begin; pixel < end; ++pixel) ConvolvePixel(conv, operands, pixel);
  });
}

}  // namespace scull::core
