// A convolution as a matrix product whose rows are pointers into the image, with no im2col copy.
#include <algorithm>
#include <vector>

#include "operators/cpu/conv/convolution.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/gemm/gemm.h"
#include "operators/cpu/padded_lines.h"
#include "operators/cpu/parallel.h"
#include "operators/cpu/transpose.h"
#include "platform/arithmetic.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace {

PanelLayout LayoutOfGroup(const ConvGeometry& conv) {
  return {conv.y.kernel * conv.x.kernel * conv.group_inputs(), conv.group_outputs()};
}

// Where each tap of some output pixels finds its input. A whole row of the window is one tap where it is contiguous,
// and then the rows that cross the image's left or right edge are copied, with their zeros.
class TapTable {
 public:
  TapTable(const ConvGeometry& conv, const float* in, int64_t pixels)
      : conv_(conv),
        in_(in),
        pixels_(pixels),
        tap_width_(conv.groups == 1 && conv.x.dilation == 1 ? conv.x.kernel : 1),
        run_(tap_width_ * conv.group_inputs()),
        taps_(conv.y.kernel * conv.x.kernel / tap_width_),
        rows_(taps_ * pixels),
        copies_(run_ * (1 + (tap_width_ > 1 ? taps_ * pixels : 0))),
        zeros_(copies_.data()),
        next_copy_(zeros_ + run_) {
    std::fill_n(copies_.data(), run_, 0.0F);
  }

  void Fill(int64_t first_pixel) {
    const WindowAxis& y = conv_.y;
    const WindowAxis& x = conv_.x;
    int64_t line = first_pixel / x.out;
    int64_t out_x = first_pixel % x.out;
    for (int64_t done = 0; done < pixels_; ++line, out_x = 0) {
      const int64_t count = std::min(x.out - out_x, pixels_ - done);
      const float* image = in_ + line / y.out * y.in * x.in * conv_.in_channels;
      const int64_t top = y.Start(line % y.out);
      const float** rows = rows_.data() + done;
      for (int64_t ky = 0; ky < y.kernel; ++ky) {
        const int64_t in_y = top + ky * y.dilation;
        for (int64_t kx = 0; kx < x.kernel; kx += tap_width_, rows += pixels_) {
          if (in_y < 0 || in_y >= y.in) {
            std::fill_n(rows, count, zeros_);
          } else {
            FillLine(image + in_y * x.in * conv_.in_channels, x.Start(out_x) + kx * x.dilation, count, rows);
          }
        }
      }
      done += count;
    }
  }

  void Attach(GemmBlock& block) const {
    block.tap_rows = rows_.data();
    block.a_stride = pixels_;
    block.taps = taps_;
  }

 private:
  void FillLine(const float* line, int64_t first_x, int64_t count, const float** rows) {
    const int64_t stride = conv_.x.stride;
    int64_t begin = 0;
    for (; begin < count && first_x + begin * stride < 0; ++begin) rows[begin] = AtEdge(line, first_x + begin * stride);
    for (; count > begin && first_x + (count - 1) * stride + tap_width_ > conv_.x.in; --count) {
      rows[count - 1] = AtEdge(line, first_x + (count - 1) * stride);
    }
    const int64_t step = stride * conv_.in_channels;
    int64_t offset = (first_x + begin * stride) * conv_.in_channels;
    for (int64_t i = begin; i < count; ++i, offset += step) rows[i] = line + offset;
  }

  const float* AtEdge(const float* line, int64_t in_x) {
    const int64_t begin = std::max<int64_t>(in_x, 0);
    const int64_t end = std::min(in_x + tap_width_, conv_.x.in);
    if (begin >= end) return zeros_;
    const int64_t channels = conv_.in_channels;
    float* copy = std::exchange(next_copy_, next_copy_ + run_);
    std::fill_n(copy, run_, 0.0F);
    std::copy(line + begin * channels, line + end * channels, copy + (begin - in_x) * channels);
    return copy;
  }

  const ConvGeometry& conv_;
  const float* const in_;
  const int64_t pixels_;
  const int64_t tap_width_;
  const int64_t run_;
  const int64_t taps_;
  const Scratch<const float*> rows_;
  const Scratch<float> copies_;
  float* const zeros_;
  float* next_copy_;
};

// Where windows are small and lines long, filling a table of pointers would cost as much as the arithmetic.
void ConvolveLineByLine(Team& team, const ConvGeometry& conv, const PanelLayout& layout, const ConvOperands& operands) {
  constexpr int64_t kBandLines = 8;
  const int64_t line_floats = conv.x.out * conv.out_channels;
  const auto line_ns = static_cast<double>(conv.x.out * layout.floats()) * kMultiplyAddNs;
  team.ParallelFor(conv.batch * conv.y.out, line_ns, [&](int64_t line, int64_t end) {
    const PaddedLines<float> padded(conv, operands.in, kBandLines);
    while (line < end) {
      const int64_t lines = std::min({kBandLines, end - line, conv.y.out - line % conv.y.out});
      padded.Load(line, lines);
      for (int64_t i = 0; i < lines; ++i, ++line) {
        const GemmBlock block{.rows = conv.x.out,
                              .a = padded.data() + i * conv.y.stride * padded.line_stride(),
                              .a_stride = conv.x.stride * conv.in_channels,
                              .taps = conv.y.kernel,
                              .tap_stride = conv.y.dilation * padded.line_stride(),
                              .out = operands.out + line * line_floats,
                              .out_stride = conv.out_channels,
                              .residual = operands.epilogue.residual != nullptr
                                              ? operands.epilogue.residual + line * line_floats
                                              : nullptr,
                              .activation = operands.epilogue.ActivationIfAny()};
        MultiplyPanels(block, layout, operands.packed, 0, layout.panels);
      }
    }
  });
}

}  // namespace

void PackDenseConv(Team& team, const ConvGeometry& conv, const ConvWeights& weights, Memory& packed) {
  const PanelLayout layout = LayoutOfGroup(conv);
  packed.Reserve(conv.groups * layout.floats() * sizeof(float));
  const int64_t window = conv.y.kernel * conv.x.kernel;
  const int64_t inputs = conv.group_inputs();
  const auto pack_panel = [&](int64_t index) {
    const Scratch<float> reordered(3 * layout.lanes * layout.depth);
    const int64_t group = index / layout.panels;
    const int64_t panel = index % layout.panels;
    const int64_t first = group * layout.columns + layout.FirstColumn(panel);
    const int64_t outputs = std::min(layout.Vectors(panel) * layout.lanes, (group + 1) * layout.columns - first);
    for (int64_t output = 0; output < outputs; ++output) {
      const float* from = weights.filter + (first + output) * layout.depth;
      float* to = reordered.data() + output * layout.depth;
      if (window > 1) TransposeTile(inputs, window, from, window, to, inputs);
      ApplyActivation({.slope = weights.scale[first + output]}, layout.depth, window > 1 ? to : from, to);
    }
    PackPanels({reordered.data(), 1, layout.depth, weights.bias + first}, {layout.depth, outputs, layout.is_narrow}, 0,
               1, packed.data<float>() + group * layout.floats() + layout.Offset(panel));
  };
  team.ParallelFor(conv.groups * layout.panels, static_cast<double>(layout.Offset(1)) * 2 * kStreamedElementNs,
                   [&](int64_t begin, int64_t end) {
                     for (; begin < end; ++begin) pack_panel(begin);
                   });
}

void DenseConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands) {
  if (operands.expanded != nullptr) return ExpandedConv(team, conv, operands);
  const PanelLayout layout = LayoutOfGroup(conv);
  const bool pointwise = conv.IsPointwise();
  const bool has_plain_rows =
      conv.groups == 1 && conv.x.dilation == 1 && conv.x.stride <= conv.x.kernel && conv.y.extent() <= 16;
  if (!pointwise && has_plain_rows && conv.x.out >= kGemmRowMultiple && layout.floats() <= 4096) {
    return ConvolveLineByLine(team, conv, layout, operands);
  }
  const int64_t pixels = conv.batch * conv.y.out * conv.x.out;
  const auto convolve_group = [&](Team& workers, int64_t group) {
    const float* in = operands.in + group * conv.group_inputs();
    const float* packed = operands.packed + group * layout.floats();
    ForEachGemmTile(workers, pixels, layout, [&](const GemmTile& tile) {
      const int64_t start = tile.first_row * conv.out_channels + group * layout.columns;
      GemmBlock block{.rows = tile.rows,
                      .out = operands.out + start,
                      .out_stride = conv.out_channels,
                      .residual = operands.epilogue.residual != nullptr ? operands.epilogue.residual + start : nullptr,
                      .activation = operands.epilogue.ActivationIfAny(),
                      .weights_are_cold = tile.weights_are_cold,
                      .rows_are_cold = tile.rows_are_cold};
      if (pointwise) {
        block.a = in + tile.first_row * conv.in_channels;
        block.a_stride = conv.in_channels;
        return MultiplyPanels(block, layout, packed, tile.first_panel, tile.end_panel);
      }
      TapTable table(conv, in, tile.rows);
      table.Fill(tile.first_row);
      table.Attach(block);
      MultiplyPanels(block, layout, packed, tile.first_panel, tile.end_panel);
    });
  };
  if (conv.groups < 4 * int64_t{team.threads()}) {
    for (int64_t group = 0; group < conv.groups; ++group) convolve_group(team, group);
    return;
  }
  // One of many groups is mostly too little to share.
  team.ParallelFor(conv.groups, static_cast<double>(pixels * layout.floats()) * kMultiplyAddNs,
                   [&](int64_t begin, int64_t end) {
                     Team alone;
                     for (; begin < end; ++begin) convolve_group(alone, begin);
                   });
}

}  // namespace scull::core
