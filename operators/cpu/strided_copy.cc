#include "operators/cpu/strided_copy.h"

#include <bit>

#include "operators/cpu/parallel.h"
#include "operators/cpu/transpose.h"

namespace scull::core {
namespace {

using Axis = CopyPlan::Axis;

constexpr int64_t kTileBytes = 16 << 10;
constexpr int64_t kWidestElement = 16;
constexpr int64_t kShortLoop = 8;

void CopyRuns(const Axis& rows, const Axis& columns, const char* from, char* to) {
  const size_t bytes = columns.size * columns.to_stride;
  for (int64_t row = 0; row < rows.size; ++row) {
    std::memcpy(to + row * rows.to_stride, from + row * rows.from_stride, bytes);
  }
}

template <int kBytes>
void CopyElements(const Axis& rows, const Axis& columns, const char* from, char* to) {
  const bool by_columns = columns.size < std::min(kShortLoop, rows.size);
  const Axis outer = by_columns ? columns : rows;
  const Axis inner = by_columns ? rows : columns;
  for (int64_t i = 0; i < outer.size; ++i) {
    const char* source = from + i * outer.from_stride;
    char* target = to + i * outer.to_stride;
    if (inner.from_stride == 0 && inner.to_stride == kBytes) {  // Constant strides let the compiler use vectors.
      std::array<char, kBytes> value;
      std::memcpy(value.data(), source, kBytes);
      for (int64_t j = 0; j < inner.size; ++j) std::memcpy(target + j * kBytes, value.data(), kBytes);
    } else {
      for (int64_t j = 0; j < inner.size; ++j) {
        std::memcpy(target + j * inner.to_stride, source + j * inner.from_stride, kBytes);
      }
    }
  }
}

void TransposeWords(const Axis& rows, const Axis& columns, const char* from, char* to) {
  constexpr int64_t kBytes = sizeof(float);
  TransposeTile(rows.size, columns.size, reinterpret_cast<const float*>(from), rows.from_stride / kBytes,
                reinterpret_cast<float*>(to), columns.to_stride / kBytes);
}

auto ElementCopier(int64_t bytes) {
  constexpr std::array kByLogarithm = {CopyElements<1>, CopyElements<2>, CopyElements<4>, CopyElements<8>,
                                       CopyElements<kWidestElement>};
  return kByLogarithm[std::countr_zero(static_cast<uint64_t>(bytes))];
}

}  // namespace

CopyPlan::CopyPlan(size_t element_bytes, std::span<const Axis> axes, int64_t from_offset, int64_t to_offset)
    : element_bytes_(static_cast<int64_t>(element_bytes)),
      from_offset_(from_offset * element_bytes_),
      to_offset_(to_offset * element_bytes_) {
  for (const Axis& axis : axes) {
    if (axis.size == 0) return;
    if (axis.size == 1) continue;
    outer_.at(rank_++) = {axis.size, axis.from_stride * element_bytes_, axis.to_stride * element_bytes_};
  }
  MergeAxes();
  if (rank_ == 0) stretch_bytes_ = element_bytes_;
  if (rank_ == 1 && outer_[0].from_stride == element_bytes_ && outer_[0].to_stride == element_bytes_) {
    stretch_bytes_ = outer_[0].size * element_bytes_;
  }
  if (!ChooseTransposition()) ChooseRows();
}

// Puts the axes in the order of the target's memory, and joins those that continue each other on both sides.
void CopyPlan::MergeAxes() {
  const std::span axes(outer_.data(), rank_);
  std::ranges::sort(axes, std::greater(), [](const Axis& axis) { return std::abs(axis.to_stride); });
  rank_ = 0;
  for (const Axis axis : axes) {
    Axis* last = rank_ > 0 ? &outer_[rank_ - 1] : nullptr;
    if (last != nullptr && last->from_stride == axis.from_stride * axis.size &&
        last->to_stride == axis.to_stride * axis.size) {
      *last = {last->size * axis.size, axis.from_stride, axis.to_stride};
    } else {
      outer_[rank_++] = axis;
    }
  }
}

Axis CopyPlan::TakeAxis(int index) {
  std::rotate(outer_.begin() + index, outer_.begin() + index + 1, outer_.begin() + rank_);
  return outer_[--rank_];
}

// For a source and a target that are contiguous along different axes.
bool CopyPlan::ChooseTransposition() {
  if (rank_ < 2 || outer_[rank_ - 1].to_stride != element_bytes_) return false;
  if (std::abs(outer_[rank_ - 1].from_stride) <= element_bytes_) return false;
  const std::span others(outer_.data(), rank_ - 1);
  const auto contiguous = std::ranges::find(others, element_bytes_, &Axis::from_stride);
  if (contiguous == others.end()) return false;
  rows_ = TakeInnermost();
  columns_ = TakeAxis(static_cast<int>(contiguous - others.begin()));
  // Tiles of about a thousand elements, as square as the matrix allows.
  tile_rows_ = std::min(rows_.size, RoundUp(1024 / std::min<int64_t>(columns_.size, 32), 16));
  tile_columns_ = std::min(columns_.size, RoundUp(1024 / std::min<int64_t>(rows_.size, 32), 16));
  const bool in_vectors = element_bytes_ == sizeof(float) && columns_.size >= 4;
  copy_tile_ = in_vectors ? TransposeWords : ElementCopier(element_bytes_);
  return true;
}

void CopyPlan::ChooseRows() {
  columns_ = TakeInnermost();
  const bool contiguous = columns_.from_stride == element_bytes_ && columns_.to_stride == element_bytes_;
  const int64_t run_bytes = columns_.size * element_bytes_;
  if (contiguous && run_bytes <= kWidestElement && std::has_single_bit(static_cast<uint64_t>(run_bytes))) {
    element_bytes_ = run_bytes;  // One instruction moves such a run.
    columns_ = TakeInnermost();
    copy_tile_ = ElementCopier(element_bytes_);
  } else {
    copy_tile_ = contiguous ? CopyRuns : ElementCopier(element_bytes_);
  }
  rows_ = TakeInnermost();
  tile_columns_ = std::min(columns_.size, kTileBytes / element_bytes_);
  tile_rows_ = std::min(rows_.size, kTileBytes / (tile_columns_ * element_bytes_));
}

std::optional<int64_t> CopyPlan::StretchThatFills(size_t bytes) const {
  return bytes > 0 && stretch_bytes_ == static_cast<int64_t>(bytes) ? std::optional(from_offset_) : std::nullopt;
}

CopyPlan::Loops CopyPlan::AsLoops() const {
  if (copy_tile_ == nullptr) return {};
  std::vector<Axis> axes(outer_.begin(), outer_.begin() + rank_);
  axes.insert(axes.end(), {rows_, columns_});
  std::erase_if(axes, [](const Axis& axis) { return axis.size == 1; });
  std::ranges::sort(axes, std::greater(), [](const Axis& axis) { return std::abs(axis.to_stride); });
  axes.push_back({element_bytes_, 1, 1});
  return {std::move(axes), from_offset_, to_offset_};
}

void CopyPlan::Run(Team& team, const void* from, void* to) const {
  if (stretch_bytes_ > 0) {
    return ParallelCopy(team, static_cast<char*>(to) + to_offset_, static_cast<const char*>(from) + from_offset_,
                        stretch_bytes_);
  }
  if (copy_tile_ == nullptr) return;
  const int64_t row_tiles = CeilDiv(rows_.size, tile_rows_);
  const int64_t matrix_tiles = row_tiles * CeilDiv(columns_.size, tile_columns_);
  int64_t tiles = matrix_tiles;
  for (int axis = 0; axis < rank_; ++axis) tiles *= outer_[axis].size;
  const auto rows = static_cast<double>(tile_rows_);
  const double elements = rows * static_cast<double>(tile_columns_);
  const double tile_ns = copy_tile_ == CopyRuns ? 3 * rows + elements * static_cast<double>(element_bytes_) / 32
                                                : 10 + elements * kStreamedElementNs;
  team.ParallelFor(tiles, tile_ns, [&](int64_t begin, int64_t end) {
    // Tiles may be small, so only the first is found by dividing. The others are counted up to.
    std::array<int64_t, kMostAxes> index{};
    int64_t row = begin % row_tiles * tile_rows_;
    int64_t column = begin % matrix_tiles / row_tiles * tile_columns_;
    int64_t source = from_offset_;
    int64_t target = to_offset_;
    const auto move = [&](int axis, int64_t steps) {
      index[axis] += steps;
      source += steps * outer_[axis].from_stride;
      target += steps * outer_[axis].to_stride;
    };
    int64_t rest = begin / matrix_tiles;
    for (int axis = rank_ - 1; axis >= 0; rest /= outer_[axis--].size) move(axis, rest % outer_[axis].size);
    for (; begin < end; ++begin) {
      copy_tile_({std::min(tile_rows_, rows_.size - row), rows_.from_stride, rows_.to_stride},
                 {std::min(tile_columns_, columns_.size - column), columns_.from_stride, columns_.to_stride},
                 static_cast<const char*>(from) + (source + row * rows_.from_stride + column * columns_.from_stride),
                 static_cast<char*>(to) + (target + row * rows_.to_stride + column * columns_.to_stride));
      if ((row += tile_rows_) < rows_.size) continue;
      row = 0;
      if ((column += tile_columns_) < columns_.size) continue;
      column = 0;
      int axis = rank_ - 1;
      for (; axis >= 0 && index[axis] + 1 == outer_[axis].size; --axis) move(axis, -index[axis]);
      if (axis >= 0) move(axis, 1);
    }
  });
}

void StridedCopy(Team& team, const Shape& sizes, size_t element_bytes, const void* from, const Shape& from_strides,
                 void* to, const Shape& to_strides) {
  std::array<Axis, kMaxRank> axes;
  for (int axis = 0; axis < sizes.rank(); ++axis) axes[axis] = {sizes[axis], from_strides[axis], to_strides[axis]};
  CopyPlan(element_bytes, std::span(axes).first(sizes.rank())).Run(team, from, to);
}

}  // namespace scull::core
