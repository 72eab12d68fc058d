// The gradient of a convolution's filter is a sum over all output pixels. They are dealt out in shards, each with a sum
// of its own, and these are added in order.
#include <algorithm>

#include "operators/cpu/convolution.h"
#include "operators/cpu/parallel.h"
#include "operators/cpu/pixel_loops.h"
#include "operators/cpu/typed_gemm.h"
#include "platform/scratch.h"

namespace scull::core {
namespace {

// Shards beyond the first may hold this many weights between them. Larger filters share out each product instead.
constexpr int64_t kSpareWeights = 4 << 20;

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

// Writes one group's part of the windows of an output line, as [pixel, tap, input].
template <typename T>
void CopyWindows(const Problem<T>& problem, int64_t group, int64_t line, T* windows) {
  const ConvGeometry& conv = problem.conv;
  const WindowAxis& x = conv.x;
  const int64_t inputs = conv.group_inputs();
  const int64_t row = x.kernel * inputs;
  const bool rows_are_contiguous = conv.groups == 1 && x.dilation == 1;
  for (int64_t ky = 0; ky < conv.y.kernel; ++ky) {
    const T* in = problem.InputLine(line, ky);
    for (int64_t out_x = 0; out_x < x.out; ++out_x) {
      T* to = windows + (out_x * conv.y.kernel + ky) * row;
      if (in != nullptr && rows_are_contiguous && x.Start(out_x) >= 0 && x.Start(out_x) + x.kernel <= x.in) {
        std::copy_n(in + x.Start(out_x) * inputs, row, to);
        continue;
      }
      for (int64_t kx = 0; kx < x.kernel; ++kx, to += inputs) {
        const int64_t in_x = x.Tap(out_x, kx);
        if (in == nullptr || in_x < 0 || in_x >= x.in) {
          std::fill_n(to, inputs, T{0});
        } else {
          std::copy_n(in + in_x * conv.in_channels + group * inputs, inputs, to);
        }
      }
    }
  }
}

// `sums` is [output, tap, input]. A block of lines is one product for each group, of its gradients and its windows.
template <typename T>
void AddDenseLines(Team& team, const Problem<T>& problem, int64_t first_line, int64_t end_line, T* sums) {
  constexpr int64_t kBlockPixels = 384;  // Deep enough to pay for adding the product, and a panel stays in the cache.
  const ConvGeometry& conv = problem.conv;
  const int64_t block_lines = CeilDiv(kBlockPixels, conv.x.out);
  const int64_t outputs = conv.group_outputs();
  const int64_t columns = conv.window() * conv.group_inputs();
  const bool input_is_windows = conv.groups == 1 && conv.y.IsPointwise() && conv.x.IsPointwise();
  const Scratch<T> windows(input_is_windows ? 0 : block_lines * conv.x.out * columns);
  const Scratch<T> group_gradients(conv.groups == 1 ? 0 : block_lines * conv.x.out * outputs);
  const Scratch<T> product(outputs * columns);
  for (int64_t line = first_line; line < end_line; line += block_lines) {
    const int64_t lines = std::min(block_lines, end_line - line);
    const int64_t pixels = lines * conv.x.out;
    const T* gradients = problem.out_gradient + line * conv.x.out * conv.out_channels;
    for (int64_t group = 0; group < conv.groups; ++group) {
      for (int64_t i = 0; i < lines && !input_is_windows; ++i) {
        CopyWindows(problem, group, line + i, windows.data() + i * conv.x.out * columns);
      }
      for (int64_t p = 0; p < pixels && conv.groups > 1; ++p) {
        std::copy_n(gradients + p * conv.out_channels + group * outputs, outputs, group_gradients.data() + p * outputs);
      }
      TypedGemm<T>(team, outputs, columns, pixels, conv.groups == 1 ? gradients : group_gradients.data(), true,
                   input_is_windows ? problem.in + line * conv.x.out * columns : windows.data(), false, product.data());
      PixelLoops<T>::Best().add(outputs * columns, product.data(), sums + group * outputs * columns);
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
    Team alone;
    for (int64_t shard = begin; shard < end; ++shard) {
      T* own = sums.data() + shard * weights;
      std::fill_n(own, weights, T{0});
      const int64_t first_line = lines * shard / shards;
      const int64_t end_line = lines * (shard + 1) / shards;
      if (conv.IsDepthwise()) {
        AddDepthwiseLines(problem, first_line, end_line, own);
      } else {
        AddDenseLines(shards == team.threads() ? alone : team, problem, first_line, end_line, own);
      }
    }
  });
  for (int64_t shard = 1; shard < shards; ++shard) {
    PixelLoops<T>::Best().add(weights, sums.data() + shard * weights, sums.data());
  }
  const int64_t output_step = conv.IsDepthwise() ? 1 : conv.window() * inputs;
  const int64_t tap_step = conv.IsDepthwise() ? conv.out_channels : inputs;
  for (int64_t output = 0; output < conv.out_channels; ++output) {
    for (int64_t input = 0; input < inputs; ++input) {
      const T* from = sums.data() + output * output_step + input;
      for (int64_t tap = 0; tap < conv.window(); ++tap) *filter_gradient++ = from[tap * tap_step];
    }
  }
}

template void FilterGradient(Team&, const ConvGeometry&, const float*, const float*, float*);
template void FilterGradient(Team&, const ConvGeometry&, const double*, const double*, double*);

}  // namespace scull::core
