// A piece of a convolution is a smaller convolution: of some pixels, of a band of lines, or of some images.
#include "operators/cpu/conv_piece.h"

#include "operators/cpu/gemm_kernel.h"
#include "operators/image_pieces.h"

namespace scull::core {
namespace {

bool IsPointwise(const ConvGeometry& conv) { return !conv.transposed && conv.y.IsPointwise() && conv.x.IsPointwise(); }

// Whether each line of a transposed convolution's input gives lines of its own.
bool SpreadsLines(const WindowAxis& y) {
  return y.kernel == y.stride && y.dilation == 1 && y.pad_before == 0 && y.out == y.in * y.stride;
}

int64_t OutputLine(const ConvGeometry& conv) { return conv.x.out * conv.out_channels; }
int64_t InputLine(const ConvGeometry& conv) { return conv.x.in * conv.in_channels; }

}  // namespace

int64_t ConvGrain(const ConvGeometry& conv) {
  if (IsPointwise(conv)) return kGemmRowMultiple * conv.out_channels;
  if (conv.transposed) return (SpreadsLines(conv.y) ? conv.y.stride : conv.y.out) * OutputLine(conv);
  return (conv.SuitsWinograd() ? 4 : 1) * OutputLine(conv);
}

Piece ConvInputOf(const ConvGeometry& conv, Piece piece) {
  if (IsPointwise(conv)) {
    return {piece.begin / conv.out_channels * conv.in_channels, piece.end / conv.out_channels * conv.in_channels};
  }
  const int64_t begin = piece.begin / OutputLine(conv);
  const int64_t end = piece.end / OutputLine(conv);
  if (!conv.transposed) return UnderWindows(conv.y, begin, end, InputLine(conv));
  return {begin * conv.y.in / conv.y.out * InputLine(conv), end * conv.y.in / conv.y.out * InputLine(conv)};
}

void ConvolvePiece(const ConvGeometry& conv, const ConvOperands& operands, Piece piece) {
  const int64_t image = conv.y.out * OutputLine(conv);
  while (piece.size() > 0) {
    ConvGeometry part = conv;
    Piece out = piece;
    if (IsPointwise(conv)) {
      part.batch = part.y.in = part.y.out = 1;
      part.x.in = part.x.out = piece.size() / conv.out_channels;
    } else if (piece.begin % image == 0 && piece.size() >= image) {
      part.batch = piece.size() / image;
      out.end = out.begin + part.batch * image;
    } else {
      out.end = std::min(piece.end, RoundUp(piece.begin + 1, image));
      part.batch = 1;
      part.y.out = out.size() / OutputLine(conv);
      part.y.in = ConvInputOf(conv, out).size() / InputLine(conv);
      if (!conv.transposed)
        part.y.pad_before = std::max<int64_t>(-conv.y.Start(out.begin % image / OutputLine(conv)), 0);
    }
    ConvOperands own = operands;
    own.in += ConvInputOf(conv, out).begin;
    own.out += out.begin;
    if (own.residual != nullptr) own.residual += out.begin;
    Team alone;
    ChooseConvKernel(conv).run(alone, part, own);
    piece.begin = out.end;
  }
}

}  // namespace scull::core
