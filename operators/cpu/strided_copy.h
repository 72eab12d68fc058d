#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "framework/core/shape.h"
#include "platform/threads/team.h"

namespace scull::core {

// A copy of a box of elements of any one type, with its loops chosen beforehand. Strides may be negative, and the
// source's may be 0.
class CopyPlan {
 public:
  struct Axis {
    int64_t size = 1;
    int64_t from_stride = 0;
    int64_t to_stride = 0;
  };
  // Tiling splits each axis of a tensor in two.
  static constexpr int kMostAxes = 2 * kMaxRank;

  // Strides and offsets count elements.
  CopyPlan(size_t element_bytes, std::span<const Axis> axes, int64_t from_offset = 0, int64_t to_offset = 0);

  void Run(Team& team, const void* from, void* to) const;
  // If it copies one stretch of the source to the whole of a target of `bytes`, where that begins.
  std::optional<int64_t> StretchThatFills(size_t bytes) const;

  // The same copy for a device that cuts it up in its own way. Strides and offsets count bytes.
  struct Loops {
    std::vector<Axis> axes;  // The last is over an element's bytes. None if there is nothing to copy.
    int64_t from_offset;
    int64_t to_offset;
  };
  Loops AsLoops() const;

 private:
  using TileFunction = void (*)(const Axis& rows, const Axis& columns, const char* from, char* to);

  void MergeAxes();
  Axis TakeAxis(int index);
  Axis TakeInnermost() { return rank_ > 0 ? TakeAxis(rank_ - 1) : Axis{}; }
  bool ChooseTransposition();
  void ChooseRows();

  // Here strides and offsets count bytes. The matrices of `rows_` and `columns_` are copied in tiles.
  std::array<Axis, kMostAxes> outer_;
  int rank_ = 0;
  Axis rows_;
  Axis columns_;
  int64_t tile_rows_ = 1;
  int64_t tile_columns_ = 1;
  int64_t element_bytes_;
  int64_t from_offset_;
  int64_t to_offset_;
  int64_t stretch_bytes_ = 0;         // Unless both sides are contiguous.
  TileFunction copy_tile_ = nullptr;  // Null if there is nothing to copy.
};

// Plans a copy and runs it.
void StridedCopy(Team& team, const Shape& sizes, size_t element_bytes, const void* from, const Shape& from_strides,
                 void* to, const Shape& to_strides);

}  // namespace scull::core
