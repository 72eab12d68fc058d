// For ops that work on the elements that a tensor stores, whether it is dense or has sparse rows.
#pragma once

#include <numeric>
#include <utility>

#include "framework/op/op_context.h"
#include "operators/cpu/parallel.h"
#include "operators/rows.h"
#include "operators/scalar_math.h"
#include "platform/memory/scratch.h"

namespace scull::core {

// The shape rule of ops that keep their first input's form.
inline void InferSameType(ShapeContext& ctx) { ctx.SetOutputType(0, ctx.InputType(0)); }

inline int64_t StoredCount(const TensorType& type) {
  return type.form == Form::kDense ? type.shape.numel() : type.stored_rows * RowWidth(type.shape);
}

template <typename T>
T* FirstStored(const TensorType& type, T* memory) {
  return type.form == Form::kDense ? memory : memory + type.RowsOffset() / sizeof(T);  // NOLINT(*sizeof*)
}

template <typename T>
struct StoredElements {
  int64_t count;
  const T* in;
  T* out;
};

// Of the first input and output. A sparse output is given the input's row numbers.
template <typename T>
StoredElements<T> PrepareStored(const KernelContext& ctx) {
  const TensorType& type = ctx.InputType(0);
  if (type.form != Form::kDense)
    ParallelCopy(ctx.team(), ctx.Output(0), ctx.Input(0), type.stored_rows * sizeof(int64_t));
  return {StoredCount(type), FirstStored(type, ctx.Input<T>(0)), FirstStored(type, ctx.Output<T>(0))};
}

// The places of a sparse tensor's stored rows by rising row number, and equal ones as they are stored.
inline void OrderByRow(const int64_t* numbers, int64_t count, int64_t* order) {
  std::iota(order, order + count, 0);
  std::sort(order, order + count,
            [&](int64_t a, int64_t b) { return std::pair(numbers[a], a) < std::pair(numbers[b], b); });
}

// Copies the sparse first input to the output, with each row's sum in its first place and zeros in its others, and
// calls `visit` on each sum.
template <typename T>
void SumRepeatedRows(const KernelContext& ctx, FunctionRef<void(T* row, int64_t length)> visit) {
  const TensorType& type = ctx.InputType(0);
  ParallelCopy(ctx.team(), ctx.Output(0), ctx.Input(0), type.bytes());
  const int64_t* numbers = ctx.Output<int64_t>(0);
  T* rows = FirstStored(type, ctx.Output<T>(0));
  const int64_t length = RowWidth(type.shape);
  const Scratch<int64_t> order(type.stored_rows);
  int64_t* const end = order.data() + type.stored_rows;
  OrderByRow(numbers, type.stored_rows, order.data());
  for (const int64_t* next = order.data(); next != end;) {
    const int64_t first = *next++;
    for (; next != end && numbers[*next] == numbers[first]; ++next) {
      for (int64_t i = 0; i < length; ++i)
        rows[first * length + i] = Plus(rows[first * length + i], std::exchange(rows[*next * length + i], 0));
    }
    if (numbers[first] < 0) {  // Padding.
      std::fill_n(rows + first * length, length, 0);
    } else {
      visit(rows + first * length, length);
    }
  }
}

// Adds a sparse tensor to a dense one of its shape.
template <typename T>
void AddRows(const TensorType& type, const T* memory, T* out) {
  const auto* numbers = reinterpret_cast<const int64_t*>(memory);
  const int64_t length = RowWidth(type.shape);
  const T* row = FirstStored(type, memory);
  for (int64_t index = 0; index < type.stored_rows; ++index, row += length) {
    if (numbers[index] < 0) continue;  // Padding.
    Require(numbers[index] < type.shape[0], "a sparse input has row {} of {}; check the ids", numbers[index],
            type.shape[0]);
    AddRow(row, length, out + numbers[index] * length);
  }
}

}  // namespace scull::core
