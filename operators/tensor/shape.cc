// Ops that report a tensor's sizes.
#include "operators/scalar_rank.h"
#include "operators/tensor/moves.h"

namespace scull::core {
namespace shape {
namespace {

Shape SizesOf(const TensorType& type) { return type.form == Form::kArray ? Shape{type.array.size()} : type.shape; }

std::any ParseSizeType(const Attributes& attrs) {
  const DataType dtype = attrs.Has("scull.dtype") ? attrs.Dtype("scull.dtype") : DataType::kInt32;
  Require(dtype == DataType::kInt32 || dtype == DataType::kInt64, "sizes cannot be {}; use int32 or int64",
          NameOf(dtype));
  return dtype;
}

void InferShape(ShapeContext& ctx) {
  Require(ctx.InputType(0).form != Form::kUnset,
          "Input has no value, as the block that writes it did not run; give it one before that block");
  const Shape sizes = SizesOf(ctx.InputType(0));
  const auto dtype = ctx.params<DataType>();
  Require(dtype == DataType::kInt64 || std::ranges::all_of(sizes, [](int64_t size) { return size <= INT32_MAX; }),
          "the shape {} does not fit int32; use a smaller input", sizes);
  ctx.SetOutputType(0, {dtype, {sizes.rank()}});
}

void ShapeCpu(const KernelContext& ctx) {
  const Shape sizes = SizesOf(ctx.InputType(0));
  if (ctx.params<DataType>() == DataType::kInt64) {
    std::ranges::copy(sizes, ctx.Output<int64_t>(0));
  } else {
    std::ranges::copy(sizes, ctx.Output<int32_t>(0));
  }
}

template <DataType kDtype>
void InferScalar(ShapeContext& ctx) {
  ctx.SetOutputType(0, {kDtype, ctx.params<Shape>()});
}

std::any ParseScalar(const Attributes& attrs) { return ScalarShape(attrs); }

}  // namespace
}  // namespace shape

void AddShapeOps(OpRegistry& registry) {
  using namespace shape;
  registry.Add(MovingOp({.type = "shape",
                         .doc = "The input's sizes, or an array's length.",
                         .inputs = {{"Input", kShapeOnly | kAnyForm}},
                         .outputs = {"Out"},
                         .parse = ParseSizeType,
                         .infer_shape = InferShape,
                         .role = Role::kShape},
                        ShapeCpu));
  registry.Add(MovingOp({.type = "size",
                         .doc = "The number of elements.",
                         .inputs = {{"Input", kShapeOnly}},
                         .outputs = {"Out"},
                         .resolve = ResolveScalarRank,
                         .parse = ParseScalar,
                         .infer_shape = InferScalar<DataType::kInt64>},
                        [](const KernelContext& ctx) { *ctx.Output<int64_t>(0) = ctx.InputShape(0).numel(); }));
  registry.Add(MovingOp({.type = "is_empty",
                         .doc = "Whether there are no elements.",
                         .inputs = {{"X", kShapeOnly}},
                         .outputs = {"Out"},
                         .resolve = ResolveScalarRank,
                         .parse = ParseScalar,
                         .infer_shape = InferScalar<DataType::kBool>},
                        [](const KernelContext& ctx) { *ctx.Output<bool>(0) = ctx.InputShape(0).numel() == 0; }));
}

}  // namespace scull::core
