// The ops that keep a tensor's elements as they lie, and change how they are grouped into sequences.
#include "framework/op/op_registry.h"
#include "operators/cpu/parallel.h"
#include "operators/rows.h"

namespace scull::core {
namespace regroup {
namespace {

enum { kX, kY };
enum { kOutGrad, kSavedX };

struct ResetParams {
  Lod::Level offsets;
  bool append;
};

void InferReset(ShapeContext& ctx) {
  const auto& params = ctx.params<ResetParams>();
  TensorType type = ctx.InputType(kX);
  if (ctx.HasInput(kY) && !ctx.InputType(kY).lod.empty()) {
    type.lod = ctx.InputType(kY).lod;
  } else {
    std::vector<Lod::Level> levels = params.append ? type.lod.levels() : std::vector<Lod::Level>();
    levels.push_back(ctx.HasInput(kY) ? ctx.Ints(kY) : params.offsets);
    type.lod = Lod(std::move(levels));
  }
  ctx.SetOutputType(0, type);
}

void InferReshape(ShapeContext& ctx) {
  const int64_t width = ctx.params<int64_t>();
  Require(width > 0, "new_dim is {}; it must be 1 at least", width);
  const Shape& x = ctx.InputOfRank(kX, 2);
  Lod::Level offsets = ctx.Sequences(kX);
  for (int64_t& offset : offsets) {
    Require(offset * x[1] % width == 0,
            "the sequence that ends at row {} cannot be cut into rows of {}; new_dim must divide the elements of each",
            offset, width);
    offset = offset * x[1] / width;
  }
  ctx.SetOutputType(0, {.dtype = ctx.InputType(kX).dtype, .shape = {offsets.back(), width}, .lod = Lod({offsets})});
}

void InferGradShape(ShapeContext& ctx) {
  ctx.RequireElements(kOutGrad, ctx.InputShape(kSavedX).numel());
  SetOutputLike(ctx, 0, kSavedX);
}

void CopyCpu(const KernelContext& ctx) {
  ParallelCopy(ctx.team(), ctx.Output<void>(0), ctx.Input<void>(0), ctx.InputType(0).bytes());
}

void AddView(OpRegistry& registry, OpDef op) {
  op.flops = NoFlops;
  op.is_view = true;
  op.kernels = {{.dtype = std::nullopt, .run = CopyCpu}};
  registry.Add(std::move(op));
}

void AddWithGradient(OpRegistry& registry, OpDef op) {
  op.gradient = op.type + "_grad";
  AddView(registry, {.type = op.gradient,
                     .doc = "The gradient of " + op.type + ".",
                     .inputs = {"Out@GRAD", {"X", kShapeOnly}},
                     .outputs = {"X@GRAD"},
                     .infer_shape = InferGradShape});
  AddView(registry, std::move(op));
}

}  // namespace
}  // namespace regroup

void AddRegroupingOps(OpRegistry& registry) {
  using namespace regroup;
  AddWithGradient(registry, {.type = "lod_reset",
                             .doc = "Gives X the LoD of Y, or the offsets that Y or an attribute holds.",
                             .inputs = {"X", {"Y", kSizes}},
                             .outputs = {"Out"},
                             .parse =
                                 [](const Attributes& attrs) {
                                   return std::any(ResetParams{attrs.Ints("target_lod"), attrs.Bool("append", false)});
                                 },
                             .infer_shape = InferReset});
  AddWithGradient(registry, {.type = "sequence_reshape",
                             .doc = "Cuts each sequence's elements into rows of another width.",
                             .inputs = {"X"},
                             .outputs = {"Out"},
                             .parse = [](const Attributes& attrs) { return std::any(attrs.Int("new_dim", 0)); },
                             .infer_shape = InferReshape});
}

}  // namespace scull::core
