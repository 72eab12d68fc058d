#include "tests/simulated_gpu/reference_libraries.h"

#include <algorithm>

namespace scull::core {
namespace {

// One tap of one window, for all filters. The offsets are those of the first channel and the first filter.
void AddTap(const ConvProblem& problem, const ConvTensors& tensors, int64_t x, int64_t w, int64_t y, double* sums) {
  const int64_t depth = problem.channels / problem.groups;
  const int64_t filter_size = depth * problem.window[0] * problem.window[1];
  const int64_t group_filters = problem.filters / problem.groups;
  for (int64_t group = 0; group < problem.groups; ++group, x += depth) {
    for (int64_t k = 0; k < group_filters; ++k, w += filter_size, ++y) {
      if (problem.result == ConvProblem::kY) {
        float sum = 0;
        for (int64_t c = 0; c < depth; ++c) sum += tensors.x[x + c] * tensors.w[w + c];
        sums[y] += sum;
      } else if (problem.result == ConvProblem::kX) {
        for (int64_t c = 0; c < depth; ++c) sums[x + c] += tensors.y[y] * tensors.w[w + c];
      } else {
        for (int64_t c = 0; c < depth; ++c) sums[w + c] += tensors.y[y] * tensors.x[x + c];
      }
    }
  }
}

}  // namespace

// Element (row, column) of a matrix is at row + column * ld.
void ColumnMajorGemm(const SgemmCall& call) {
  for (int64_t matrix = 0; matrix < call.batch; ++matrix) {
    const float* a = call.a + matrix * call.a_stride;
    const float* b = call.b + matrix * call.b_stride;
    for (int64_t column = 0; column < call.n; ++column) {
      for (int64_t row = 0; row < call.m; ++row) {
        double sum = 0;
        for (int64_t i = 0; i < call.k; ++i) {
          sum += double{a[call.transpose_a ? i + row * call.lda : row + i * call.lda]} *
                 b[call.transpose_b ? column + i * call.ldb : i + column * call.ldb];
        }
        call.c[row + (matrix * call.n + column) * call.ldc] = static_cast<float>(call.alpha * sum);
      }
    }
  }
}

std::array<int64_t, 3> ConvElements(const ConvProblem& problem) {
  const int64_t batch = problem.batch;
  return {batch * problem.image[0] * problem.image[1] * problem.channels,
          int64_t{problem.filters} * problem.window[0] * problem.window[1] * (problem.channels / problem.groups),
          batch * problem.OutputSize(0) * problem.OutputSize(1) * problem.filters};
}

void CrossCorrelate(const ConvProblem& problem, const ConvTensors& tensors) {
  const int written = problem.result == ConvProblem::kX ? 0 : problem.result == ConvProblem::kW ? 1 : 2;
  std::vector<double> sums(ConvElements(problem)[written]);
  const int64_t height = problem.OutputSize(0);
  const int64_t width = problem.OutputSize(1);
  for (int64_t pixel = 0; pixel < problem.batch * height * width; ++pixel) {
    for (int tap = 0; tap < problem.window[0] * problem.window[1]; ++tap) {
      const int r = tap / problem.window[1];
      const int s = tap % problem.window[1];
      const int64_t row =
          pixel / width % height * problem.stride[0] - problem.padding[0] + int64_t{r} * problem.dilation[0];
      const int64_t column = pixel % width * problem.stride[1] - problem.padding[1] + int64_t{s} * problem.dilation[1];
      if (row < 0 || row >= problem.image[0] || column < 0 || column >= problem.image[1]) continue;
      const int64_t source = (pixel / width / height * problem.image[0] + row) * problem.image[1] + column;
      AddTap(problem, tensors, source * problem.channels, int64_t{tap} * (problem.channels / problem.groups),
             pixel * problem.filters, sums.data());
    }
  }
  std::ranges::copy(sums, std::array{tensors.x, tensors.w, tensors.y}[written]);
}

}  // namespace scull::core
