#include "operators/cpu/gemm/gemm_kernel.h"

#include <algorithm>
#include <array>
#include <utility>

#include "platform/arithmetic.h"
#include "platform/memory/allocator.h"
#include "platform/os/machine.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/gemm/gemm_kernel.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

constexpr bool kHas32Registers = kLanes == 16 || HWY_ARCH_ARM_A64;
HWY_ALIGN constexpr float kNoBias[3 * kLanes] = {};

// A tile of four vectors spans two panels. It loads a third less for each FMA than one of two, and needs 32 registers.
template <int Vectors>
constexpr int kPanelsOfTile = Vectors == 4 ? 2 : 1;
template <int Vectors>
constexpr int64_t kPanelWidth = int64_t{Vectors / kPanelsOfTile<Vectors>} * kLanes;

// Vector `v` of a tile, in the row of its first panel that begins at `b`.
template <int Vectors>
HWY_INLINE Vec LoadWeights(const float* b, int v, int64_t panel_floats) {
  constexpr int kEach = Vectors / kPanelsOfTile<Vectors>;
  return hn::Load(Floats(), b + v / kEach * panel_floats + v % kEach * kLanes);
}

// A block's part of some panels of one width.
struct PanelWork {
  GemmBlock block;  // With `out` and `residual` at the first panel's first column.
  const float* packed;
  int64_t panels;  // Or pairs of them, for tiles of four vectors.
  int64_t panel_floats;
  int64_t run;         // Floats in each tap.
  int64_t last_lanes;  // How many lanes of the last vector are real columns.
  // The rows before this one may store whole vectors: either they fit, or they spill into rows that are stored later.
  int64_t whole_rows;
  VectorActivation activation;
};

// `start` is where the tile lies in the output.
template <int Rows, int Vectors, bool Whole>
HWY_INLINE void FinishRows(const PanelWork& work, int64_t start, Vec* sums) {
  const Floats d;
  const int64_t stride = work.block.out_stride;
  if (work.block.residual != nullptr) {
    const float* from = work.block.residual + start;
    SCULL_UNROLL_FULLY
    for (int i = 0; i < Rows * Vectors; ++i) {
      const bool ends_row = i % Vectors == Vectors - 1;
      const float* at = from + i % Vectors * kLanes;
      sums[i] = hn::Add(sums[i], Whole || !ends_row ? hn::LoadU(d, at) : LoadFirst(at, work.last_lanes));
      if (ends_row) from += stride;
    }
  }
  work.activation.Apply<Rows * Vectors>(d, sums);
  float* out = work.block.out + start;
  SCULL_UNROLL_FULLY
  for (int i = 0; i < Rows * Vectors; ++i) {
    const bool ends_row = i % Vectors == Vectors - 1;
    if (Whole || !ends_row) {
      hn::StoreU(sums[i], d, out + i % Vectors * kLanes);
    } else {
      StoreFirst(sums[i], out + i % Vectors * kLanes, work.last_lanes);
    }
    if (ends_row) out += stride;
  }
}

template <int Rows, int Vectors>
HWY_INLINE void Finish(const PanelWork& work, int64_t row, int64_t start, const float* panel_end, Vec* sums) {
  if (work.block.bias == Bias::kLast) {
    const float* bias = panel_end - work.panel_floats;
    SCULL_UNROLL_FULLY
    for (int i = 0; i < Rows * Vectors; ++i)
      sums[i] = hn::Add(sums[i], LoadWeights<Vectors>(bias, i % Vectors, work.panel_floats));
  }
  if (HWY_LIKELY(row + Rows <= work.whole_rows)) return FinishRows<Rows, Vectors, true>(work, start, sums);
  FinishRows<Rows, Vectors, false>(work, start, sums);
}

// What a tile fetches for later: `step` more bytes, twice for each panel in each round of its loop.
struct Lookahead {
  uintptr_t address = 0;
  uintptr_t step = 0;
};

constexpr int kRound = 4;  // Of the unrolled loop, in rows of a panel.

// Adds one row of a panel, times element `k` of each run.
template <int Rows, int Vectors>
HWY_INLINE void AddRow(const float* const* a, int64_t k, const float* b, int64_t panel_floats, Vec* sums) {
  Vec weights[Vectors];
  SCULL_UNROLL_FULLY
  for (int v = 0; v < Vectors; ++v) weights[v] = LoadWeights<Vectors>(b, v, panel_floats);
  SCULL_UNROLL_FULLY
  for (int r = 0; r < Rows; ++r) {
    const Vec x = Splat(a[r][k]);
    SCULL_UNROLL_FULLY
    for (int v = 0; v < Vectors; ++v) AddProduct<Rows * Vectors>(x, weights[v], sums[r * Vectors + v]);
  }
}

// How a tile goes along its runs. Where a core is shared with another thread, every instruction that is not an FMA
// costs time, so runs that allow it go in rounds. Two loops in one tile would make the compiler move the sums about.
enum class Pace { kOneByOne, kInRounds, kLookingAhead };

template <int Rows, int Vectors, Pace Way>
HWY_INLINE void AddRun(const float* const* a, int64_t step, const float*& b, const PanelWork& work, Lookahead& ahead,
                       Vec* sums) {
  constexpr int64_t kWidth = kPanelWidth<Vectors>;
  const int64_t run = work.run;
  const int64_t panel_floats = work.panel_floats;
  int64_t k = 0;
  if constexpr (Way == Pace::kOneByOne) {
    for (const float* const end = b + run * kWidth; b != end; k += step, b += kWidth)
      AddRow<Rows, Vectors>(a, k, b, panel_floats, sums);
  } else {
    do {
      if constexpr (Way == Pace::kLookingAhead) {
        SCULL_UNROLL_FULLY
        for (int i = 0; i < 2 * kPanelsOfTile<Vectors>; ++i, ahead.address += ahead.step) {
          // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie past the weights, and is never read.
          __builtin_prefetch(reinterpret_cast<const void*>(ahead.address), 0, 2);
        }
      }
      SCULL_UNROLL_FULLY
      for (int i = 0; i < kRound; ++i) AddRow<Rows, Vectors>(a, k + i, b + i * kWidth, panel_floats, sums);
      b += kRound * kWidth;
    } while ((k += kRound) != run);
  }
}

template <int Rows, int Vectors>
HWY_INLINE void StartFromBias(const PanelWork& work, const float*& b, Vec* sums) {
  const float* bias = work.block.bias == Bias::kFirst ? b : kNoBias;
  const int64_t panel_floats = work.block.bias == Bias::kFirst ? work.panel_floats : 0;
  SCULL_UNROLL_FULLY
  for (int i = 0; i < Rows * Vectors; ++i) sums[i] = LoadWeights<Vectors>(bias, i % Vectors, panel_floats);
  b += kPanelWidth<Vectors>;
}

template <int Rows>
HWY_INLINE void FindRuns(const GemmBlock& block, int64_t tap, int64_t row, const float** a) {
  if (block.tap_rows != nullptr) {
    SCULL_UNROLL_FULLY
    for (int r = 0; r < Rows; ++r) a[r] = block.tap_rows[tap * block.a_stride + row + r];
  } else {
    a[0] = block.a + tap * block.tap_stride + row * block.a_stride;
    SCULL_UNROLL_FULLY
    for (int r = 1; r < Rows; ++r) a[r] = a[r - 1] + block.a_stride;
  }
}

// A lone row has too few sums to hide the latency of an FMA, so it keeps four sets and adds them at the end.
template <int Vectors>
HWY_INLINE void MultiplyRow(const PanelWork& work, int64_t row, int64_t panel) {
  constexpr int kSets = 4;
  const Floats d;
  const int64_t step = work.block.a_step;
  const float* b = work.packed + panel * work.panel_floats + Vectors * kLanes;
  const float* bias = work.block.bias == Bias::kFirst ? b - Vectors * kLanes : kNoBias;
  Vec sums[kSets * Vectors];
  SCULL_UNROLL_FULLY
  for (int i = 0; i < kSets * Vectors; ++i) sums[i] = i < Vectors ? hn::Load(d, bias + i * kLanes) : hn::Zero(d);
  for (int64_t tap = 0; tap < work.block.taps; ++tap) {
    const float* a = work.block.Run(tap, row);
    int64_t k = 0;
    for (; k + kSets <= work.run; k += kSets, b += kSets * Vectors * kLanes) {
      SCULL_UNROLL_FULLY
      for (int i = 0; i < kSets * Vectors; ++i) {
        sums[i] = hn::MulAdd(Splat(a[(k + i / Vectors) * step]), hn::Load(d, b + i * kLanes), sums[i]);
      }
    }
    for (; k < work.run; ++k, b += Vectors * kLanes) {
      SCULL_UNROLL_FULLY
      for (int v = 0; v < Vectors; ++v) sums[v] = hn::MulAdd(Splat(a[k * step]), hn::Load(d, b + v * kLanes), sums[v]);
    }
  }
  SCULL_UNROLL_FULLY
  for (int i = Vectors; i < kSets * Vectors; ++i) sums[i % Vectors] = hn::Add(sums[i % Vectors], sums[i]);
  Finish<1, Vectors>(work, row, row * work.block.out_stride + panel * Vectors * kLanes, b, sums);
}

struct Tiles {
  int64_t first_row;
  int64_t end_row;
  int64_t first_panel;
  int64_t end_panel;
  Lookahead ahead;
};

// `work` is read afresh for each tile. Given a copy, the compiler keeps the activation in registers and spills the
// sums.
template <int Rows, int Vectors, Pace Way = Pace::kOneByOne>
HWY_NOINLINE void MultiplyTiles(const PanelWork& work, const Tiles& tiles) {
  Lookahead ahead = tiles.ahead;
  for (int64_t row = tiles.first_row; row < tiles.end_row; row += Rows) {
    for (int64_t panel = tiles.first_panel; panel < tiles.end_panel; ++panel) {
      if constexpr (Rows == 1 && kPanelsOfTile<Vectors> == 1) {
        MultiplyRow<Vectors>(work, row, panel);
      } else {
        const float* b = work.packed + panel * kPanelsOfTile<Vectors> * work.panel_floats;
        Vec sums[Rows * Vectors];
        StartFromBias<Rows, Vectors>(work, b, sums);
        for (int64_t tap = 0; tap < work.block.taps; ++tap) {
          const float* a[Rows];
          FindRuns<Rows>(work.block, tap, row, a);
          AddRun<Rows, Vectors, Way>(a, work.block.a_step, b, work, ahead, sums);
        }
        Finish<Rows, Vectors>(work, row, row * work.block.out_stride + panel * Vectors * kLanes, b, sums);
      }
    }
  }
}

// The same for rows that are one contiguous run, with less to work out for each tile.
template <int Rows, int Vectors, Pace Way>
HWY_NOINLINE void MultiplyPlainTiles(const PanelWork& work, const Tiles& tiles) {
  Lookahead ahead = tiles.ahead;
  const float* const first_b = work.packed + tiles.first_panel * kPanelsOfTile<Vectors> * work.panel_floats;
  const float* const end_b = work.packed + tiles.end_panel * kPanelsOfTile<Vectors> * work.panel_floats;
  const int64_t first_column = tiles.first_panel * Vectors * kLanes;
  const float* next = work.block.a + tiles.first_row * work.block.a_stride;
  for (int64_t row = tiles.first_row; row < tiles.end_row; row += Rows) {
    const float* a[Rows];
    SCULL_UNROLL_FULLY
    for (int r = 0; r < Rows; ++r) a[r] = std::exchange(next, next + work.block.a_stride);
    int64_t start = row * work.block.out_stride + first_column;
    for (const float* b = first_b; b != end_b; start += int64_t{Vectors} * kLanes) {
      Vec sums[Rows * Vectors];
      StartFromBias<Rows, Vectors>(work, b, sums);
      AddRun<Rows, Vectors, Way>(a, 1, b, work, ahead, sums);
      Finish<Rows, Vectors>(work, row, start, b, sums);
      b += (kPanelsOfTile<Vectors> - 1) * work.panel_floats;
    }
  }
}

template <int Rows, int Vectors>
auto ChooseTiles(const PanelWork& work, bool looks_ahead) {
  using enum Pace;
  const GemmBlock& block = work.block;
  if (block.a_step != 1 || work.run == 0 || work.run % kRound != 0) return MultiplyTiles<Rows, Vectors, kOneByOne>;
  if (block.tap_rows == nullptr && block.taps == 1) {
    return looks_ahead ? MultiplyPlainTiles<Rows, Vectors, kLookingAhead>
                       : MultiplyPlainTiles<Rows, Vectors, kInRounds>;
  }
  return looks_ahead ? MultiplyTiles<Rows, Vectors, kLookingAhead> : MultiplyTiles<Rows, Vectors, kInRounds>;
}

template <int Vectors, int... Heights>
constexpr auto TilesByHeight(std::integer_sequence<int, Heights...> /*from_zero*/) {
  return std::array{MultiplyTiles<Heights + 1, Vectors>...};
}

template <int Rows, int Vectors>
void MultiplyRows(const PanelWork& work) {
  static constexpr auto kShorter = TilesByHeight<Vectors>(std::make_integer_sequence<int, Rows - 1>());
  const int64_t rows = work.block.rows;
  // A low tile cannot hide the latency of an FMA, so a few rows left over are evened out with the last whole tile.
  int64_t rest = rows % Rows;
  if (rest > 0 && rest * Vectors < 8 && rest < Rows - 1 && rows > Rows) rest += Rows;
  const int64_t lowest = rest > Rows ? rest / 2 : rest;
  const int64_t whole_tiles = (rows - rest) / Rows;
  // As many panels as stay in the cache go by each tile in turn, so that the output is written in order.
  constexpr int64_t kCachedFloats = 17 << 10;
  const int64_t floats = kPanelsOfTile<Vectors> * work.panel_floats;
  const int64_t group = std::max<int64_t>(kCachedFloats / floats, 1);
  const bool looks_ahead = work.block.weights_are_cold && whole_tiles > 0;
  const uintptr_t step =
      looks_ahead
          ? std::min<int64_t>(CeilDiv(sizeof(float) * kPanelWidth<Vectors> * kRound / 2, whole_tiles), kCacheLineBytes)
          : 0;
  const auto whole_height = ChooseTiles<Rows, Vectors>(work, looks_ahead);
  for (int64_t first = 0; first < work.panels; first += group) {
    const int64_t end = std::min(first + group, work.panels);
    const Tiles whole{0, rows - rest, first, end, {reinterpret_cast<uintptr_t>(work.packed + end * floats), step}};
    if (whole_tiles > 0) whole_height(work, whole);
    if (rest > lowest) kShorter[rest - lowest - 1](work, {rows - rest, rows - lowest, first, end});
    if (lowest > 0) kShorter[lowest - 1](work, {rows - lowest, rows, first, end});
  }
}

// A pair of panels is read again for each tile, so it has to stay in the cache while the next is being fetched.
int64_t MostPairFloats() {
  static const int64_t kFloats = std::max<int64_t>(OwnCacheBytes(), 512 << 10) / 2 / int64_t{sizeof(float)};
  return kFloats;
}

}  // namespace

int64_t FloatLanes() { return kLanes; }

void MultiplyWidePanels(const GemmBlock& block, const PanelLayout& layout, const float* packed, int64_t first_panel,
                        int64_t end_panel) {
  const int64_t run = block.taps == 1 ? layout.depth : layout.depth / block.taps;
  const VectorActivation activation(block.activation);
  // All panels are alike, but for the last if it has another width or is padded.
  const int64_t regular_end =
      std::min(end_panel, layout.columns == layout.FirstColumn(layout.panels) ? layout.panels : layout.panels - 1);
  for (int64_t panel = first_panel, count = 0; panel < end_panel; panel += count) {
    count = std::max<int64_t>(regular_end - panel, 1);
    const bool in_pairs = kHas32Registers && count >= 2 && block.rows >= 3 && layout.Offset(2) <= MostPairFloats();
    if (in_pairs) count -= count % 2;
    const int64_t vectors = layout.Vectors(panel);
    const int64_t first_column = layout.FirstColumn(panel);
    const int64_t spill = std::max<int64_t>(first_column + vectors * kLanes - layout.columns, 0);
    const bool may_spill = layout.panels == 1 && block.out_stride == layout.columns && block.residual != block.out;
    PanelWork work{.block = block,
                   .packed = packed + layout.Offset(panel),
                   .panels = in_pairs ? count / 2 : count,
                   .panel_floats = vectors * kLanes * (layout.depth + 1),
                   .run = run,
                   .last_lanes = kLanes - spill,
                   .whole_rows = spill == 0  ? block.rows
                                 : may_spill ? block.rows - CeilDiv(spill, layout.columns)
                                             : 0,
                   .activation = activation};
    work.block.out += first_column;
    if (block.residual != nullptr) work.block.residual += first_column;
    if (in_pairs) {
      if constexpr (kHas32Registers) MultiplyRows<6, 4>(work);
    } else if (vectors == 1) {
      MultiplyRows<8, 1>(work);
    } else if (vectors == 2) {
      MultiplyRows<kHas32Registers ? 8 : 6, 2>(work);
    } else {
      MultiplyRows<kHas32Registers ? 8 : 4, 3>(work);
    }
  }
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(FloatLanes);
HWY_EXPORT(MultiplyWidePanels);

PanelLayout::PanelLayout(int64_t depth, int64_t columns, bool may_be_narrow)
    : depth(depth),
      columns(columns),
      lanes(HWY_DYNAMIC_DISPATCH(FloatLanes)()),
      vectors(CeilDiv(columns, lanes)),
      panels(vectors == 1 ? 1 : vectors / 2),
      is_narrow(may_be_narrow && columns > 0 && 3 * columns <= lanes && depth >= 2 * lanes) {}

void MultiplyPanels(const GemmBlock& block, const PanelLayout& layout, const float* packed, int64_t first_panel,
                    int64_t end_panel) {
  if (layout.is_narrow) return MultiplyNarrow(block, layout, packed);
  HWY_DYNAMIC_DISPATCH(MultiplyWidePanels)(block, layout, packed, first_panel, end_panel);
}

}  // namespace scull::core
#endif
