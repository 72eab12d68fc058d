// What the indexing ops share. Each turns its indices into offsets, and then takes or puts what lies there.
#pragma once

#include "framework/op/op_context.h"
#include "operators/rows.h"
#include "platform/memory/scratch.h"

namespace scull::core {

class Indices : public IntegerInput {
 public:
  // For shape rules.
  static void Check(const OpContext& ctx, int slot, int index = 0);

  using IntegerInput::IntegerInput;

  // Counts a negative index from the end, and throws if an axis of `size` lacks it.
  int64_t Within(int64_t i, int64_t size) const {
    const int64_t index = (*this)[i];
    Require(index >= -size && index < size, "the index {} is outside an axis of {} elements; check the indices", index,
            size);
    return index < 0 ? index + size : index;
  }
};

// How a value is put where there is one already.
enum class Combine { kAssign, kAdd, kMultiply, kMin, kMax };

// `count` runs of `run` elements, at the same offsets in each of a tensor's `blocks`. The offsets start unset.
class Selection {
 public:
  Selection(Team& team, DataType dtype, int64_t count, int64_t run, int64_t blocks = 1, int64_t block_size = 0)
      : team_(team),
        dtype_(dtype),
        offsets_(count),
        count_(count),
        run_(run),
        blocks_(blocks),
        block_size_(block_size) {}

  std::span<int64_t> offsets() const { return {offsets_.data(), static_cast<size_t>(count_)}; }

  // `packed` holds the runs one after another.
  void Take(const void* tensor, void* packed) const;
  // In order, so the last of equal offsets wins an assignment.
  void Put(const void* packed, Combine combine, void* tensor) const;
  void Zero(void* tensor) const;

 private:
  template <typename Visit>
  void ForRuns(int64_t begin, int64_t end, const Visit& visit) const;

  Team& team_;
  DataType dtype_;
  Scratch<int64_t> offsets_;
  int64_t count_;
  int64_t run_;
  int64_t blocks_;
  int64_t block_size_;
};

// Whole slices along one axis.
struct AxisSelection : Selection {
  AxisSelection(const KernelContext& ctx, const TensorType& tensor, int axis, int indices_slot);
};

// The slots that the next two read.
enum { kIndexed, kIndices };

// Slices named by the coordinates along the last axis of the indices.
struct CoordinateSelection : Selection {
  explicit CoordinateSelection(const KernelContext& ctx);
  // Checks the inputs, and returns the shape of what is selected.
  static Shape Infer(const ShapeContext& ctx);
};

// One element for each index, which replaces its own coordinate along the axis.
struct ElementSelection : Selection {
  ElementSelection(const KernelContext& ctx, int axis);
  // Checks the inputs, and returns the axis.
  static int Infer(const ShapeContext& ctx, int64_t axis);
};

}  // namespace scull::core
