#include "operators/cpu/gemm/gemm_kernel.h"

#include <algorithm>
#include <array>
#include <utility>

#include "operators/cpu/gemm/gemm_slices.h"
#include "platform/arithmetic.h"
#include "platform/memory/allocator.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/gemm/gemm_kernel.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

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

// A block's part of some panels of one width, over a slice of their depth.
struct PanelWork {
  GemmBlock block;  // With `out` and `residual` at the first panel's first column, and only the slice's taps.
  const float* packed;
  int64_t panels;  // Or pairs of them, for tiles of four vectors.
  int64_t panel_floats;
  int64_t first_weight;  // Where in a panel the slice begins.
  int64_t first_float;   // And where in each run.
  int64_t run;           // Floats of each tap.
  int64_t last_lanes;    // How many lanes of the last vector are real columns.
  // The rows before this one may store whole vectors: either they fit, or they spill into rows that are stored later.
  int64_t whole_rows;
  const float* next_weights;  // Those that are needed after these.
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
HWY_INLINE void Finish(const PanelWork& work, int64_t row, int64_t start, const float* bias, Vec* sums) {
  if (work.block.bias == Bias::kLast) {
    SCULL_UNROLL_FULLY
    for (int i = 0; i < Rows * Vectors; ++i)
      sums[i] = hn::Add(sums[i], LoadWeights<Vectors>(bias, i % Vectors, work.panel_floats));
  }
  if (HWY_LIKELY(row + Rows <= work.whole_rows)) return FinishRows<Rows, Vectors, true>(work, start, sums);
  FinishRows<Rows, Vectors, false>(work, start, sums);
}

// What a tile fetches for later, `step` bytes at a time. For a pair of panels it fetches at two places.
struct Lookahead {
  uintptr_t address = 0;
  uintptr_t step = 0;
  uintptr_t apart = 0;

  template <int Panels>
  HWY_INLINE void Fetch() {
    SCULL_UNROLL_FULLY
    for (int panel = 0; panel < Panels; ++panel) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie past the weights, and is never read.
      __builtin_prefetch(reinterpret_cast<const void*>(address + panel * apart), 0, 2);
    }
    address += step;
  }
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
// The last two fetch weights for later: a few rows go through them so quickly that they have to do that more often.
enum class Pace { kOneByOne, kInRounds, kLookingAhead, kRacingAhead };

constexpr int FetchesInRound(Pace pace) { return pace == Pace::kRacingAhead ? 4 : pace == Pace::kLookingAhead ? 2 : 0; }

// Adds the panel's rows from `b` on, times the elements of each run from `k` on.
template <int Rows, int Vectors, Pace Way>
HWY_INLINE void AddRound(const float* const* a, int64_t k, const float* b, int64_t panel_floats, Lookahead& ahead,
                         Vec* sums) {
  const auto fetch = [&](int i) HWY_ATTR {
    if (i * FetchesInRound(Way) % kRound == 0 && Way != Pace::kInRounds) ahead.Fetch<kPanelsOfTile<Vectors>>();
  };
#if HWY_ARCH_ARM_A64
  // A round of each run is one vector. With the sums, these leave two registers, so the weights come one at a time.
  Vec runs[Rows];
  SCULL_UNROLL_FULLY
  for (int r = 0; r < Rows; ++r) runs[r] = hn::LoadU(Floats(), a[r] + k);
  ForEachLane([&]<int Lane>() HWY_ATTR {
    fetch(Lane);
    SCULL_UNROLL_FULLY
    for (int v = 0; v < Vectors; ++v) {
      const Vec weights = LoadWeights<Vectors>(b + Lane * kPanelWidth<Vectors>, v, panel_floats);
      SCULL_UNROLL_FULLY
      for (int r = 0; r < Rows; ++r) AddProductByLane<Lane>(weights, runs[r], sums[r * Vectors + v]);
    }
  });
#else
  SCULL_UNROLL_FULLY
  for (int i = 0; i < kRound; ++i) {
    fetch(i);
    AddRow<Rows, Vectors>(a, k + i, b + i * kPanelWidth<Vectors>, panel_floats, sums);
  }
#endif
}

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
      AddRound<Rows, Vectors, Way>(a, k, b, panel_floats, ahead, sums);
      b += kRound * kWidth;
    } while ((k += kRound) != run);
  }
}

// Also asks for the memory that the tile ends on, if there is time for that to arrive.
template <int Rows, int Vectors, Pace Way>
HWY_INLINE void StartTile(const PanelWork& work, const float* panel, int64_t start, Vec* sums) {
  constexpr int64_t kLongRun = 48;
  const float* bias = work.block.bias == Bias::kFirst ? panel : kNoBias;
  const int64_t panel_floats = work.block.bias == Bias::kFirst ? work.panel_floats : 0;
  SCULL_UNROLL_FULLY
  for (int i = 0; i < Rows * Vectors; ++i) sums[i] = LoadWeights<Vectors>(bias, i % Vectors, panel_floats);
  if (Way != Pace::kLookingAhead || !work.block.rows_are_cold || work.run < kLongRun) return;
  const auto fetch = [&](const float* row) {
    for (int r = 0; r < Rows; ++r, row += work.block.out_stride) {
      SCULL_UNROLL_FULLY
      for (size_t i = 0; i < size_t{Vectors} * kLanes; i += kCacheLineBytes / sizeof(float))
        __builtin_prefetch(row + i);
    }
  };
  fetch(work.block.out + start);
  if (work.block.residual != nullptr && work.block.residual != work.block.out) fetch(work.block.residual + start);
}

template <int Rows>
HWY_INLINE void FindRuns(const PanelWork& work, int64_t tap, int64_t row, const float** a) {
  const GemmBlock& block = work.block;
  if (block.tap_rows != nullptr) {
    SCULL_UNROLL_FULLY
    for (int r = 0; r < Rows; ++r) a[r] = block.tap_rows[tap * block.a_stride + row + r] + work.first_float;
  } else {
    a[0] = block.a + tap * block.tap_stride + row * block.a_stride + work.first_float;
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
  const float* const head = work.packed + panel * work.panel_floats;
  const float* b = head + work.first_weight;
  const float* bias = work.block.bias == Bias::kFirst ? head : kNoBias;
  Vec sums[kSets * Vectors];
  SCULL_UNROLL_FULLY
  for (int i = 0; i < kSets * Vectors; ++i) sums[i] = i < Vectors ? hn::Load(d, bias + i * kLanes) : hn::Zero(d);
  for (int64_t tap = 0; tap < work.block.taps; ++tap) {
    const float* a = work.block.Run(tap, row) + work.first_float;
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
  Finish<1, Vectors>(work, row, row * work.block.out_stride + panel * Vectors * kLanes, head, sums);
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
        const float* const head = work.packed + panel * kPanelsOfTile<Vectors> * work.panel_floats;
        const float* b = head + work.first_weight;
        const int64_t start = row * work.block.out_stride + panel * Vectors * kLanes;
        Vec sums[Rows * Vectors];
        StartTile<Rows, Vectors, Way>(work, head, start, sums);
        for (int64_t tap = 0; tap < work.block.taps; ++tap) {
          const float* a[Rows];
          FindRuns<Rows>(work, tap, row, a);
          AddRun<Rows, Vectors, Way>(a, work.block.a_step, b, work, ahead, sums);
        }
        Finish<Rows, Vectors>(work, row, start, head, sums);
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
  const float* next = work.block.a + tiles.first_row * work.block.a_stride + work.first_float;
  for (int64_t row = tiles.first_row; row < tiles.end_row; row += Rows) {
    const float* a[Rows];
    SCULL_UNROLL_FULLY
    for (int r = 0; r < Rows; ++r) a[r] = std::exchange(next, next + work.block.a_stride);
    int64_t start = row * work.block.out_stride + first_column;
    for (const float* head = first_b; head != end_b; start += int64_t{Vectors} * kLanes) {
      const float* b = head + work.first_weight;
      Vec sums[Rows * Vectors];
      StartTile<Rows, Vectors, Way>(work, head, start, sums);
      AddRun<Rows, Vectors, Way>(a, 1, b, work, ahead, sums);
      Finish<Rows, Vectors>(work, row, start, head, sums);
      head += kPanelsOfTile<Vectors> * work.panel_floats;
    }
  }
}

bool GoesInRounds(const PanelWork& work) { return work.block.a_step == 1 && work.run > 0 && work.run % kRound == 0; }

template <int Rows, int Vectors>
auto ChooseTiles(const PanelWork& work, bool looks_ahead) {
  using enum Pace;
  const GemmBlock& block = work.block;
  if (!GoesInRounds(work)) return MultiplyTiles<Rows, Vectors, kOneByOne>;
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

// Spreads over so many tiles the fetching of what follows the panels before `end`, which come `group` at a time.
template <int Vectors>
Lookahead LookPast(const PanelWork& work, int64_t end, int64_t group, int64_t tiles, Pace pace) {
  const int64_t offset = end * kPanelsOfTile<Vectors> * work.panel_floats + work.first_weight;
  const auto round_bytes = static_cast<int64_t>(sizeof(float) * kPanelWidth<Vectors> * kRound);
  return {reinterpret_cast<uintptr_t>(end < work.panels ? work.packed + offset : work.next_weights),
          std::min<uintptr_t>(CeilDiv(round_bytes, tiles * FetchesInRound(pace)), kCacheLineBytes),
          group * work.panel_floats * sizeof(float)};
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
  const int64_t group =
      work.panels == 1 ? 1 : std::max<int64_t>(kCachedFloats / (kPanelsOfTile<Vectors> * work.panel_floats), 1);
  const bool looks_ahead = work.block.weights_are_cold && whole_tiles > 0;
  const auto whole_height = ChooseTiles<Rows, Vectors>(work, looks_ahead);
  // Only the first panels wait for the rows. Narrow tiles have no instructions to spare.
  const GemmBlock& block = work.block;
  const bool fetches_rows = Vectors > 1 && block.rows_are_cold && !looks_ahead && block.tap_rows == nullptr &&
                            block.taps == 1 && block.a_stride == work.run && GoesInRounds(work);
  for (int64_t first = 0; first < work.panels; first += group) {
    const int64_t end = std::min(first + group, work.panels);
    const Lookahead ahead =
        looks_ahead ? LookPast<Vectors>(work, end, group, whole_tiles, Pace::kLookingAhead) : Lookahead();
    if (first == 0 && fetches_rows) {
      const uintptr_t tile_bytes = Rows * work.run * sizeof(float);
      const Lookahead next_rows{reinterpret_cast<uintptr_t>(block.a) + tile_bytes, tile_bytes / (end * work.run / 2)};
      MultiplyPlainTiles<Rows, Vectors, Pace::kLookingAhead>(work, {0, rows - rest, first, end, next_rows});
    } else if (whole_tiles > 0) {
      whole_height(work, {0, rows - rest, first, end, ahead});
    }
    if (rest > lowest) kShorter[rest - lowest - 1](work, {rows - rest, rows - lowest, first, end});
    if (lowest > 0) kShorter[lowest - 1](work, {rows - lowest, rows, first, end});
  }
}

// Few rows wait on memory for their weights, so they go in tiles of like height that all fetch ahead.
template <int Vectors>
void MultiplyFewRows(const PanelWork& work) {
  constexpr Pace kPace = Pace::kRacingAhead;
  static constexpr std::array kFromThreeRows = {MultiplyTiles<3, Vectors, kPace>, MultiplyTiles<4, Vectors, kPace>,
                                                MultiplyTiles<5, Vectors, kPace>, MultiplyTiles<6, Vectors, kPace>};
  const int64_t rows = work.block.rows;
  const int64_t tiles = CeilDiv(rows, 6);
  for (int64_t panel = 0; panel < work.panels; ++panel) {
    Lookahead ahead = LookPast<Vectors>(work, panel + 1, 1, tiles, kPace);
    for (int64_t tile = 0; tile < tiles; ++tile, ahead.address += ahead.step * work.run * work.block.taps) {
      const Tiles own{rows * tile / tiles, rows * (tile + 1) / tiles, panel, panel + 1, ahead};
      kFromThreeRows[own.end_row - own.first_row - 3](work, own);
    }
  }
}

HWY_INLINE void MultiplyWork(const PanelWork& work, int64_t vectors) {
  if (vectors == 4) {
    if constexpr (kHas32Registers) {
      const bool is_few = work.block.rows < kGemmRowMultiple && work.block.weights_are_cold && GoesInRounds(work);
      is_few ? MultiplyFewRows<4>(work) : MultiplyRows<6, 4>(work);
    }
  } else if (vectors == 1) {
    MultiplyRows<8, 1>(work);
  } else if (vectors == 2) {
    MultiplyRows<kHas32Registers ? 8 : 6, 2>(work);
  } else {
    MultiplyRows<HWY_ARCH_ARM_A64 ? 6 : kHas32Registers ? 8 : 4, 3>(work);
  }
}

// Where a panel has its weights for a slice that begins at `depth`. Past the last panel, the next matrix may follow.
const float* WeightsOf(const PanelLayout& layout, const float* packed, int64_t panel, int64_t depth) {
  return packed + (panel < layout.panels ? layout.Offset(panel) + (1 + depth) * layout.Vectors(panel) * kLanes
                                         : layout.floats());
}

// Inlined, since small products, such as Winograd's, spend a good part of their time here.
HWY_INLINE void MultiplySlice(const GemmBlock& block, const PanelLayout& layout, const float* packed,
                              int64_t first_panel, int64_t end_panel, const Slice& slice, const float* next_weights) {
  // All panels are alike, but for the last if it has another width or is padded.
  const int64_t regular_end =
      std::min(end_panel, layout.columns == layout.FirstColumn(layout.panels) ? layout.panels : layout.panels - 1);
  for (int64_t panel = first_panel, count = 0; panel < end_panel; panel += count) {
    count = std::max<int64_t>(regular_end - panel, 1);
    const bool in_pairs = kHas32Registers && count >= 2 && block.rows >= 3;
    if (in_pairs) count -= count % 2;
    const int64_t vectors = layout.Vectors(panel);
    const int64_t first_column = layout.FirstColumn(panel);
    const int64_t spill = std::max<int64_t>(first_column + vectors * kLanes - layout.columns, 0);
    const bool may_spill = layout.panels == 1 && block.out_stride == layout.columns && block.residual != block.out;
    PanelWork work{.block = block,
                   .packed = packed + layout.Offset(panel),
                   .panels = in_pairs ? count / 2 : count,
                   .panel_floats = vectors * kLanes * (layout.depth + 1),
                   .first_weight = (1 + slice.depth_before) * vectors * kLanes,
                   .first_float = slice.first_float * block.a_step,
                   .run = slice.run,
                   .last_lanes = kLanes - spill,
                   .whole_rows = spill == 0  ? block.rows
                                 : may_spill ? block.rows - CeilDiv(spill, layout.columns)
                                             : 0,
                   .next_weights = panel + count < end_panel
                                       ? WeightsOf(layout, packed, panel + count, slice.depth_before)
                                       : next_weights,
                   .activation = VectorActivation(block.activation)};
    work.block.out += first_column;
    if (block.residual != nullptr) work.block.residual += first_column;
    MultiplyWork(work, in_pairs ? 4 : vectors);
  }
}

HWY_NOINLINE void MultiplyInSlices(const GemmBlock& block, const PanelLayout& layout, const float* packed,
                                   int64_t first_panel, int64_t end_panel) {
  const Slices slices(block.taps, layout.depth / block.taps);
  for (Slice slice = slices.First(), next; slice.taps > 0; slice = next) {
    next = slices.After(slice);
    const bool is_last = next.taps == 0;
    MultiplySlice(
        SliceOf(block, slice, is_last), layout, packed, first_panel, end_panel, slice,
        is_last ? WeightsOf(layout, packed, end_panel, 0) : WeightsOf(layout, packed, first_panel, next.depth_before));
  }
}

}  // namespace

int64_t FloatLanes() { return kLanes; }

void MultiplyWidePanels(const GemmBlock& block, const PanelLayout& layout, const float* packed, int64_t first_panel,
                        int64_t end_panel) {
  if (IsWorthSlicing(layout.depth) && layout.panels > 1 && block.rows >= 3)
    return MultiplyInSlices(block, layout, packed, first_panel, end_panel);
  const Slice whole{.taps = block.taps, .run = block.taps == 1 ? layout.depth : layout.depth / block.taps};
  MultiplySlice(block, layout, packed, first_panel, end_panel, whole,
                block.weights_are_cold ? WeightsOf(layout, packed, end_panel, 0) : nullptr);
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
