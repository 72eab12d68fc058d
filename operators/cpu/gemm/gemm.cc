#include "operators/cpu/gemm/gemm.h"

#include "operators/cpu/parallel.h"
#include "operators/cpu/transpose.h"
#include "platform/memory/scratch.h"
#include "platform/os/float_mode.h"

namespace scull::core {
namespace {

constexpr int64_t kLargeWeights = 64 << 10;

// A block's rows stay in the first-level cache while the panels pass over them. Weights too large for the second level
// get taller blocks, so that they are fetched less often.
int64_t BlockRows(const PanelLayout& layout) {
  constexpr int64_t kBlockFloats = 4 << 10;
  if (layout.floats() > kLargeWeights) return 8 * kGemmRowMultiple;
  const int64_t row_floats = std::max<int64_t>(layout.depth + layout.columns, 1);
  return std::clamp<int64_t>(kBlockFloats / row_floats / kGemmRowMultiple, layout.floats() < kBlockFloats ? 4 : 2, 8) *
         kGemmRowMultiple;
}

MatrixToPack ToPack(Matrix b, int64_t k, int64_t n, float alpha, const float* bias) {
  return {b.data, b.transposed ? 1 : n, b.transposed ? k : 1, bias, alpha};
}

// For a large `b` and few rows, packing all of it first would cost more than the product. Each block of it is used
// while it is in the cache.
void MultiplyBlockByBlock(Team& team, int64_t m, int64_t n, int64_t k, const float* a, const MatrixToPack& b,
                          float* out, const Epilogue& epilogue) {
  constexpr int64_t kColumnGroup = 32;
  constexpr int64_t kBlockColumns = 8 * kColumnGroup;
  constexpr int64_t kBlockDepth = 128;
  const double group_ns =
      static_cast<double>(kColumnGroup * k) * (static_cast<double>(m) * kMultiplyAddNs + kStreamedElementNs);
  const int64_t groups = CeilDiv(n, kColumnGroup);
  // A share for each thread and no more, since narrow strips of `b` are slow to read.
  const int64_t shares = std::min<int64_t>(team.threads(), team.Shards(groups, group_ns));
  team.ParallelFor(shares, group_ns * static_cast<double>(CeilDiv(groups, shares)), [&](int64_t begin, int64_t end) {
    const Scratch<float> packed(kBlockColumns * (kBlockDepth + 1));
    const int64_t end_column = std::min(groups * end / shares * kColumnGroup, n);
    for (int64_t row = 0; row < k; row += kBlockDepth) {
      for (int64_t column = groups * begin / shares * kColumnGroup; column < end_column; column += kBlockColumns) {
        const PanelLayout layout(std::min(kBlockDepth, k - row), std::min(kBlockColumns, end_column - column));
        MatrixToPack part = b;
        part.data += row * b.depth_stride + column * b.column_stride;
        part.bias = row + layout.depth == k && b.bias != nullptr ? b.bias + column : nullptr;
        PackPanels(part, layout, 0, layout.panels, packed.data());
        const float* residual = row == 0 ? epilogue.residual : out;
        const GemmBlock block{.rows = m,
                              .a = a + row,
                              .a_stride = k,
                              .out = out + column,
                              .out_stride = n,
                              .residual = residual != nullptr ? residual + column : nullptr,
                              .activation = row + layout.depth == k ? epilogue.ActivationIfAny() : nullptr,
                              .bias = Bias::kLast};
        MultiplyPanels(block, layout, packed.data(), 0, layout.panels);
      }
    }
  });
}

}  // namespace

void ForEachGemmTile(Team& team, int64_t rows, const PanelLayout& layout, FunctionRef<void(const GemmTile&)> multiply) {
  if (rows == 0 || layout.panels == 0) return;
  const int64_t block_rows = BlockRows(layout);
  const auto in_blocks = [&](int64_t row, int64_t end_row, int64_t first_panel, int64_t end_panel) {
    for (bool is_first = true; row < end_row; is_first = false) {
      // A short last block joins the one before.
      const int64_t count = end_row - row < block_rows + kGemmRowMultiple ? end_row - row : block_rows;
      multiply(
          {row, count, first_panel, end_panel, layout.panels > 1 && (is_first || layout.floats() > kLargeWeights)});
      row += count;
    }
  };
  // A lone row is bound by loading the weights, not by arithmetic.
  const double total_ns =
      static_cast<double>(layout.floats()) * static_cast<double>(std::max<int64_t>(rows, 3)) * kMultiplyAddNs;
  const int64_t row_groups = std::max<int64_t>(1, rows / kGemmRowMultiple);
  const bool by_rows =
      row_groups >= 4 * int64_t{team.threads()} ? rows * 2 > layout.columns : row_groups >= layout.panels;
  if (by_rows) {
    team.ParallelFor(row_groups, total_ns / static_cast<double>(row_groups), [&](int64_t begin, int64_t end) {
      in_blocks(begin * kGemmRowMultiple, end == row_groups ? rows : end * kGemmRowMultiple, 0, layout.panels);
    });
  } else {
    // The kernel is fastest on pairs of panels, so they stay together unless that would leave a thread short.
    const int64_t threads = team.threads();
    const int64_t grain = layout.panels % (2 * threads) == 0 || layout.panels >= 16 * threads ? 2 : 1;
    const int64_t grains = CeilDiv(layout.panels, grain);
    team.ParallelFor(grains, total_ns / static_cast<double>(grains), [&](int64_t begin, int64_t end) {
      in_blocks(0, rows, begin * grain, std::min(end * grain, layout.panels));
    });
  }
}

void PackMatrix(Team& team, Matrix b, float alpha, const PanelLayout& layout, float* packed, const float* bias) {
  const FlushScope flush(layout.depth * layout.columns >= kWorthFlushing);
  const MatrixToPack matrix = ToPack(b, layout.depth, layout.columns, alpha, bias);
  team.ParallelFor(layout.panels, static_cast<double>(layout.Offset(1)) * kStreamedElementNs,
                   [&](int64_t begin, int64_t end) { PackPanels(matrix, layout, begin, end, packed); });
}

void GemmPacked(Team& team, int64_t m, Matrix a, const PanelLayout& layout, const float* packed, float* out,
                const Epilogue& epilogue) {
  const float* residual = epilogue.residual;
  const Activation* activation = epilogue.ActivationIfAny();
  const FlushScope flush(m * layout.depth * layout.columns >= kWorthFlushing);
  const bool needs_transpose = a.transposed && m > 1 && layout.depth > 1;
  const Scratch<float> transposed(needs_transpose ? m * layout.depth : 0);
  if (needs_transpose) Transpose(team, 1, layout.depth, m, a.data, transposed.data());
  const float* rows = needs_transpose ? transposed.data() : a.data;
  ForEachGemmTile(team, m, layout, [&](const GemmTile& tile) {
    const GemmBlock block{.rows = tile.rows,
                          .a = rows + tile.first_row * layout.depth,
                          .a_stride = layout.depth,
                          .out = out + tile.first_row * layout.columns,
                          .out_stride = layout.columns,
                          .residual = residual != nullptr ? residual + tile.first_row * layout.columns : nullptr,
                          .activation = activation,
                          .bias = Bias::kLast,
                          .weights_are_cold = tile.weights_are_cold};
    MultiplyPanels(block, layout, packed, tile.first_panel, tile.end_panel);
  });
}

void Gemm(Team& team, int64_t m, int64_t n, int64_t k, Matrix a, Matrix b, float alpha, float* out,
          const Epilogue& epilogue) {
  const FlushScope flush(m * n * k >= kWorthFlushing);
  const bool is_bare =
      epilogue.bias == nullptr && epilogue.residual == nullptr && epilogue.ActivationIfAny() == nullptr;
  // Only the right operand is packed. If that is large and transposed, the transposed product reads it where it lies.
  if (is_bare && b.transposed && 2 * m <= n && m >= 8 && 2 * m <= k) {
    const PanelLayout layout(k, m);
    const Scratch<float> packed(layout.floats());
    const Scratch<float> product(n * m);
    PackMatrix(team, {a.data, !a.transposed}, alpha, layout, packed.data());
    GemmPacked(team, n, {b.data}, layout, packed.data(), product.data());
    return Transpose(team, 1, n, m, product.data(), out);
  }
  if (!a.transposed && k * n > kLargeWeights && m <= 4 * kGemmRowMultiple) {
    return MultiplyBlockByBlock(team, m, n, k, a.data, ToPack(b, k, n, alpha, epilogue.bias), out, epilogue);
  }
  const PanelLayout layout(k, n);
  const Scratch<float> packed(layout.floats());
  PackMatrix(team, b, alpha, layout, packed.data(), epilogue.bias);
  GemmPacked(team, m, a, layout, packed.data(), out, epilogue);
}

}  // namespace scull::core
