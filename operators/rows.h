// Small helpers for ops that see a tensor as rows.
#pragma once

#include "framework/op/op_context.h"
#include "operators/cpu/elementwise.h"
#include "operators/scalar_math.h"

namespace scull::core {

// The elements in a row.
inline int64_t RowWidth(const Shape& shape) { return shape.Product(1, shape.rank()); }

inline Shape WithRows(Shape shape, int64_t rows) {
  shape[0] = rows;
  return shape;
}

inline int64_t SequenceCount(const Lod::Level& offsets) { return std::ssize(offsets) - 1; }

// Gives an output the shape and exactly the LoD of an input, as a gradient has.
inline void SetOutputLike(const ShapeContext& ctx, int output, int input, int index = 0) {
  if (!ctx.HasOutput(output)) return;
  Require(index < ctx.InputCount(input), "it gives the gradient of an input that it lacks; export the model again");
  const TensorType& type = ctx.InputType(input, index);
  ctx.SetOutputType(output, {.dtype = type.dtype, .shape = type.shape, .lod = type.lod}, index);
}

template <typename T>
void AddRow(const T* from, int64_t count, T* to) {
  if constexpr (std::is_same_v<T, float>) {
    AccumulateRows(1, count, from, 0, to, 0);
  } else {
    for (int64_t i = 0; i < count; ++i) to[i] = Plus(to[i], from[i]);
  }
}

template <typename T>
void SumRows(const T* from, int64_t rows, int64_t width, T* sum) {
  std::fill_n(sum, width, T{0});
  for (int64_t row = 0; row < rows && width > 0; ++row) AddRow(from + row * width, width, sum);
}

// Keeps null as it is.
template <typename T>
T* Advance(T* pointer, int64_t offset) {
  return pointer != nullptr ? pointer + offset : nullptr;
}

// An input of ids, labels or lengths, which may be int32 or int64.
class IntegerInput {
 public:
  // For the shape rule. Does nothing for an optional slot that is empty.
  static void Check(const OpContext& ctx, int slot, const char* name) {
    if (!ctx.HasInput(slot)) return;
    const DataType dtype = ctx.InputType(slot).dtype;
    Require(dtype == DataType::kInt64 || dtype == DataType::kInt32, "{} is {}; it must be int64 or int32", name,
            NameOf(dtype));
  }

  IntegerInput(const KernelContext& ctx, int slot, int index = 0)
      : data_(ctx.Input<void>(slot, index)),
        is_int32_(ctx.HasInput(slot) && ctx.InputType(slot, index).dtype == DataType::kInt32) {}

  int64_t operator[](int64_t index) const {
    return is_int32_ ? static_cast<const int32_t*>(data_)[index] : static_cast<const int64_t*>(data_)[index];
  }

 private:
  const void* data_;
  bool is_int32_;
};

}  // namespace scull::core
