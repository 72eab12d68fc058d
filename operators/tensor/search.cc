// Ops whose output has as many elements as they find.
#include <compare>
#include <numeric>

#include "operators/broadcast.h"
#include "operators/tensor/moves.h"
#include "operators/tensor/selection.h"
#include "operators/tensor/sizes.h"

namespace scull::core {
namespace search {
namespace {

enum { kX, kMask };

void WhereIndexCpu(const KernelContext& ctx) {
  const Shape& shape = ctx.InputShape(0);
  const int64_t elements = shape.numel();
  const Scratch<int64_t> found(elements);
  int64_t count = 0;
  VisitDataType(ctx.InputType(0).dtype, [&]<typename T>(T) {
    const T* condition = ctx.Input<T>(0);
    for (int64_t i = 0; i < elements; ++i) {
      if (condition[i] != T{}) found.data()[count++] = i;
    }
  });
  auto* out = ctx.AllocateOutput<int64_t>(0, {DataType::kInt64, {count, shape.rank()}});
  for (int64_t row = 0; row < count; ++row) {
    int64_t rest = found.data()[row];
    for (int axis = shape.rank() - 1; axis >= 0; rest /= shape[axis--])
      out[row * shape.rank() + axis] = rest % shape[axis];
  }
}

void InferMaskedSelect(ShapeContext& ctx) {
  Require(ctx.InputType(kMask).dtype == DataType::kBool, "Mask is {}; it must be bool",
          NameOf(ctx.InputType(kMask).dtype));
}

void MaskedSelectCpu(const KernelContext& ctx) {
  const TensorType both{.shape = BroadcastTogether(ctx.InputShape(kX), ctx.InputShape(kMask))};
  both.RequireValid();
  const int64_t elements = both.shape.numel();
  const Scratch<int64_t> in_x(elements);
  const Scratch<int64_t> in_mask(elements);
  Box(ctx.InputShape(kX)).Broadcast(both.shape, "X").ListOffsets(in_x.data());
  Box(ctx.InputShape(kMask)).Broadcast(both.shape, "Mask").ListOffsets(in_mask.data());
  const auto* mask = ctx.Input<uint8_t>(kMask);
  int64_t count = 0;
  for (int64_t i = 0; i < elements; ++i) {
    if (mask[in_mask.data()[i]] != 0) in_x.data()[count++] = in_x.data()[i];
  }
  const DataType dtype = ctx.InputType(kX).dtype;
  const Selection selection(ctx.team(), dtype, count, 1);
  std::copy_n(in_x.data(), count, selection.offsets().begin());
  selection.Take(ctx.Input<void>(kX), ctx.AllocateOutput<void>(0, {dtype, {count}}));
}

enum { kValues, kFirstPlaces, kInverse, kCounts };

struct UniqueParams {
  std::vector<int64_t> axis;  // If empty, the elements are compared, and otherwise slices.
  DataType index_type;
  bool is_sorted;  // Or else in the order in which they first occur.
};

std::any ParseUnique(const Attributes& attrs) {
  UniqueParams params{attrs.Ints("axis"), attrs.Has("dtype") ? attrs.Dtype("dtype") : DataType::kInt64,
                      attrs.Bool("is_sorted", false)};
  Require(params.index_type == DataType::kInt32 || params.index_type == DataType::kInt64,
          "dtype is {}; it must be int32 or int64", NameOf(params.index_type));
  return params;
}

// The slices along the middle axis of [outer, count, inner].
struct Slices {
  const void* data;
  int64_t outer;
  int64_t count;
  int64_t inner;
};

template <typename T>
bool SliceIsLess(const Slices& slices, int64_t a, int64_t b) {
  for (int64_t block = 0; block < slices.outer && slices.inner > 0; ++block) {
    const T* base = static_cast<const T*>(slices.data) + block * slices.count * slices.inner;
    for (int64_t i = 0; i < slices.inner; ++i) {
      // Unlike <, this orders NaNs too, as sorting needs.
      const std::weak_ordering order = std::weak_order(base[a * slices.inner + i], base[b * slices.inner + i]);
      if (std::is_neq(order)) return std::is_lt(order);
    }
  }
  return false;
}

void WriteIndices(const KernelContext& ctx, int slot, const std::vector<int64_t>& indices) {
  if (!ctx.HasOutput(slot)) return;
  const TensorType type{ctx.params<UniqueParams>().index_type, {std::ssize(indices)}};
  if (type.dtype == DataType::kInt64) {
    std::ranges::copy(indices, ctx.AllocateOutput<int64_t>(slot, type));
  } else {
    std::ranges::copy(indices, ctx.AllocateOutput<int32_t>(slot, type));
  }
}

void UniqueCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<UniqueParams>();
  const DataType dtype = ctx.InputType(kX).dtype;
  Shape shape = params.axis.empty() ? Shape{ctx.InputShape(kX).numel()} : ctx.InputShape(kX);
  const int axis = params.axis.empty() ? 0 : shape.ResolveAxis(params.axis[0]);
  const Slices slices{ctx.Input<void>(kX), shape.Product(0, axis), shape[axis], shape.Product(axis + 1, shape.rank())};
  const auto is_less = VisitDataType(dtype, []<typename T>(T) { return &SliceIsLess<T>; });
  const auto by_value = [&](int64_t a, int64_t b) { return is_less(slices, a, b); };

  std::vector<int64_t> order(slices.count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, by_value);
  std::vector<int64_t> firsts;
  std::vector<int64_t> inverse(slices.count);  // At first, where each slice first occurs.
  for (const int64_t place : order) {
    if (firsts.empty() || by_value(firsts.back(), place)) firsts.push_back(place);
    inverse[place] = firsts.back();
  }
  if (!params.is_sorted) std::ranges::sort(firsts);
  std::vector<int64_t> number_of(slices.count);
  for (int64_t number = 0; number < std::ssize(firsts); ++number) number_of[firsts[number]] = number;
  std::vector<int64_t> counts(firsts.size());
  for (int64_t& entry : inverse) ++counts[entry = number_of[entry]];

  shape[axis] = std::ssize(firsts);
  const Selection selection(ctx.team(), dtype, shape[axis], slices.inner, slices.outer, slices.count * slices.inner);
  std::ranges::transform(firsts, selection.offsets().begin(), [&](int64_t place) { return place * slices.inner; });
  selection.Take(slices.data, ctx.AllocateOutput<void>(kValues, {dtype, shape}));
  WriteIndices(ctx, kFirstPlaces, firsts);
  WriteIndices(ctx, kInverse, inverse);
  WriteIndices(ctx, kCounts, counts);
}

}  // namespace
}  // namespace search

void AddSearchOps(OpRegistry& registry) {
  using namespace search;
  registry.Add(MovingOp({.type = "where_index",
                         .doc = "The coordinates of the elements that are not zero.",
                         .inputs = {"Condition"},
                         .outputs = {"Out"},
                         .sizes_outputs = true},
                        WhereIndexCpu));
  registry.Add(MovingOp({.type = "masked_select",
                         .doc = "The elements where the mask is true, as a vector.",
                         .inputs = {"X", {"Mask", kAnyType}},
                         .outputs = {"Y"},
                         .infer_shape = InferMaskedSelect,
                         .sizes_outputs = true},
                        MaskedSelectCpu));
  registry.Add(MovingOp({.type = "unique",
                         .doc = "The distinct elements or slices, where they occur and how often.",
                         .inputs = {"X"},
                         .outputs = {"Out", {"Indices", kOptional}, {"Index", kOptional}, {"Counts", kOptional}},
                         .parse = ParseUnique,
                         .sizes_outputs = true},
                        UniqueCpu));
}

}  // namespace scull::core
