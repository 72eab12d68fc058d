#include "operators/sequence/merged_rows.h"

#include "operators/rows.h"
#include "operators/stored_elements.h"

namespace scull::core {

MergedRows::MergedRows(const TensorType& type, const void* data)
    : row_bytes_(RowWidth(type.shape) * static_cast<int64_t>(SizeOf(type.dtype))),
      rows_(type.stored_rows),
      values_(type.stored_rows * row_bytes_) {
  if (type.dtype == DataType::kFloat32) {
    Merge<float>(type, data);
  } else {
    Merge<double>(type, data);
  }
}

template <typename T>
void MergedRows::Merge(const TensorType& type, const void* data) {
  const int64_t width = RowWidth(type.shape);
  const auto* numbers = static_cast<const int64_t*>(data);
  const T* stored = FirstStored(type, static_cast<const T*>(data));
  const Scratch<int64_t> memory(type.stored_rows);
  const std::span<int64_t> order(memory.data(), type.stored_rows);
  OrderByRow(numbers, type.stored_rows, order.data());
  T* merged = reinterpret_cast<T*>(values_.data());
  for (const int64_t index : order) {
    const int64_t row = numbers[index];
    if (row < 0) continue;  // Stands for no row.
    Require(row < type.shape[0], "a sparse tensor of {} rows holds a row {}; check the ids", type.shape[0], row);
    if (count_ > 0 && rows_.data()[count_ - 1] == row) {
      AddRow(stored + index * width, width, merged + (count_ - 1) * width);
    } else {
      std::copy_n(stored + index * width, width, merged + count_ * width);
      rows_.data()[count_++] = row;
    }
  }
}

}  // namespace scull::core
