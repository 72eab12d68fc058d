#include "operators/cpu/gemm.h"

#include "operators/cpu/parallel.h"
#include "operators/cpu/transpose.h"
#include "platform/scratch.h"

namespace scull::core {
namespace {

// A block's rows stay in the first-level cache while the panels pass over them. Weights too large for the second level
// get taller blocks, so that they are fetched less often.
int64_t BlockRows(const PanelLayout& layout) {
  constexpr int64_t kLargeWeights = 64 << 10;
  constexpr int64_t kBlockFloats = 4 << 10;
  if (layout.floats() > kLargeWeights) return 8 * kGemmRowMultiple;
  const int64_t row_floats = std::max<int64_t>(layout.depth + layout.columns, 1);
  return std::clamp<int64_t>(kBlockFloats / row_floats / kGemmRowMultiple, layout.floats() < kBlockFloats ? 4 : 2, 8) *
         kGemmRowMultiple;
}

}  // namespace

void ForEachGemmPiece(Team& team, int64_t rows, const PanelLayout& layout,
                      FunctionRef<void(const GemmPiece&)> multiply) {
  if (rows == 0 || layout.panels == 0) return;
  const int64_t block_rows = BlockRows(layout);
  const auto in_blocks = [&](int64_t row, int64_t end_row, int64_t first_panel, int64_t end_panel) {
    while (row < end_row) {
      // A short last block joins the one before, so that it can still overlap its last tile.
      const int64_t count = end_row - row < block_rows + kGemmRowMultiple ? end_row - row : block_rows;
      multiply({row, count, first_panel, end_panel});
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
    team.ParallelFor(layout.panels, total_ns / static_cast<double>(layout.panels),
                     [&](int64_t begin, int64_t end) { in_blocks(0, rows, begin, end); });
  }
}

void PackMatrix(Team& team, Matrix b, float alpha, const PanelLayout& layout, float* packed) {
  const MatrixToPack matrix{.data = b.data,
                            .depth_stride = b.transposed ? 1 : layout.columns,
                            .column_stride = b.transposed ? layout.depth : 1,
                            .scale = alpha};
  team.ParallelFor(layout.panels, static_cast<double>(layout.Offset(1)) * kStreamedElementNs,
                   [&](int64_t begin, int64_t end) { PackPanels(matrix, layout, begin, end, packed); });
}

void GemmPacked(Team& team, int64_t m, Matrix a, const PanelLayout& layout, const float* packed, float* out) {
  const bool needs_transpose = a.transposed && m > 1 && layout.depth > 1;
  const Scratch<float> transposed(needs_transpose ? m * layout.depth : 0);
  if (needs_transpose) Transpose(team, 1, layout.depth, m, a.data, transposed.data());
  const float* rows = needs_transpose ? transposed.data() : a.data;
  ForEachGemmPiece(team, m, layout, [&](const GemmPiece& piece) {
    const GemmBlock block{.rows = piece.rows,
                          .a = rows + piece.first_row * layout.depth,
                          .a_stride = layout.depth,
                          .out = out + piece.first_row * layout.columns,
                          .out_stride = layout.columns};
    MultiplyPanels(block, layout, packed, piece.first_panel, piece.end_panel);
  });
}

void Gemm(Team& team, int64_t m, int64_t n, int64_t k, Matrix a, Matrix b, float alpha, float* out) {
  // Only the right operand is packed. If that is large and transposed, the transposed product reads it where it lies.
  if (b.transposed && 2 * m <= n && m >= 8 && 2 * m <= k) {
    const PanelLayout layout(k, m);
    const Scratch<float> packed(layout.floats());
    const Scratch<float> product(n * m);
    PackMatrix(team, {a.data, !a.transposed}, alpha, layout, packed.data());
    GemmPacked(team, n, {b.data}, layout, packed.data(), product.data());
    return Transpose(team, 1, n, m, product.data(), out);
  }
  const PanelLayout layout(k, n);
  const Scratch<float> packed(layout.floats());
  PackMatrix(team, b, alpha, layout, packed.data());
  GemmPacked(team, m, a, layout, packed.data(), out);
}

}  // namespace scull::core
