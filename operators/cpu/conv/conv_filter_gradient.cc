// The gradient of a convolution's filter is a sum over all output pixels. They are dealt out in shards, each with a sum
// of its own, and these are added in order.
#include <algorithm>
#include <atomic>
#include <numeric>

#include "operators/cpu/conv/convolution.h"
#include "operators/cpu/gemm/gemm_kernel.h"
#include "operators/cpu/padded_lines.h"
#include "operators/cpu/parallel.h"
#include "operators/cpu/pixel_loops.h"
#include "platform/memory/scratch.h"
#include "platform/os/float_mode.h"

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

// Adds windows^T * gradient to `sums`. The block's rows are a window's elements, and its depth runs over the pixels.
void AddProducts(const float* const* windows, int64_t window, int64_t lines, int64_t pixels, int64_t pixel_stride,
                 const float* gradient, int64_t gradient_stride, int64_t outputs, float* sums) {
  const PanelLayout layout(lines * pixels, outputs, /*may_be_narrow=*/false);
  const Scratch<float> packed(layout.floats());
  PackPanels({gradient, gradient_stride, 1}, layout, 0, layout.panels, packed.data());
  const GemmBlock block{.rows = window,
                        .tap_rows = windows,
                        .a_stride = window,
                        .taps = lines,
                        .a_step = pixel_stride,
                        .out = sums,
                        .out_stride = outputs,
                        .residual = sums};
  MultiplyPanels(block, layout, packed.data(), 0, layout.panels);
}

void AddProducts(const double* const* windows, int64_t window, int64_t lines, int64_t pixels, int64_t pixel_stride,
                 const double* gradient, int64_t gradient_stride, int64_t outputs, double* sums) {
  for (int64_t i = 0; i < lines * pixels; ++i, gradient += gradient_stride) {
    for (int64_t element = 0; element < window; ++element) {
      const double x = windows[i / pixels * window + element][i % pixels * pixel_stride];
      for (int64_t output = 0; output < outputs; ++output) sums[element * outputs + output] += x * gradient[output];
    }
  }
}

// `sums` is [group, tap, input, output].
template <typename T>
void AddDenseLines(const Problem<T>& problem, int64_t first_line, int64_t end_line, T* sums) {
  constexpr int64_t kBlockPixels = 192;  // Enough to pay for adding to the sums, and a panel stays in the cache.
  const ConvGeometry& conv = problem.conv;
  const int64_t block_lines = std::min(CeilDiv(kBlockPixels, conv.x.out), conv.y.out);
  const int64_t inputs = conv.group_inputs();
  const int64_t outputs = conv.group_outputs();
  const int64_t window = conv.window() * inputs;
  const PaddedLines<T> padded(conv, problem.in, block_lines);
  // By group and line, the elements of the line's first window.
  const Scratch<const T*> windows(conv.groups * block_lines * window);
  for (int64_t i = 0; i < conv.groups * block_lines * conv.window(); ++i) {
    const int64_t tap = i % conv.window();
    const int64_t y = i / conv.window() % block_lines * conv.y.stride + tap / conv.x.kernel * conv.y.dilation;
    const T* pixel =
        padded.data() + y * padded.line_stride() + tap % conv.x.kernel * conv.x.dilation * conv.in_channels;
    std::iota(windows.data() + i * inputs, windows.data() + (i + 1) * inputs,
              pixel + i / conv.window() / block_lines * inputs);
  }
  for (int64_t line = first_line, lines = 0; line < end_line; line += lines) {
    lines = std::min({block_lines, end_line - line, conv.y.out - line % conv.y.out});
    padded.Load(line, lines);
    for (int64_t group = 0; group < conv.groups; ++group) {
      AddProducts(windows.data() + group * block_lines * window, window, lines, conv.x.out,
                  conv.x.stride * conv.in_channels,
                  problem.out_gradient + line * conv.x.out * conv.out_channels + group * outputs, conv.out_channels,
                  outputs, sums + group * window * outputs);
    }
  }
}

// Returns false if Winograd's way was taken and had to be given up.
template <typename T>
bool AddShard(const Problem<T>& problem, int64_t shard, int64_t shards, bool must_be_direct, T* sums) {
  const ConvGeometry& conv = problem.conv;
  if constexpr (std::is_same_v<T, float>) {
    // It pays if the tiles are many and mostly full, and the sums at 36 points stay in the cache.
    const int64_t tiles = conv.batch * CeilDiv(conv.y.out, 4) * CeilDiv(conv.x.out, 4);
    if (!must_be_direct && conv.SuitsWinograd() && tiles >= 32 * shards && std::min(conv.y.out, conv.x.out) >= 6 &&
        conv.in_channels * conv.out_channels <= 128 * 128) {
      return AddWinogradFilterGradient(conv, problem.in, problem.out_gradient, tiles * shard / shards,
                                       tiles * (shard + 1) / shards, sums);
    }
  }
  const int64_t lines = conv.batch * conv.y.out;
  (conv.IsDepthwise() ? AddDepthwiseLines<T> : AddDenseLines<T>)(problem, lines * shard / shards,
                                                                 lines * (shard + 1) / shards, sums);
  return true;
}

}  // namespace

template <typename T>
void FilterGradient(Team& team, const ConvGeometry& conv, const T* in, const T* out_gradient, T* filter_gradient) {
  if (conv.transposed) return FilterGradient(team, conv.Adjoint(), out_gradient, in, filter_gradient);
  const FlushScope flush(std::is_same_v<T, float>);
  const Problem<T> problem{conv, in, out_gradient};
  const int64_t inputs = conv.group_inputs();
  const int64_t weights = conv.out_channels * conv.window() * inputs;
  const int64_t lines = conv.batch * conv.y.out;
  const double line_ns = static_cast<double>(conv.x.out) * static_cast<double>(weights) * 2 * kMultiplyAddNs;
  const int64_t shards = std::clamp<int64_t>(team.Shards(lines, line_ns), 1,
                                             std::min<int64_t>(team.threads(), 1 + kSpareWeights / weights));
  const Scratch<T> sums(shards * weights);
  const auto sum_shards = [&](bool must_be_direct) {
    std::atomic<bool> is_whole = true;
    team.ParallelFor(shards, line_ns * static_cast<double>(CeilDiv(lines, shards)), [&](int64_t begin, int64_t end) {
      for (int64_t shard = begin; shard < end; ++shard) {
        T* own = sums.data() + shard * weights;
        std::fill_n(own, weights, T{0});
        if (!AddShard(problem, shard, shards, must_be_direct, own)) is_whole = false;
      }
    });
    return is_whole.load();
  };
  // The two ways cut their shards differently, so all of them are done again.
  if (!sum_shards(/*must_be_direct=*/false)) sum_shards(/*must_be_direct=*/true);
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
