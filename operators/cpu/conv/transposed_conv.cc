// A transposed convolution, an output line at a time so that no two threads add to one place. Each kernel row that
// reaches the line is a matrix product of an input line, which gives every input pixel's share of the line.
#include <algorithm>
#include <vector>

#include "operators/cpu/conv/convolution.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/gemm/gemm_kernel.h"
#include "operators/cpu/parallel.h"
#include "operators/cpu/pixel_loops.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace {

// One matrix for each group and kernel row, and then the biases.
class PackedLayout {
 public:
  explicit PackedLayout(const ConvGeometry& conv)
      : matrix(conv.group_inputs(), conv.x.kernel * conv.group_outputs()), conv_(conv) {}

  int64_t MatrixOffset(int64_t group, int64_t ky) const { return (group * conv_.y.kernel + ky) * matrix.floats(); }
  int64_t BiasOffset() const { return MatrixOffset(conv_.groups, 0); }

  const PanelLayout matrix;

 private:
  const ConvGeometry& conv_;
};

// If so, each output has exactly one input pixel, and the products are the output as it lies.
bool WindowsTile(const ConvGeometry& conv) {
  const auto tiles = [](const WindowAxis& axis) {
    return axis.kernel == axis.stride && axis.dilation == 1 && axis.pad_before == 0 &&
           axis.out == axis.in * axis.stride;
  };
  return conv.groups == 1 && tiles(conv.y) && tiles(conv.x);
}

void TiledLine(const ConvGeometry& conv, const PackedLayout& layout, const ConvOperands& operands, int64_t line) {
  const GemmBlock block{.rows = conv.x.in,
                        .a = operands.in + line / conv.y.kernel * conv.x.in * conv.in_channels,
                        .a_stride = conv.in_channels,
                        .out = operands.out + line * conv.x.out * conv.out_channels,
                        .out_stride = layout.matrix.columns,
                        .activation = operands.epilogue.ActivationIfAny()};
  MultiplyPanels(block, layout.matrix, operands.packed + layout.MatrixOffset(0, line % conv.y.kernel), 0,
                 layout.matrix.panels);
}

void AddShares(const ConvGeometry& conv, const float* shares, float* out) {
  const WindowAxis& x = conv.x;
  const int64_t outputs = conv.group_outputs();
  for (int64_t kx = 0; kx < x.kernel; ++kx) {
    const auto [begin, end] = x.WindowsWithTap(kx, x.in, x.out);
    if (begin >= end) continue;
    AccumulateRows(end - begin, outputs, shares + (begin * x.kernel + kx) * outputs, x.kernel * outputs,
                   out + x.Tap(begin, kx) * conv.out_channels, x.stride * conv.out_channels);
  }
}

void GeneralLine(const ConvGeometry& conv, const PackedLayout& layout, const ConvOperands& operands, int64_t line) {
  const WindowAxis& y = conv.y;
  const int64_t line_floats = conv.x.out * conv.out_channels;
  float* out = operands.out + line * line_floats;
  FillWithCopies(out, operands.packed + layout.BiasOffset(), conv.out_channels * sizeof(float), conv.x.out);
  const Scratch<float> shares(conv.x.in * layout.matrix.columns);
  for (int64_t ky = 0; ky < y.kernel; ++ky) {
    const int64_t in_y = y.TransposedSource(line % y.out, ky);
    if (in_y < 0) continue;
    const float* in = operands.in + (line / y.out * y.in + in_y) * conv.x.in * conv.in_channels;
    for (int64_t group = 0; group < conv.groups; ++group) {
      const GemmBlock block{.rows = conv.x.in,
                            .a = in + group * conv.group_inputs(),
                            .a_stride = conv.in_channels,
                            .out = shares.data(),
                            .out_stride = layout.matrix.columns,
                            .bias = Bias::kNever};
      MultiplyPanels(block, layout.matrix, operands.packed + layout.MatrixOffset(group, ky), 0, layout.matrix.panels);
      AddShares(conv, shares.data(), out + group * conv.group_outputs());
    }
  }
  if (const Activation* activation = operands.epilogue.ActivationIfAny())
    ApplyActivation(*activation, line_floats, out, out);
}

void DepthwiseLine(const ConvGeometry& conv, const ConvOperands& operands, int64_t line) {
  const WindowAxis& y = conv.y;
  const WindowAxis& x = conv.x;
  const int64_t channels = conv.in_channels;
  float* out = operands.out + line * x.out * channels;
  FillWithCopies(out, operands.packed, channels * sizeof(float), x.out);
  for (int64_t ky = 0; ky < y.kernel; ++ky) {
    const int64_t in_y = y.TransposedSource(line % y.out, ky);
    if (in_y < 0) continue;
    const float* in = operands.in + (line / y.out * y.in + in_y) * x.in * channels;
    for (int64_t kx = 0; kx < x.kernel; ++kx) {
      const auto [begin, end] = x.WindowsWithTap(kx, x.in, x.out);
      if (begin >= end) continue;
      PixelLoops<float>::Best().add_products(end - begin, channels, {in + begin * channels, channels},
                                             {operands.packed + (1 + ky * x.kernel + kx) * channels, 0},
                                             {out + x.Tap(begin, kx) * channels, x.stride * channels});
    }
  }
  if (const Activation* activation = operands.epilogue.ActivationIfAny())
    ApplyActivation(*activation, x.out * channels, out, out);
}

}  // namespace

void PackTransposedConv(Team& /*team*/, const ConvGeometry& conv, const ConvWeights& weights, Memory& packed) {
  const PackedLayout layout(conv);
  const PanelLayout& matrix = layout.matrix;
  packed.Reserve((layout.BiasOffset() + conv.out_channels) * sizeof(float));
  std::copy_n(weights.bias, conv.out_channels, packed.data<float>() + layout.BiasOffset());
  const int64_t outputs = conv.group_outputs();
  const Scratch<float> reordered((matrix.depth + 1) * matrix.columns);
  float* const bias = reordered.data() + matrix.depth * matrix.columns;
  for (int64_t group = 0; group < conv.groups; ++group) {
    for (int64_t ky = 0; ky < conv.y.kernel; ++ky) {
      for (int64_t column = 0; column < matrix.columns; ++column) {
        const int64_t output = column % outputs;
        bias[column] = weights.bias[group * outputs + output];
        for (int64_t k = 0; k < matrix.depth; ++k) {
          const int64_t window = (group * matrix.depth + k) * outputs + output;
          reordered.data()[k * matrix.columns + column] =
              weights.filter[(window * conv.y.kernel + ky) * conv.x.kernel + column / outputs] *
              weights.scale[group * outputs + output];
        }
      }
      PackPanels({reordered.data(), matrix.columns, 1, bias}, matrix, 0, matrix.panels,
                 packed.data<float>() + layout.MatrixOffset(group, ky));
    }
  }
}

void TransposedConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands) {
  const PackedLayout layout(conv);
  const auto run_line = WindowsTile(conv) ? TiledLine : GeneralLine;
  const double line_ns =
      static_cast<double>(conv.x.in * layout.BiasOffset()) / static_cast<double>(conv.y.stride) * kMultiplyAddNs;
  team.ParallelFor(conv.batch * conv.y.out, line_ns, [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) run_line(conv, layout, operands, line);
  });
}

void TransposedDepthwiseConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands) {
  const auto line_taps = static_cast<double>(conv.x.in * conv.in_channels) * static_cast<double>(conv.window());
  team.ParallelFor(conv.batch * conv.y.out, line_taps / static_cast<double>(conv.y.stride) * kStreamedElementNs,
                   [&](int64_t begin, int64_t end) {
                     for (int64_t line = begin; line < end; ++line) DepthwiseLine(conv, operands, line);
                   });
}

}  // namespace scull::core
