#include "operators/cpu/narrow/narrow_conv.h"

#include <algorithm>
#include <cmath>

#include "operators/cpu/conv/conv_tile.h"
#include "operators/cpu/gemm/gemm_kernel.h"
#include "operators/cpu/narrow/packed_filter.h"
#include "operators/cpu/parallel.h"
#include "platform/memory/scratch.h"
#include "platform/os/float_mode.h"
#include "platform/os/machine.h"

namespace scull::core {
namespace {

constexpr double kRoundingNs = 0.15;

double RowNs(const PackedFilter& filter) {
  return static_cast<double>(filter.passes * filter.matrix.size()) * kMultiplyAddNs;
}

// What a block's rows may take of the second-level cache, and what weights that stay there may.
int64_t CacheShare() {
  static const int64_t kShare = std::max<int64_t>(OwnCacheBytes() / 3, 128 << 10);
  return kShare;
}

bool WeightsStayInCache(const PackedFilter& filter) {
  return filter.passes * filter.matrix.size() * int64_t{sizeof(int32_t)} <= CacheShare();
}

// Rounds rows that are `count` floats apart. Rows of bytes get their scales, with a step of 1 if the levels are fixed.
void RoundInput(const PackedFilter& filter, int64_t rows, int64_t count, const float* in, Adjustment adjustment,
                uint8_t* out, int64_t out_stride, ByteScale* scales) {
  if (!filter.fixed && !filter.is_bfloat16)
    return RoundRowsToBytes(rows, count, in, adjustment, out, out_stride, scales);
  const int64_t together = out_stride == count * filter.element_bytes ? rows : 1;
  for (int64_t row = 0; row < rows; row += together, in += together * count, out += together * out_stride) {
    if (filter.is_bfloat16) {
      RoundToBfloat16(together * count, in, out);
      continue;
    }
    std::fill_n(scales + row, together, ByteScale{1, kFixedZero});
    if (RoundToFixedBytes(*filter.fixed, together * count, in, out)) continue;
    for (int64_t i = 0; i < together * count; ++i) {
      if (std::isnan(in[i] * filter.fixed->per_unit)) scales[row + i / count].step = std::nanf("");
    }
  }
}

NarrowBlock BlockAt(const PackedFilter& filter, const ConvOperands& operands, int64_t first_row, int64_t rows) {
  const int64_t start = first_row * filter.matrix.columns;
  return {.form = filter.form(),
          .rows = rows,
          .out = operands.out + start,
          .residual = operands.epilogue.residual != nullptr ? operands.epilogue.residual + start : nullptr,
          .activation = operands.epilogue.ActivationIfAny()};
}

struct NarrowTile {
  int64_t first_row;
  int64_t rows;
  int64_t first_panel;
  int64_t end_panel;
};

// Weights that leave the cache are read once for each block of rows, so those blocks are tall, and threads split them
// by panels.
void ForEachNarrowTile(Team& team, const PackedFilter& filter, int64_t rows,
                       FunctionRef<void(const NarrowTile&)> multiply) {
  const NarrowPanels& matrix = filter.matrix;
  const int64_t row_bytes = matrix.depth_words * int64_t{sizeof(int32_t)};
  const int64_t tallest =
      std::clamp<int64_t>(CacheShare() / row_bytes / kGemmRowMultiple, 2, WeightsStayInCache(filter) ? 4 : 12);
  const int64_t groups = CeilDiv(rows, kGemmRowMultiple);
  const int64_t blocks = CeilDiv(groups, tallest);
  const auto row_at = [&](int64_t block) { return std::min(groups * block / blocks * kGemmRowMultiple, rows); };
  const int64_t tasks = blocks * matrix.panels;
  // A lone row is bound by loading the weights, not by arithmetic.
  const double total_ns = RowNs(filter) * static_cast<double>(std::max<int64_t>(rows, 3));
  team.ParallelFor(tasks, total_ns / static_cast<double>(tasks), [&](int64_t begin, int64_t end) {
    for (int64_t block = begin / matrix.panels; block * matrix.panels < end; ++block) {
      const int64_t first = block * matrix.panels;
      multiply({row_at(block), row_at(block + 1) - row_at(block), std::max<int64_t>(begin - first, 0),
                std::min(end - first, matrix.panels)});
    }
  });
}

// Each thread rounds a few rows and multiplies them at once, while it fetches the next.
void MultiplyAsRounded(Team& team, const PackedFilter& filter, int64_t rows, int64_t depth,
                       const ConvOperands& operands) {
  constexpr int64_t kBlockFloats = 24 << 10;
  const NarrowPanels& matrix = filter.matrix;
  const int64_t block_rows =
      std::clamp<int64_t>(kBlockFloats / (depth + matrix.columns) / kGemmRowMultiple, 2, 8) * kGemmRowMultiple;
  const int64_t stride = depth * filter.element_bytes;
  const double group_ns =
      (RowNs(filter) + static_cast<double>(depth + matrix.columns) * kRoundingNs) * kGemmRowMultiple;
  team.ParallelFor(CeilDiv(rows, kGemmRowMultiple), group_ns, [&](int64_t begin, int64_t end) {
    const Scratch<uint8_t> rounded(block_rows * stride + kRoundingSpill);
    const Scratch<ByteScale> scales(block_rows);
    const int64_t end_row = std::min(end * kGemmRowMultiple, rows);
    for (int64_t row = begin * kGemmRowMultiple; row < end_row; row += block_rows) {
      NarrowBlock block = BlockAt(filter, operands, row, std::min(block_rows, end_row - row));
      const float* in = operands.in + row * depth;
      RoundInput(filter, block.rows, depth, in, filter.adjustment(), rounded.data(), stride, scales.data());
      block.a = rounded.data();
      block.a_stride = stride;
      block.scales = scales.data();
      block.upcoming = in + block.rows * depth;
      block.upcoming_bytes = std::min(block_rows, end_row - row - block.rows) * depth * int64_t{sizeof(float)};
      MultiplyNarrowPanels(block, matrix, filter.MatrixOf(0), 0, matrix.panels);
    }
  });
}

void MultiplyPointwise(Team& team, const PackedFilter& filter, int64_t rows, int64_t depth,
                       const ConvOperands& operands) {
  if (WeightsStayInCache(filter) && (team.threads() == 1 || rows >= 4 * kGemmRowMultiple * team.threads()))
    return MultiplyAsRounded(team, filter, rows, depth, operands);
  // No row spills into the next, which may be another thread's.
  const int64_t stride = RoundUp(depth * filter.element_bytes, kRoundingSpill) + kRoundingSpill;
  const Scratch<uint8_t> rounded(rows * stride);
  const Scratch<ByteScale> scales(rows);
  team.ParallelFor(rows, static_cast<double>(depth) * kRoundingNs, [&](int64_t begin, int64_t end) {
    RoundInput(filter, end - begin, depth, operands.in + begin * depth, filter.adjustment(),
               rounded.data() + begin * stride, stride, scales.data() + begin);
  });
  ForEachNarrowTile(team, filter, rows, [&](const NarrowTile& tile) {
    NarrowBlock block = BlockAt(filter, operands, tile.first_row, tile.rows);
    block.a = rounded.data() + tile.first_row * stride;
    block.a_stride = stride;
    block.scales = scales.data() + tile.first_row;
    MultiplyNarrowPanels(block, filter.matrix, filter.MatrixOf(0), tile.first_panel, tile.end_panel);
  });
}

// The whole input, rounded and with its padding. One more line stands for all those above and below the image.
class RoundedImage {
 public:
  RoundedImage(Team& team, const ConvGeometry& conv, const PackedFilter& filter, const float* in)
      : conv_(conv),
        filter_(filter),
        pixel_bytes_(conv.in_channels * filter.element_bytes),
        lines_(conv.batch * conv.y.in),
        width_(std::max(conv.x.pad_before + conv.x.in, (conv.x.out - 1) * conv.x.stride + conv.x.extent())),
        pitch_(RoundUp(width_ * pixel_bytes_ + kRoundingSpill, kCacheLineBytes)),
        bytes_((lines_ + 1) * pitch_),
        scales_(lines_ + 1) {
    const int64_t count = conv.x.in * conv.in_channels;
    const Scratch<float> repeated(filter.adjusts ? 2 * count : 0);
    const Adjustment adjustment = filter.adjusts ? Adjustment{repeated.data(), repeated.data() + count} : Adjustment();
    if (filter.adjusts) {
      FillWithCopies(repeated.data(), filter.adjustment().factors, conv.in_channels * sizeof(float), conv.x.in);
      std::fill_n(repeated.data() + count, count, 0.0F);
    }
    team.ParallelFor(lines_, static_cast<double>(count) * kRoundingNs, [&](int64_t line, int64_t end) {
      for (; line < end; ++line) RoundLine(line, in + line * count, adjustment);
    });
    scales_.data()[lines_] = {0, kFixedZero};
    std::memset(bytes_.data() + lines_ * pitch_, filter.is_bfloat16 ? 0 : kFixedZero, pitch_);
  }

  // Fills the pointers and the scales of some output pixels, for the rows of the window that are in one pass.
  void FindTaps(int64_t pass, int64_t first_pixel, int64_t pixels, const uint8_t** taps, ByteScale* scales) const {
    const WindowAxis& y = conv_.y;
    const WindowAxis& x = conv_.x;
    const int64_t height = y.kernel / filter_.passes;
    const int64_t step = x.stride * pixel_bytes_;
    int64_t out_line = first_pixel / x.out;
    for (int64_t done = 0, out_x = first_pixel % x.out; done < pixels; ++out_line, out_x = 0) {
      const int64_t count = std::min(x.out - out_x, pixels - done);
      const uint8_t** to = taps + done;
      ByteScale scale{1, kFixedZero};
      for (int64_t ky = pass * height; ky < (pass + 1) * height; ++ky) {
        const int64_t in_y = y.Tap(out_line % y.out, ky);
        const int64_t line = in_y >= 0 && in_y < y.in ? out_line / y.out * y.in + in_y : lines_;
        if (!filter_.fixed || std::isnan(scales_.data()[line].step)) scale = scales_.data()[line];
        for (int64_t kx = 0; kx < x.kernel; kx += filter_.tap_width, to += pixels) {
          const uint8_t* first = bytes_.data() + line * pitch_ + out_x * step + kx * x.dilation * pixel_bytes_;
          for (int64_t i = 0; i < count; ++i) to[i] = first + i * step;
        }
      }
      std::fill_n(scales + done, count, scale);
      done += count;
    }
  }

 private:
  void RoundLine(int64_t line, const float* in, Adjustment adjustment) const {
    uint8_t* const out = bytes_.data() + line * pitch_;
    const int64_t before = conv_.x.pad_before * pixel_bytes_;
    const int64_t end = before + conv_.x.in * pixel_bytes_;
    ByteScale& scale = scales_.data()[line] = {};
    RoundInput(filter_, 1, conv_.x.in * conv_.in_channels, in, adjustment, out + before, pitch_, &scale);
    std::memset(out, static_cast<int>(scale.zero), before);
    std::memset(out + end, static_cast<int>(scale.zero), pitch_ - end);
  }

  const ConvGeometry& conv_;
  const PackedFilter& filter_;
  const int64_t pixel_bytes_;
  const int64_t lines_;
  const int64_t width_;
  const int64_t pitch_;
  const Scratch<uint8_t> bytes_;
  const Scratch<ByteScale> scales_;
};

// A large image goes a band of lines at a time, so that it is multiplied before its rounded form leaves the cache.
// Returns false if it is better whole.
bool ConvolveInBands(Team& team, const ConvGeometry& conv, const PackedFilter& filter, const ConvOperands& operands) {
  const int64_t line_bytes = conv.x.in * conv.in_channels * filter.element_bytes * conv.y.stride;
  const int64_t band = std::max(CacheShare() / line_bytes, 4 * conv.y.extent());
  const int64_t lines = conv.batch * conv.y.out;
  if (lines <= band * team.threads() || !WeightsStayInCache(filter)) return false;
  const int64_t line_floats = conv.x.out * conv.out_channels;
  team.ParallelFor(lines, RowNs(filter) * static_cast<double>(conv.x.out), [&](int64_t line, int64_t end) {
    for (; line < end; line += band)
      ConvolveTile(conv, operands, {line * line_floats, std::min(line + band, end) * line_floats});
  });
  return true;
}

void MultiplyWindows(Team& team, const ConvGeometry& conv, const PackedFilter& filter, const ConvOperands& operands) {
  if (ConvolveInBands(team, conv, filter, operands)) return;
  const RoundedImage image(team, conv, filter, operands.in);
  ForEachNarrowTile(team, filter, conv.batch * conv.y.out * conv.x.out, [&](const NarrowTile& tile) {
    const Scratch<const uint8_t*> taps(filter.taps * tile.rows);
    const Scratch<ByteScale> scales(tile.rows);
    for (int64_t pass = 0; pass < filter.passes; ++pass) {
      image.FindTaps(pass, tile.first_row, tile.rows, taps.data(), scales.data());
      NarrowBlock block = BlockAt(filter, operands, tile.first_row, tile.rows);
      block.tap_rows = taps.data();
      block.a_stride = tile.rows;
      block.taps = filter.taps;
      block.scales = scales.data();
      if (pass > 0) block.residual = block.out;
      if (pass + 1 < filter.passes) block.activation = nullptr;
      MultiplyNarrowPanels(block, filter.matrix, filter.MatrixOf(pass), tile.first_panel, tile.end_panel);
    }
  });
}

}  // namespace

void NarrowConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands) {
  const int64_t pixels = conv.batch * conv.y.out * conv.x.out;
  if (pixels == 0) return;
  const FlushScope flush;
  if (conv.IsDepthwise()) return Int8Depthwise(team, conv, operands);
  const auto& filter = *reinterpret_cast<const PackedFilter*>(operands.packed);
  filter.is_pointwise ? MultiplyPointwise(team, filter, pixels, conv.in_channels, operands)
                      : MultiplyWindows(team, conv, filter, operands);
}

}  // namespace scull::core
