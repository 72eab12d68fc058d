// What the detection ops share: boxes as corners, their overlap, and greedy suppression.
#pragma once

#include <algorithm>
#include <vector>

#include "framework/op/op_context.h"
#include "operators/scalar_math.h"

namespace scull::core {

// Where boxes count whole pixels, a box includes its far edge, and `edge` is 1. Otherwise it is 0.
template <typename T>
struct Corners {
  T x1, y1, x2, y2;

  T Width(T edge) const { return x2 - x1 + edge; }
  T Height(T edge) const { return y2 - y1 + edge; }
  T Area(T edge) const { return x2 < x1 || y2 < y1 ? 0 : Width(edge) * Height(edge); }

  // Intersection over union.
  T Overlap(const Corners& other, T edge) const {
    if (other.x1 > x2 || other.x2 < x1 || other.y1 > y2 || other.y2 < y1) return 0;
    const Corners common{std::max(x1, other.x1), std::max(y1, other.y1), std::min(x2, other.x2),
                         std::min(y2, other.y2)};
    const T area = common.Width(edge) * common.Height(edge);
    return area / (Area(edge) + other.Area(edge) - area);
  }
};

template <typename T>
struct Candidate {
  T score;
  int64_t index;
  Corners<T> box;
  int64_t label = 0;
};

// Sorts by falling score, equals in their order, and keeps `count` of them, or all if it is negative.
template <typename T>
void KeepBest(std::vector<Candidate<T>>& candidates, int64_t count) {
  const auto is_better = [](const auto& a, const auto& b) {
    return a.score > b.score || (IsNaN(b.score) && !IsNaN(a.score));  // NaN last, or this would be no order.
  };
  if (count > 0 && count < std::ssize(candidates) / 2) {  // Most need not be sorted.
    std::vector<Candidate<T>> ranked = candidates;
    std::nth_element(ranked.begin(), ranked.begin() + count - 1, ranked.end(), is_better);
    std::erase_if(candidates, [&](const Candidate<T>& candidate) { return is_better(ranked[count - 1], candidate); });
  }
  std::stable_sort(candidates.begin(), candidates.end(), is_better);
  if (count >= 0 && count < std::ssize(candidates)) candidates.resize(count);
}

inline constexpr int64_t kGroupSize = 8;

// Boxes laid out so that the compiler tests them all at once. Most pairs of boxes do not even touch.
template <typename T>
struct BoxGroup {
  std::array<T, kGroupSize> x1, y1, x2, y2;

  void Set(int64_t i, const Corners<T>& box) {
    x1[i] = box.x1;
    y1[i] = box.y1;
    x2[i] = box.x2;
    y2[i] = box.y2;
  }

  bool AllMiss(const Corners<T>& box) const {
    int misses = 0;
    for (int i = 0; i < kGroupSize; ++i) {
      misses += static_cast<int>(x1[i] > box.x2) | static_cast<int>(x2[i] < box.x1) | static_cast<int>(y1[i] > box.y2) |
                static_cast<int>(y2[i] < box.y1);
    }
    return misses == kGroupSize;
  }
};

struct Suppression {
  float threshold;
  float eta = 1;  // Below 1, each box kept lowers the threshold by this factor, down to a half.
  bool counts_pixels = false;

  // Drops each box that overlaps one before it that was kept, and all after the first `most` unless that is negative.
  template <typename T>
  void Apply(std::vector<Candidate<T>>& candidates, int64_t most = -1) const {
    T limit = threshold;
    std::vector<BoxGroup<T>> groups;
    int64_t kept = 0;
    for (const Candidate<T>& candidate : candidates) {
      if (kept == most) break;
      const auto allows = [&](const auto& other) { return candidate.box.Overlap(other.box, counts_pixels) <= limit; };
      bool is_allowed = true;
      for (int64_t first = 0; first < kept && is_allowed; first += kGroupSize) {
        if (limit >= 0 && groups[first / kGroupSize].AllMiss(candidate.box)) continue;
        is_allowed = std::all_of(&candidates[first], &candidates[std::min(first + kGroupSize, kept)], allows);
      }
      if (!is_allowed) continue;
      if (kept % kGroupSize == 0) groups.emplace_back();
      groups.back().Set(kept % kGroupSize, candidate.box);
      candidates[kept++] = candidate;
      if (eta < 1 && limit > T{0.5}) limit *= eta;
    }
    candidates.resize(kept);
  }
};

// Where each image's rows of an input begin, and the end: from the counts in an input, or else from its LoD.
Lod::Level RowsOfImages(const KernelContext& ctx, int rows_slot, int counts_slot);

// The same by row, for boxes that must be of so many images. Paddle 1.8 may give the offsets themselves as an input.
std::vector<int64_t> ImageOfEachRow(const KernelContext& ctx, int rows_slot, int counts_slot, int offsets_slot,
                                    int64_t images);

// Sets an output to the int32 number of rows that each image has.
void WriteCounts(const KernelContext& ctx, int slot, const Lod::Level& offsets, int index = 0);

}  // namespace scull::core
