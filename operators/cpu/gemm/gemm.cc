#include "operators/cpu/gemm/gemm.h"

#include "operators/cpu/parallel.h"
#include "operators/cpu/transpose.h"
#include "platform/memory/scratch.h"
#include "platform/os/float_mode.h"
#include "platform/os/machine.h"

namespace scull::core {
namespace {

constexpr int64_t kLargeWeights = 64 << 10;

// A block's rows stay in the first-level cache while the panels pass over them.
int64_t BlockRows(const PanelLayout& layout) {
  constexpr int64_t kBlockFloats = 4 << 10;
  const int64_t row_floats = std::max<int64_t>(layout.depth + layout.columns, 1);
  return std::clamp<int64_t>(kBlockFloats / row_floats / kGemmRowMultiple, layout.floats() < kBlockFloats ? 4 : 2, 8) *
         kGemmRowMultiple;
}

bool AreRowsCold(int64_t rows, const PanelLayout& layout) {
  return rows * (layout.depth + layout.columns) > 2 * kLargeWeights;
}

// The kernel is fastest on pairs of panels, so they stay together unless that would leave a thread short.
int64_t PanelGrain(const PanelLayout& layout, int64_t sharers) {
  return layout.panels % (2 * sharers) == 0 || layout.panels >= 16 * sharers || sharers == 1 ? 2 : 1;
}

// Weights that do not stay in the second-level cache are fetched anew for each block of rows, so the blocks are as tall
// as that cache allows, however many threads there are. Threads that lack a block of their own split one's columns.
void ForEachTallTile(Team& team, int64_t rows, const PanelLayout& layout, double total_ns,
                     FunctionRef<void(const GemmTile&)> multiply) {
  constexpr int64_t kShortest = 4 * kGemmRowMultiple;
  static const int64_t kTallest = (OwnCacheBytes() >= (1 << 20) ? 12 : 7) * kGemmRowMultiple;
  const int64_t threads = team.threads();
  int64_t blocks = CeilDiv(rows, kTallest);
  if (rows >= RoundUp(blocks, threads) * kShortest) blocks = RoundUp(blocks, threads);
  const int64_t grain = PanelGrain(layout, blocks % threads == 0 ? 1 : threads);
  const int64_t grains = CeilDiv(layout.panels, grain);
  // Spare parts let a thread take over from a slow one, but each has to read its block's rows again.
  const int64_t parts = std::min(grains, CeilDiv((rows < kShortest ? 8 : 4) * threads, blocks));
  const auto row_at = [&](int64_t block) { return block == blocks ? rows : rows * block / blocks / 6 * 6; };
  const auto panel_at = [&](int64_t part) { return std::min(grains * part / parts * grain, layout.panels); };
  team.ParallelFor(blocks * parts, total_ns / static_cast<double>(blocks * parts), [&](int64_t begin, int64_t end) {
    for (int64_t block = begin / parts; block * parts < end; ++block) {
      multiply({row_at(block), row_at(block + 1) - row_at(block), panel_at(std::max<int64_t>(begin - block * parts, 0)),
                panel_at(std::min(end - block * parts, parts)), /*weights_are_cold=*/true, AreRowsCold(rows, layout)});
    }
  });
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
  // A lone row is bound by loading the weights, not by arithmetic.
  const double total_ns =
      static_cast<double>(layout.floats()) * static_cast<double>(std::max<int64_t>(rows, 3)) * kMultiplyAddNs;
  // Many rows make it worth keeping larger weights in the second-level cache.
  static const int64_t kKeptWeights = std::max(kLargeWeights, OwnCacheBytes() / 10);
  const bool has_many_rows = rows >= 16 * kGemmRowMultiple * team.threads();
  if (layout.floats() > (has_many_rows ? kKeptWeights : kLargeWeights) && layout.panels > 1)
    return ForEachTallTile(team, rows, layout, total_ns, multiply);
  const int64_t block_rows = BlockRows(layout);
  const auto in_blocks = [&](int64_t row, int64_t end_row, int64_t first_panel, int64_t end_panel) {
    for (bool is_first = true; row < end_row; is_first = false) {
      // A short last block joins the one before.
      const int64_t count = end_row - row < block_rows + kGemmRowMultiple ? end_row - row : block_rows;
      multiply({row, count, first_panel, end_panel, layout.panels > 1 && is_first, AreRowsCold(rows, layout)});
      row += count;
    }
  };
  const int64_t row_groups = std::max<int64_t>(1, rows / kGemmRowMultiple);
  const bool by_rows =
      row_groups >= 4 * int64_t{team.threads()} ? rows * 2 > layout.columns : row_groups >= layout.panels;
  if (by_rows) {
    team.ParallelFor(row_groups, total_ns / static_cast<double>(row_groups), [&](int64_t begin, int64_t end) {
      in_blocks(begin * kGemmRowMultiple, end == row_groups ? rows : end * kGemmRowMultiple, 0, layout.panels);
    });
  } else {
    const int64_t grain = PanelGrain(layout, team.threads());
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
                          .weights_are_cold = tile.weights_are_cold,
                          .rows_are_cold = tile.rows_are_cold};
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
