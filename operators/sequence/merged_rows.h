// A sparse tensor of float32 or float64 with each row once, in rising order. It lives in the thread's scratch memory.
#pragma once

#include <span>

#include "framework/core/tensor.h"
#include "platform/memory/scratch.h"

namespace scull::core {

class MergedRows {
 public:
  MergedRows(const TensorType& type, const void* data);

  std::span<const int64_t> rows() const { return {rows_.data(), static_cast<size_t>(count_)}; }
  // Those of rows()[index], and then of the rows after it.
  const char* Values(int64_t index) const { return values_.data() + index * row_bytes_; }

 private:
  template <typename T>
  void Merge(const TensorType& type, const void* data);

  int64_t row_bytes_;
  int64_t count_ = 0;
  Scratch<int64_t> rows_;
  Scratch<char> values_;
};

}  // namespace scull::core
