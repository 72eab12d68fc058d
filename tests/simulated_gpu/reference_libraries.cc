#include "tests/simulated_gpu/reference_libraries.h"

#include <algorithm>
#include <bit>
#include <numeric>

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

float ElementOf(const GemmProblem& problem, const void* matrix, int64_t index) {
  if (problem.precision != Precision::kBfloat16) return static_cast<const float*>(matrix)[index];
  return std::bit_cast<float>(uint32_t{static_cast<const uint16_t*>(matrix)[index]} << 16);
}

// `count` vectors of k elements, one after another, however the matrix lies.
std::vector<float> VectorsOf(const GemmProblem& problem, const void* matrix, int64_t first, int64_t count,
                             bool are_whole) {
  std::vector<float> vectors(count * problem.k);
  for (int64_t vector = 0; vector < count; ++vector) {
    for (int64_t i = 0; i < problem.k; ++i)
      vectors[vector * problem.k + i] =
          ElementOf(problem, matrix, first + (are_whole ? vector * problem.k + i : vector + i * count));
  }
  return vectors;
}

}  // namespace

void ColumnMajorGemm(const GemmProblem& problem, const GemmOperands& operands) {
  for (int64_t matrix = 0, at = 0; matrix < problem.batch; ++matrix) {
    const std::vector<float> rows =
        VectorsOf(problem, operands.a, matrix * problem.a_stride, problem.m, problem.transpose_a);
    const std::vector<float> columns =
        VectorsOf(problem, operands.b, matrix * problem.b_stride, problem.n, !problem.transpose_b);
    for (int64_t column = 0; column < problem.n; ++column) {
      for (int64_t row = 0; row < problem.m; ++row, ++at) {
        const float* a = &rows[row * problem.k];
        const double sum = operands.alpha * std::transform_reduce(a, a + problem.k, &columns[column * problem.k], 0.0) +
                           (problem.has_c ? operands.c[at] : 0) + (problem.has_bias ? operands.bias[row] : 0);
        operands.d[at] = static_cast<float>(sum);
      }
    }
  }
}

void StableSort(const PairSort& sort) {
  std::vector<int> order(sort.count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int index) { return sort.keys[index] << (64 - sort.key_bits); });
  for (int place = 0; place < sort.count; ++place) {
    sort.sorted_keys[place] = sort.keys[order[place]];
    sort.sorted_values[place] = sort.values[order[place]];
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
  float* result = std::array{tensors.x, tensors.w, tensors.y}[written];
  if (problem.accumulates) std::copy_n(result, sums.size(), sums.begin());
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
  std::ranges::copy(sums, result);
}

}  // namespace scull::core
