#include "operators/cpu/narrow/narrow_kernel.h"

#include <algorithm>

#include "platform/arithmetic.h"
#include "platform/memory/allocator.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/narrow/narrow_kernel.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"
#include "platform/dot_products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

constexpr int kPanelVectors = kHas32Registers ? 4 : 3;
constexpr int kLowTile = 2;

// As many rows as the registers hold sums for.
template <typename Dot, int Vectors>
constexpr int kTallTile = Dot::kIsPortable ? kLowTile
                                           : std::min(Dot::kReadsLanes ? 6 : 8, (kHas32Registers ? 24 : 12) / Vectors);

struct PanelWork {
  const NarrowBlock& block;
  const int32_t* panel;
  int64_t run_bytes;
  int64_t out_stride;
  int64_t first_column;
  int64_t last_lanes;  // How many lanes of the last vector are real columns.
  float taken_off;
  VectorActivation activation;
  uintptr_t fetched;  // Moves on by the step below for each row of words.
  uintptr_t fetch_step;
};

template <int Rows, int Vectors, bool SumsFloats>
HWY_INLINE void Rescale(const PanelWork& work, int64_t row, int64_t rows, const int32_t* sums, Vec* values) {
  const Floats d;
  SCULL_UNROLL_FULLY
  for (int r = 0; r < Rows; ++r) {
    const ByteScale scale = SumsFloats ? ByteScale() : work.block.scales[row + std::min<int64_t>(r, rows - 1)];
    SCULL_UNROLL_FULLY
    for (int v = 0; v < Vectors; ++v) {
      const auto head = [&](int64_t head_row) HWY_ATTR {
        return hn::BitCast(d, hn::Load(Words(), work.panel + (head_row * Vectors + v) * kLanes));
      };
      const WordVec words = hn::Load(Words(), sums + int64_t{r * Vectors + v} * kLanes);
      const Vec sum = SumsFloats ? hn::BitCast(d, words)
                                 : hn::Mul(hn::MulAdd(Splat(work.taken_off - scale.zero),
                                                      head(NarrowPanels::kSumsOfWeights), hn::ConvertTo(d, words)),
                                           Splat(scale.step));
      values[r * Vectors + v] = hn::MulAdd(sum, head(NarrowPanels::kScales), head(NarrowPanels::kBiases));
    }
  }
}

// The sums come through memory, so that the loop that makes them has the registers to itself.
template <int Rows, int Vectors, bool SumsFloats, bool IsWhole>
HWY_NOINLINE void FinishTile(const PanelWork& work, int64_t row, int64_t real_rows, const int32_t* sums) {
  const Floats d;
  const int64_t rows = IsWhole ? Rows : real_rows;
  const int64_t stride = work.out_stride;
  const int64_t last_lanes = work.last_lanes;
  const int64_t start = row * stride + work.first_column;
  Vec values[Rows * Vectors];
  Rescale<Rows, Vectors, SumsFloats>(work, row, rows, sums, values);
  if (const float* residual = work.block.residual) {
    SCULL_UNROLL_FULLY
    for (int i = 0; i < Rows * Vectors; ++i) {
      if (i / Vectors >= rows) break;
      const float* at = residual + start + i / Vectors * stride + int64_t{i % Vectors} * kLanes;
      values[i] = hn::Add(values[i], i % Vectors < Vectors - 1 ? hn::LoadU(d, at) : LoadFirst(at, last_lanes));
    }
  }
  work.activation.Apply<Rows * Vectors>(d, values);
  float* const out = work.block.out + start;
  SCULL_UNROLL_FULLY
  for (int i = 0; i < Rows * Vectors; ++i) {
    if (i / Vectors >= rows) break;
    float* at = out + i / Vectors * stride + int64_t{i % Vectors} * kLanes;
    i % Vectors < Vectors - 1 ? hn::StoreU(values[i], d, at) : StoreFirst(values[i], at, last_lanes);
  }
}

#if HWY_ARCH_ARM_A64
// Four words of each row at once, as float32's tiles take four floats.
template <typename Dot, int Rows, int Vectors>
HWY_INLINE void AddFourWords(const uint8_t* const* a, int64_t k, const int32_t* b, WordVec* sums) {
  WordVec runs[Rows];
  SCULL_UNROLL_FULLY
  for (int r = 0; r < Rows; ++r)
    runs[r] = Dot::Centred(hn::BitCast(Words(), hn::LoadU(hn::ScalableTag<uint8_t>(), a[r] + k)));
  ForEachLane([&]<int Lane>() HWY_ATTR {
    SCULL_UNROLL_FULLY
    for (int v = 0; v < Vectors; ++v) {
      const WordVec weights = hn::Load(Words(), b + int64_t{Lane * Vectors + v} * kLanes);
      SCULL_UNROLL_FULLY
      for (int r = 0; r < Rows; ++r) Dot::template AddByLane<Lane>(runs[r], weights, sums[r * Vectors + v]);
    }
  });
}
#endif

template <typename Dot, int Rows, int Vectors>
HWY_INLINE void AddTap(PanelWork& work, const uint8_t* const* a, const int32_t*& b, WordVec* sums) {
  const int64_t run_bytes = work.run_bytes;
  const uintptr_t fetch_step = work.fetch_step;
  uintptr_t fetched = work.fetched;
  int64_t k = 0;
#if HWY_ARCH_ARM_A64
  if constexpr (Dot::kReadsLanes) {
    for (; k + 16 <= run_bytes; k += 16, b += int64_t{4} * Vectors * kLanes) {
      __builtin_prefetch(reinterpret_cast<const void*>(fetched += 4 * fetch_step), 0, 2);
      AddFourWords<Dot, Rows, Vectors>(a, k, b, sums);
    }
    work.fetched = fetched;
    if (k == run_bytes) return;
  }
#endif
  do {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie past the end of anything, and is never read.
    __builtin_prefetch(reinterpret_cast<const void*>(fetched += fetch_step), 0, 2);
    SCULL_UNROLL_FULLY
    for (int r = 0; r < Rows; ++r) {
      int32_t word = 0;
      std::memcpy(&word, a[r] + k, sizeof(word));
      const WordVec inputs = hn::Set(Words(), word);
      SCULL_UNROLL_FULLY
      for (int v = 0; v < Vectors; ++v) Dot::Add(inputs, b + int64_t{v} * kLanes, sums[r * Vectors + v]);
    }
    b += int64_t{Vectors} * kLanes;
  } while ((k += sizeof(int32_t)) != run_bytes);
  work.fetched = fetched;
}

// In a tile that is not whole, the last real row stands in for those that are missing.
template <typename Dot, int Rows, int Vectors, bool IsWhole>
HWY_NOINLINE void MultiplyTiles(PanelWork& work, int64_t row, int64_t end_row) {
  const NarrowBlock& block = work.block;
  for (; row < end_row; row += Rows) {
    const int64_t rows = IsWhole ? Rows : std::min<int64_t>(Rows, end_row - row);
    WordVec sums[Rows * Vectors];
    SCULL_UNROLL_FULLY
    for (WordVec& sum : sums) sum = hn::Zero(Words());
    const int32_t* b = work.panel + int64_t{NarrowPanels::kHeadRows} * Vectors * kLanes;
    int64_t tap = 0;
    do {
      const uint8_t* a[Rows];
      if (block.tap_rows != nullptr) {
        SCULL_UNROLL_FULLY
        for (int r = 0; r < Rows; ++r)
          a[r] = block.tap_rows[tap * block.a_stride + row + std::min<int64_t>(r, rows - 1)];
      } else {
        SCULL_UNROLL_FULLY
        for (int r = 0; r < Rows; ++r) a[r] = block.a + (row + std::min<int64_t>(r, rows - 1)) * block.a_stride;
      }
      AddTap<Dot, Rows, Vectors>(work, a, b, sums);
    } while (++tap < block.taps);
    HWY_ALIGN int32_t stored[Rows * Vectors * kLanes];
    SCULL_UNROLL_FULLY
    for (int i = 0; i < Rows * Vectors; ++i) hn::Store(sums[i], Words(), stored + int64_t{i} * kLanes);
    FinishTile<Rows, Vectors, Dot::kSumsFloats, IsWhole>(work, row, rows, stored);
  }
}

template <typename Dot, int Vectors>
void MultiplyPanel(PanelWork& work, int64_t vectors, int64_t depth_words, int64_t bytes_to_fetch) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return MultiplyPanel<Dot, Vectors - 1>(work, vectors, depth_words, bytes_to_fetch);
  }
  constexpr int kRows = kTallTile<Dot, Vectors>;
  const int64_t rows = work.block.rows;
  const int64_t tall_rows = kRows > kLowTile ? rows / kRows * kRows : 0;
  work.fetch_step = std::min<int64_t>(CeilDiv(bytes_to_fetch, CeilDiv(rows, kRows) * depth_words), kCacheLineBytes);
  if constexpr (kRows > kLowTile) MultiplyTiles<Dot, kRows, Vectors, true>(work, 0, tall_rows);
  MultiplyTiles<Dot, kLowTile, Vectors, false>(work, tall_rows, rows);
}

}  // namespace

int64_t LanesOfWords() { return kLanes; }
int64_t WidthOfPanels() { return int64_t{kPanelVectors} * kLanes; }

void MultiplyEachPanel(const NarrowBlock& block, const NarrowPanels& layout, const int32_t* packed, int64_t first_panel,
                       int64_t end_panel) {
  for (int64_t panel = first_panel; panel < end_panel; ++panel) {
    const int64_t width = layout.Width(panel);
    const int64_t first_column = layout.FirstColumn(panel);
    const bool has_upcoming = block.upcoming != nullptr;
    const int64_t bytes_to_fetch =
        has_upcoming ? block.upcoming_bytes / (end_panel - first_panel) : layout.Offset(1) * int64_t{sizeof(int32_t)};
    PanelWork work{.block = block,
                   .panel = packed + layout.Offset(panel),
                   .run_bytes = layout.depth_words / block.taps * int64_t{sizeof(int32_t)},
                   .out_stride = layout.columns,
                   .first_column = first_column,
                   .last_lanes = std::min<int64_t>(layout.columns - (first_column + width - kLanes), kLanes),
                   .activation = VectorActivation(block.activation),
                   .fetched = has_upcoming
                                  ? reinterpret_cast<uintptr_t>(block.upcoming) + (panel - first_panel) * bytes_to_fetch
                                  : reinterpret_cast<uintptr_t>(packed) + (panel + 1) * bytes_to_fetch};
    WithDot(block.form, [&]<typename Dot>(Dot) HWY_ATTR {
      work.taken_off = Dot::kTakenOff;
      MultiplyPanel<Dot, kPanelVectors>(work, width / kLanes, layout.depth_words, bytes_to_fetch);
    });
  }
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(LanesOfWords);
HWY_EXPORT(WidthOfPanels);
HWY_EXPORT(MultiplyEachPanel);

int64_t WordLanes() { return HWY_DYNAMIC_DISPATCH(LanesOfWords)(); }

NarrowPanels::NarrowPanels(int64_t depth_words, int64_t columns)
    : depth_words(depth_words),
      columns(columns),
      padded_columns(RoundUp(columns, WordLanes())),
      full_width(HWY_DYNAMIC_DISPATCH(WidthOfPanels)()),
      panels(CeilDiv(columns, full_width)) {}

void MultiplyNarrowPanels(const NarrowBlock& block, const NarrowPanels& layout, const int32_t* packed,
                          int64_t first_panel, int64_t end_panel) {
  HWY_DYNAMIC_DISPATCH(MultiplyEachPanel)(block, layout, packed, first_panel, end_panel);
}

}  // namespace scull::core
#endif
