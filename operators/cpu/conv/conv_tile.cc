// A tile of a convolution is a smaller convolution: of some pixels, of a band of lines, or of some images.
#include "operators/cpu/conv/conv_tile.h"

#include "operators/cpu/gemm/gemm_kernel.h"
#include "operators/image_tiles.h"

namespace scull::core {
namespace {

// Whether each line of a transposed convolution's input gives lines of its own.
bool SpreadsLines(const WindowAxis& y) {
  return y.kernel == y.stride && y.dilation == 1 && y.pad_before == 0 && y.out == y.in * y.stride;
}

int64_t OutputLine(const ConvGeometry& conv) { return conv.x.out * conv.out_channels; }
int64_t InputLine(const ConvGeometry& conv) { return conv.x.in * conv.in_channels; }

}  // namespace

int64_t ConvGrain(const ConvGeometry& conv) {
  if (conv.GainsFromExpanding()) return 0;  // Bands of lines would cut through its own tiles.
  if (conv.IsPointwise()) return kGemmRowMultiple * conv.out_channels;
  if (conv.transposed) return (SpreadsLines(conv.y) ? conv.y.stride : conv.y.out) * OutputLine(conv);
  // A narrow kernel rounds again the lines that two tiles share.
  const bool rounds = conv.precision != Precision::kFloat32 && !conv.IsDepthwise();
  return (conv.SuitsWinograd() || rounds ? 4 : 1) * OutputLine(conv);
}

Tile ConvInputOf(const ConvGeometry& conv, Tile tile) {
  if (conv.IsPointwise()) {
    return {tile.begin / conv.out_channels * conv.in_channels, tile.end / conv.out_channels * conv.in_channels};
  }
  const int64_t begin = tile.begin / OutputLine(conv);
  const int64_t end = tile.end / OutputLine(conv);
  if (!conv.transposed) return UnderWindows(conv.y, begin, end, InputLine(conv));
  return {begin * conv.y.in / conv.y.out * InputLine(conv), end * conv.y.in / conv.y.out * InputLine(conv)};
}

void ConvolveTile(const ConvGeometry& conv, const ConvOperands& operands, Tile tile) {
  const int64_t image = conv.y.out * OutputLine(conv);
  while (tile.size() > 0) {
    ConvGeometry part = conv;
    Tile out = tile;
    if (conv.IsPointwise()) {
      part.batch = part.y.in = part.y.out = 1;
      part.x.in = part.x.out = tile.size() / conv.out_channels;
    } else if (tile.begin % image == 0 && tile.size() >= image) {
      part.batch = tile.size() / image;
      out.end = out.begin + part.batch * image;
    } else {
      out.end = std::min(tile.end, RoundUp(tile.begin + 1, image));
      part.batch = 1;
      part.y.out = out.size() / OutputLine(conv);
      part.y.in = ConvInputOf(conv, out).size() / InputLine(conv);
      if (!conv.transposed)
        part.y.pad_before = std::max<int64_t>(-conv.y.Start(out.begin % image / OutputLine(conv)), 0);
    }
    ConvOperands own = operands;
    own.in += ConvInputOf(conv, out).begin;
    own.out += out.begin;
    if (own.epilogue.residual != nullptr) own.epilogue.residual += out.begin;
    Team alone;
    ChooseConvKernel(conv).run(alone, part, own);
    tile.begin = out.end;
  }
}

}  // namespace scull::core
