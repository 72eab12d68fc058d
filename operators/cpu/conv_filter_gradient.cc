// The gradient of a convolution's filter is a sum over all output pixels. They are dealt out in shards, each with a sum
// of its own, and these are added in order.
#include <algorithm>

#include "operators/cpu/convolution.h"
#include "operators/cpu/outer_products.h"
#include "operators/cpu/parallel.h"
#include "operators/cpu/pixel_loops.h"
#include "platform/scratch.h"

namespace scull::core {
namespace {

// Shards beyond the first may hold this many weights between them. Larger filters get fewer shards.
constexpr int64_t kSpareWeights = 16 << 20;

template <typename T>
struct Problem {
  const ConvGeometry& conv;
  const T* in;
  const T* out_gradient;

  // The input line that kernel row `ky` of an output line reads. Null in the padding.
  const T* InputLine(int64_t line, int64_t ky) const {
    const int64_t y = conv.y.Tap(line % conv.y.out, ky);
    if (y < 0 || y >= conv.y.in) return nullptr;
    return in + (line / conv.y.out * conv.y.in + y) * conv.x.in * conv.in_channels;
  }
};

// `sums` is [tap, channel].
template <typename T>
void AddDepthwiseLines(const Problem<T>& problem, int64_t first_line, int64_t end_line, T* sums) {
  const ConvGeometry& conv = problem.conv;
  const int64_t channels = conv.in_channels;
  for (int64_t line = first_line; line < end_line; ++line) {
    for (int64_t tap = 0; tap < conv.window(); ++tap) {
      const T* in = problem.InputLine(line, tap / conv.x.kernel);
      const int64_t kx = tap % conv.x.kernel;
      const auto [begin, end] = conv.x.WindowsWithTap(kx, conv.x.out, conv.x.in);
      if (in == nullptr || begin >= end) continue;
      PixelLoops<T>::Best().add_products(
          end - begin, channels, {in + conv.x.Tap(begin, kx) * channels, conv.x.stride * channels},
          {problem.out_gradient + (line * conv.x.out + begin) * channels, channels}, {sums + tap * channels, 0});
    }
  }
}

template <typename T>
void AddProducts(const OuterProducts<T>& products, T* sums) {
  if constexpr (std::is_same_v<T, float>) {
    AddOuterProducts(products, sums);
  } else {
    for (int64_t i = 0; i < products.lines * products.pixels; ++i) {
      const T* window =
          products.image + i / products.pixels * products.line_stride + i % products.pixels * products.pixel_stride;
      for (int64_t element = 0; element < products.window; ++element) {
        for (int64_t column = 0; column < products.columns; ++column) {
          sums[element * products.columns + column] +=
              window[products.offsets[element]] * products.rows[i * products.row_stride + column];
        }
      }
    }
  }
}

// Copies `height` lines of `width` pixels from the padded image, beginning with the first that `line` reads.
template <typename T>
void CopyPadded(const Problem<T>& problem, int64_t line, int64_t height, int64_t width, T* to) {
  const ConvGeometry& conv = problem.conv;
  const int64_t channels = conv.in_channels;
  const int64_t before = std::min(conv.x.pad_before, width);
  const int64_t inside = std::min(conv.x.in, width - before);
  const int64_t top = conv.y.Start(line % conv.y.out);
  for (int64_t y = top; y < top + height; ++y, to += width * channels) {
    if (y < 0 || y >= conv.y.in) {
      std::fill_n(to, width * channels, T{0});
      continue;
    }
    std::fill_n(to, before * channels, T{0});
    std::copy_n(problem.in + (line / conv.y.out * conv.y.in + y) * conv.x.in * channels, inside * channels,
                to + before * channels);
    std::fill(to + (before + inside) * channels, to + width * channels, T{0});
  }
}

// `sums` is [group, tap, input, output].
template <typename T>
void AddDenseLines(const Problem<T>& problem, int64_t first_line, int64_t end_line, T* sums) {
  constexpr int64_t kBlockPixels = 192;  // Enough to pay for adding to the sums, and a panel stays in the cache.
  const ConvGeometry& conv = problem.conv;
  const int64_t block_lines = std::min(CeilDiv(kBlockPixels, conv.x.out), conv.y.out);
  const auto height_of = [&](int64_t lines) { return (lines - 1) * conv.y.stride + conv.y.extent(); };
  const int64_t width = (conv.x.out - 1) * conv.x.stride + conv.x.extent();
  const int64_t inputs = conv.group_inputs();
  const int64_t outputs = conv.group_outputs();
  const int64_t window = conv.window() * inputs;
  const Scratch<T> padded(height_of(block_lines) * width * conv.in_channels);
  const Scratch<int64_t> offsets(window);
  for (int64_t i = 0; i < window; ++i) {
    const int64_t tap = i / inputs;
    const int64_t pixel = tap / conv.x.kernel * conv.y.dilation * width + tap % conv.x.kernel * conv.x.dilation;
    offsets.data()[i] = pixel * conv.in_channels + i % inputs;
  }
  for (int64_t line = first_line, lines = 0; line < end_line; line += lines) {
    lines = std::min({block_lines, end_line - line, conv.y.out - line % conv.y.out});
    CopyPadded(problem, line, height_of(lines), width, padded.data());
    for (int64_t group = 0; group < conv.groups; ++group) {
      AddProducts<T>({.lines = lines,
                      .pixels = conv.x.out,
                      .image = padded.data() + group * inputs,
                      .line_stride = conv.y.stride * width * conv.in_channels,
                      .pixel_stride = conv.x.stride * conv.in_channels,
                      .offsets = offsets.data(),
                      .window = window,
                      .rows = problem.out_gradient + line * conv.x.out * conv.out_channels + group * outputs,
                      .row_stride = conv.out_channels,
                      .columns = outputs},
                     sums + group * window * outputs);
    }
  }
}

}  // namespace

template <typename T>
void FilterGradient(Team& team, const ConvGeometry& conv, const T* in, const T* out_gradient, T* filter_gradient) {
  if (conv.transposed) return FilterGradient(team, conv.Adjoint(), out_gradient, in, filter_gradient);
  const Problem<T> problem{conv, in, out_gradient};
  const int64_t inputs = conv.group_inputs();
  const int64_t weights = conv.out_channels * conv.window() * inputs;
  const int64_t lines = conv.batch * conv.y.out;
  const double line_ns = static_cast<double>(conv.x.out) * static_cast<double>(weights) * 2 * kMultiplyAddNs;
  const int64_t shards = std::clamp<int64_t>(team.Pieces(lines, line_ns), 1,
                                             std::min<int64_t>(team.threads(), 1 + kSpareWeights / weights));
  const Scratch<T> sums(shards * weights);
  team.ParallelFor(shards, line_ns * static_cast<double>(CeilDiv(lines, shards)), [&](int64_t begin, int64_t end) {
    for (int64_t shard = begin; shard < end; ++shard) {
      T* own = sums.data() + shard * weights;
      std::fill_n(own, weights, T{0});
      const int64_t first_line = lines * shard / shards;
      const int64_t end_line = lines * (shard + 1) / shards;
      if (conv.IsDepthwise()) {
        AddDepthwiseLines(problem, first_line, end_line, own);
      } else {
        AddDenseLines(problem, first_line, end_line, own);
      }
    }
  });
  for (int64_t shard = 1; shard < shards; ++shard) {
    PixelLoops<T>::Best().add(weights, sums.data() + shard * weights, sums.data());
  }
  // Depthwise sums are those of one group whose outputs are the channels.
  const int64_t outputs = conv.IsDepthwise() ? conv.out_channels : conv.group_outputs();
  for (int64_t output = 0; output < conv.out_channels; ++output) {
    const T* of_output = sums.data() + output / outputs * conv.window() * inputs * outputs + output % outputs;
    for (int64_t input = 0; input < inputs; ++input) {
      for (int64_t tap = 0; tap < conv.window(); ++tap)
        *filter_gradient++ = of_output[(tap * inputs + input) * outputs];
    }
  }
}

template void FilterGradient(Team&, const ConvGeometry&, const float*, const float*, float*);
template void FilterGradient(Team&, const ConvGeometry&, const double*, const double*, double*);

}  // namespace scull::core
