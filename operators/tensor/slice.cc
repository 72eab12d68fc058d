#include "framework/op_context.h"
#include "framework/op_registry.h"
#include "operators/cpu/strided_copy.h"
#include "operators/scalar_rank.h"

namespace scull::core {
namespace {

enum { kInput, kStarts, kStartsList, kEnds, kEndsList };

struct Params {
  std::vector<int64_t> axes;
  std::vector<int64_t> starts;
  std::vector<int64_t> ends;
  std::vector<int64_t> dropped_axes;
  Shape scalar;
};

struct Box {
  Shape sizes;
  int64_t offset = 0;
};

std::any Parse(const Attributes& attrs) {
  return Params{attrs.Ints("axes"), attrs.Ints("starts"), attrs.Ints("ends"), attrs.Ints("decrease_axis"),
                ScalarShape(attrs)};
}

std::vector<int64_t> Bounds(const ShapeContext& ctx, int tensor, int list, const std::vector<int64_t>& attribute) {
  return ctx.HasInput(tensor) ? ctx.Ints(tensor) : ctx.HasInput(list) ? ctx.Ints(list) : attribute;
}

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& in = ctx.InputShape(kInput);
  const std::vector<int64_t> starts = Bounds(ctx, kStarts, kStartsList, params.starts);
  const std::vector<int64_t> ends = Bounds(ctx, kEnds, kEndsList, params.ends);
  Require(starts.size() == params.axes.size() && ends.size() == params.axes.size(),
          "there are {} axes, {} starts and {} ends; they must be as many", params.axes.size(), starts.size(),
          ends.size());
  std::array<bool, kMaxRank> dropped{};
  for (const int64_t axis : params.dropped_axes) dropped[in.ResolveAxis(axis)] = true;

  Box box{in};
  std::array<bool, kMaxRank> sliced{};
  const Shape strides = TensorType{.shape = in}.Strides();
  for (size_t i = 0; i < params.axes.size(); ++i) {
    const int axis = in.ResolveAxis(params.axes[i]);
    Require(!std::exchange(sliced[axis], true), "axis {} is sliced twice; name it once", axis);
    const auto wrap = [&](int64_t bound) {
      return std::clamp<int64_t>(bound < 0 ? bound + in[axis] : bound, 0, in[axis]);
    };
    const bool last_element = starts[i] == -1 && ends[i] == 0 && dropped[axis];
    const int64_t start = wrap(starts[i]);
    box.sizes[axis] = std::max<int64_t>((last_element ? in[axis] : wrap(ends[i])) - start, 0);
    box.offset += start * strides[axis];
  }
  Shape out;
  for (int axis = 0; axis < in.rank(); ++axis) {
    Require(!dropped[axis] || box.sizes[axis] == 1, "axis {} is to be dropped but has {} elements; it must have 1",
            axis, box.sizes[axis]);
    if (!dropped[axis]) out.push_back(box.sizes[axis]);
  }
  ctx.SetOutput(0, out.rank() == 0 ? params.scalar : out);
  ctx.SetPlan(box);
}

void SliceCpu(const KernelContext& ctx) {
  const auto& box = ctx.plan<Box>();
  if (box.sizes.numel() == 0) return;
  const size_t size = SizeOf(ctx.InputType(kInput).dtype);
  StridedCopy(ctx.team(), box.sizes, size, ctx.Input<char>(kInput) + box.offset * size, ctx.InputType(kInput).Strides(),
              ctx.Output<void>(0), TensorType{.shape = box.sizes}.Strides());
}

}  // namespace

void AddSliceOp(OpRegistry& registry) {
  registry.Add({.type = "slice",
                .doc = "A range along some axes, which may then be dropped.",
                .inputs = {"Input",
                           {"StartsTensor", kSizes},
                           {"StartsTensorList", kSizes | kList},
                           {"EndsTensor", kSizes},
                           {"EndsTensorList", kSizes | kList}},
                .outputs = {"Out"},
                .resolve = ResolveScalarRank,
                .parse = Parse,
                .infer_shape = InferShape,
                .flops = NoFlops,
                .kernels = {{.dtype = std::nullopt, .run = SliceCpu}}});
}

}  // namespace scull::core
