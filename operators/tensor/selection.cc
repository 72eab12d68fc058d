#include "operators/tensor/selection.h"

#include <cstring>

#include "operators/cpu/parallel.h"
#include "operators/scalar_math.h"
#include "operators/tensor/box.h"
#include "platform/threads/team.h"

namespace scull::core {
namespace {

template <typename T>
void CombineRun(Combine combine, const T* from, int64_t count, T* to) {
  const auto apply = [&](const auto& function) { std::transform(to, to + count, from, to, function); };
  if (combine == Combine::kMin || (std::is_same_v<T, bool> && combine == Combine::kMultiply)) {
    apply([](T old, T value) { return std::min(old, value); });
  } else if (combine == Combine::kMax || std::is_same_v<T, bool>) {
    apply([](T old, T value) { return std::max(old, value); });
  } else if constexpr (!std::is_same_v<T, bool>) {
    if (combine == Combine::kAdd) {
      apply([](T old, T value) { return Plus(old, value); });
    } else {
      apply([](T old, T value) { return Times(old, value); });
    }
  }
}

int64_t CoordinateCount(const OpContext& ctx) {
  const Shape& indices = ctx.InputShape(kIndices);
  return indices.Product(0, indices.rank() - 1);
}

int64_t SliceElements(const OpContext& ctx) {
  const Shape& x = ctx.InputShape(kIndexed);
  return x.Product(static_cast<int>(ctx.InputShape(kIndices).back()), x.rank());
}

}  // namespace

void Indices::Check(const OpContext& ctx, int slot, int index) {
  const DataType dtype = ctx.InputType(slot, index).dtype;
  Require(dtype == DataType::kInt32 || dtype == DataType::kInt64, "the indices are {}; they must be int32 or int64",
          NameOf(dtype));
}

// Calls visit(place in the tensor, place in the packed runs), in elements.
template <typename Visit>
void Selection::ForRuns(int64_t begin, int64_t end, const Visit& visit) const {
  if (begin >= end || run_ == 0) return;
  int64_t block = begin / count_ * block_size_;
  for (int64_t i = begin % count_; begin < end; ++begin) {
    visit(block + offsets_.data()[i], begin * run_);
    if (++i == count_) {
      i = 0;
      block += block_size_;
    }
  }
}

void Selection::Take(const void* tensor, void* packed) const {
  const size_t size = SizeOf(dtype_);
  team_.ParallelFor(blocks_ * count_, 2 + static_cast<double>(run_ * size) / 32, [&](int64_t begin, int64_t end) {
    ForRuns(begin, end, [&](int64_t from, int64_t to) {
      CopyRun(static_cast<char*>(packed) + to * size, static_cast<const char*>(tensor) + from * size, run_ * size);
    });
  });
}

void Selection::Put(const void* packed, Combine combine, void* tensor) const {
  if (combine == Combine::kAssign) {
    const size_t size = SizeOf(dtype_);
    return ForRuns(0, blocks_ * count_, [&](int64_t to, int64_t from) {
      CopyRun(static_cast<char*>(tensor) + to * size, static_cast<const char*>(packed) + from * size, run_ * size);
    });
  }
  VisitDataType(dtype_, [&]<typename T>(T) {
    ForRuns(0, blocks_ * count_, [&](int64_t to, int64_t from) {
      CombineRun(combine, static_cast<const T*>(packed) + from, run_, static_cast<T*>(tensor) + to);
    });
  });
}

void Selection::Zero(void* tensor) const {
  const size_t size = SizeOf(dtype_);
  ForRuns(0, blocks_ * count_,
          [&](int64_t to, int64_t /*from*/) { std::memset(static_cast<char*>(tensor) + to * size, 0, run_ * size); });
}

AxisSelection::AxisSelection(const KernelContext& ctx, const TensorType& tensor, int axis, int indices_slot)
    : Selection(ctx.team(), tensor.dtype, ctx.InputShape(indices_slot).numel(), tensor.Strides()[axis],
                tensor.shape.Product(0, axis), tensor.shape.Product(axis, tensor.shape.rank())) {
  const int64_t stride = tensor.Strides()[axis];
  const Indices indices(ctx, indices_slot);
  int64_t next = 0;
  for (int64_t& offset : offsets()) offset = indices.Within(next++, tensor.shape[axis]) * stride;
}

Shape CoordinateSelection::Infer(const ShapeContext& ctx) {
  Indices::Check(ctx, kIndices);
  const Shape& x = ctx.InputShape(kIndexed);
  const Shape& indices = ctx.InputShape(kIndices);
  Require(indices.rank() > 0 && indices.back() <= x.rank(),
          "the indices have the shape {}; its last size must be at most X's {} dimensions", indices, x.rank());
  Shape selected = indices.Axes(0, indices.rank() - 1);
  for (const int64_t size : x.Axes(static_cast<int>(indices.back()), x.rank())) selected.push_back(size);
  return selected;
}

CoordinateSelection::CoordinateSelection(const KernelContext& ctx)
    : Selection(ctx.team(), ctx.InputType(kIndexed).dtype, CoordinateCount(ctx), SliceElements(ctx)) {
  const Shape& sizes = ctx.InputShape(kIndexed);
  const Shape strides = ctx.InputType(kIndexed).Strides();
  const Indices indices(ctx, kIndices);
  const int64_t depth = ctx.InputShape(kIndices).back();
  int64_t next = 0;
  for (int64_t& offset : offsets()) {
    offset = 0;
    for (int axis = 0; axis < depth; ++axis) offset += indices.Within(next++, sizes[axis]) * strides[axis];
  }
}

int ElementSelection::Infer(const ShapeContext& ctx, int64_t axis) {
  Indices::Check(ctx, kIndices);
  const Shape& x = ctx.InputShape(kIndexed);
  const Shape& indices = ctx.InputShape(kIndices);
  const int resolved = x.ResolveAxis(axis);
  for (int other = 0; other < x.rank(); ++other) {
    Require(indices.rank() == x.rank() && (other == resolved || indices[other] <= x[other]),
            "the indices have the shape {} and the input {}; they may be larger only on axis {}", indices, x, resolved);
  }
  return resolved;
}

ElementSelection::ElementSelection(const KernelContext& ctx, int axis)
    : Selection(ctx.team(), ctx.InputType(kIndexed).dtype, ctx.InputShape(kIndices).numel(), 1) {
  const TensorType& x = ctx.InputType(kIndexed);
  Box box(x);
  for (int i = 0; i < box.rank(); ++i) box.Cut(i, 0, ctx.InputShape(kIndices)[i], i == axis ? 0 : 1);
  box.ListOffsets(offsets().data());
  const Indices indices(ctx, kIndices);
  const int64_t stride = x.Strides()[axis];
  int64_t next = 0;
  for (int64_t& offset : offsets()) offset += indices.Within(next++, x.shape[axis]) * stride;
}

}  // namespace scull::core
