// Views: the same elements in the same order, under another shape.
#include "framework/program/autodiff/gradient_builder.h"
#include "operators/cpu/parallel.h"
#include "operators/tensor/moves.h"
#include "operators/tensor/sizes.h"

namespace scull::core {
namespace reshape {
namespace {

enum { kOut, kXShape };

using Ints = std::vector<int64_t>;

struct ReshapeParams {
  Shape wanted;
  bool zero_may_be_a_size;  // As it is in Paddle 3, if X is empty.
};

void ResolveReshape(OpDesc& op, Release release) {
  op.attrs.Set("scull.zero_may_be_a_size", int64_t{release == Release::k3_3 ? 1 : 0});
}

std::any ParseReshape(const Attributes& attrs) {
  return ReshapeParams{Shape(attrs.Ints("shape")), attrs.Bool("scull.zero_may_be_a_size", false)};
}

int64_t ProductWithoutZeros(const Shape& shape) {
  int64_t product = 1;
  for (const int64_t size : shape) product *= std::max<int64_t>(size, 1);
  return product;
}

Shape Reshaped(const ShapeContext& ctx, const Shape& x) {
  const auto& [wanted, zero_may_be_a_size] = ctx.params<ReshapeParams>();
  Shape out = wanted;
  int inferred = -1;
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (wanted[axis] == -1) {
      Require(inferred < 0, "the shape {} has several -1s; it may have one", wanted);
      inferred = axis;
      out[axis] = 1;
    } else if (wanted[axis] == 0 && (x.numel() != 0 || (axis < x.rank() && !zero_may_be_a_size))) {
      Require(axis < x.rank(), "the shape {} has a 0 on an axis that X lacks; give that size", wanted);
      out[axis] = x[axis];
    }
  }
  TensorType{.shape = out}.RequireValid();
  if (inferred >= 0) {
    out[inferred] = out.numel() != 0 ? x.numel() / out.numel() : ProductWithoutZeros(x) / ProductWithoutZeros(out);
  }
  Require(out.numel() == x.numel(), "X has {} elements, which do not fit the shape {}; check the input's size",
          x.numel(), wanted);
  return out;
}

Shape FlattenedRange(const ShapeContext& ctx, const Shape& x) {
  if (x.rank() == 0) return {1};
  const int first = x.ResolveAxis(ctx.params<Ints>()[0]);
  const int last = x.ResolveAxis(ctx.params<Ints>()[1]);
  Require(first <= last, "start_axis is {} and stop_axis is {}; the start must not be the later", first, last);
  Shape out = x.Axes(0, first);
  out.push_back(x.Product(first, last + 1));
  for (int axis = last + 1; axis < x.rank(); ++axis) out.push_back(x[axis]);
  return out;
}

Shape FlattenedToMatrix(const ShapeContext& ctx, const Shape& x) {
  const auto wanted = ctx.params<int64_t>();
  const int axis = wanted == x.rank() ? x.rank() : x.ResolveAxis(wanted);
  return {x.Product(0, axis), x.Product(axis, x.rank())};
}

struct Squeeze {
  Ints axes;
  bool skips_longer_axes;
};

Shape Squeezed(const ShapeContext& ctx, const Shape& x) {
  if (x.rank() == 0) return x;
  const auto& [axes, skips_longer_axes] = ctx.params<Squeeze>();
  std::array<bool, kMaxRank> named{};
  for (const int64_t axis : axes) named[x.ResolveAxis(axis)] = true;
  Shape out;
  for (int axis = 0; axis < x.rank(); ++axis) {
    Require(x[axis] == 1 || !named[axis] || skips_longer_axes, "axis {} has {} elements; in Paddle 1.x it must have 1",
            axis, x[axis]);
    if (x[axis] != 1 || !(named[axis] || axes.empty())) out.push_back(x[axis]);
  }
  return out;
}

Shape Unsqueezed(const ShapeContext& ctx, const Shape& x) {
  Shape out = x;
  for (const int64_t axis : ctx.params<Ints>()) InsertAxis(out, axis, 1);
  return out;
}

template <Shape (*kRule)(const ShapeContext&, const Shape&)>
void InferView(ShapeContext& ctx) {
  ctx.SetOutput(kOut, kRule(ctx, ctx.InputShape(0)));
  SetXShape(ctx, kXShape);
}

void InferGradient(ShapeContext& ctx) {
  const Shape x = ForwardShape(ctx);
  ctx.RequireElements(kOutGrad, x.numel());
  ctx.SetOutput(0, x);
}

void ViewCpu(const KernelContext& ctx) {
  ParallelCopy(ctx.team(), ctx.Output<void>(0), ctx.Input<void>(0), ctx.InputType(0).bytes());
}

// Adds the op under each of its names.
void AddViews(OpRegistry& registry, std::initializer_list<const char*> types, OpDef op) {
  op.inputs = {"X"};
  op.outputs = {"Out", {"XShape", kOptional}};
  op.is_view = true;
  for (const char* type : types) {
    op.type = type;
    AddWithGradient(registry, MovingOp(op, ViewCpu), InferGradient, ViewCpu);
  }
}

}  // namespace
}  // namespace reshape

void AddReshapeOps(OpRegistry& registry) {
  using namespace reshape;
  AddViews(registry, {"reshape", "reshape2"},
           {.doc = "The same elements in another shape, where 0 keeps a size and -1 takes what is left.",
            .attribute_inputs = {{"ShapeTensor", "shape"}, {"Shape", "shape"}},
            .resolve = ResolveReshape,
            .parse = ParseReshape,
            .infer_shape = InferView<Reshaped>});
  AddViews(registry, {"flatten_contiguous_range"},
           {.doc = "Merges the axes from start_axis to stop_axis.",
            .parse =
                [](const Attributes& attrs) {
                  return std::any(Ints{attrs.Int("start_axis", 1), attrs.Int("stop_axis", 1)});
                },
            .infer_shape = InferView<FlattenedRange>});
  AddViews(registry, {"flatten", "flatten2"},
           {.doc = "A matrix whose rows are the axes before `axis`.",
            .parse = [](const Attributes& attrs) { return std::any(attrs.Int("axis", 1)); },
            .infer_shape = InferView<FlattenedToMatrix>});
  AddViews(
      registry, {"squeeze", "squeeze2"},
      {.doc = "Removes the named axes of size 1, or else all of them.",
       .resolve = [](OpDesc& op, Release release) { op.attrs.Set("scull.skips", int64_t{release != Release::k1_8}); },
       .parse =
           [](const Attributes& attrs) {
             return std::any(Squeeze{attrs.Ints("axes"), attrs.Bool("scull.skips", true)});
           },
       .infer_shape = InferView<Squeezed>});
  AddViews(registry, {"unsqueeze", "unsqueeze2"},
           {.doc = "Adds axes of size 1, one after another.",
            .attribute_inputs = {{"AxesTensorList", "axes"}, {"AxesTensor", "axes"}},
            .parse = [](const Attributes& attrs) { return std::any(attrs.Ints("axes")); },
            .infer_shape = InferView<Unsqueezed>});
  for (const char* type : {"share_data", "memcpy", "memcpy_d2h", "memcpy_h2d"}) {
    registry.Add(MovingOp({.type = type,
                           .doc = "Out = X, since scull places tensors itself.",
                           .inputs = {"X"},
                           .outputs = {"Out"},
                           .infer_shape = InferSameShape,
                           .make_gradient = MirrorGradient,
                           .is_view = true},
                          ViewCpu));
  }
}

}  // namespace scull::core
