// Ops that join tensors along an axis, and ops that part one.
#include "operators/tensor/concat.h"
#include "framework/op/tile_rule.h"
#include "framework/program/autodiff/gradient_builder.h"
#include "operators/cpu/parallel.h"
#include "operators/tensor/moves.h"
#include "operators/tensor/sizes.h"

namespace scull::core {
namespace concat {
namespace {

enum { kX };

struct SplitParams {
  int64_t axis;
  int64_t equal_parts;  // If positive, it beats the sections.
  std::vector<int64_t> sections;
};

// Programs from before Paddle had 0-d tensors join single numbers as lists of one.
Shape AtLeastVector(const Shape& shape) { return shape.rank() == 0 ? Shape{1} : shape; }

// What a part adds to `whole` along the axis. An empty part need not fit.
std::optional<int64_t> LengthIn(const Shape& whole, int axis, const Shape& given) {
  Shape part = AtLeastVector(given);
  const int64_t length = part.rank() == whole.rank() ? std::exchange(part[axis], whole[axis]) : 0;
  if (part == whole) return length;
  return given.numel() == 0 ? std::optional<int64_t>(0) : std::nullopt;
}

// The sequences of all inputs in turn, if each has as many levels of them.
Lod JoinedLod(const ShapeContext& ctx) {
  std::vector<Lod::Level> joined(ctx.InputType(kX).lod.levels().size(), {0});
  for (int i = 0; i < ctx.InputCount(kX); ++i) {
    const std::vector<Lod::Level>& levels = ctx.InputType(kX, i).lod.levels();
    if (levels.size() != joined.size()) return {};
    for (size_t level = 0; level < levels.size(); ++level) {
      const int64_t base = joined[level].back();
      for (const int64_t offset : std::span(levels[level]).subspan(1)) joined[level].push_back(base + offset);
    }
  }
  return joined.empty() ? Lod() : Lod(std::move(joined));
}

void PlanRows(ShapeContext& ctx, int axis) {
  const TensorType& out = ctx.OutputType(0);
  const int64_t row_elements = out.Strides()[axis] * out.shape[axis];
  ctx.SetPlan(Rows{row_elements == 0 ? 0 : out.shape.numel() / row_elements});
}

void InferConcat(ShapeContext& ctx) {
  int model = 0;
  while (model < ctx.InputCount(kX) && ctx.InputShape(kX, model).numel() == 0) ++model;
  model %= ctx.InputCount(kX);
  Shape out = AtLeastVector(ctx.InputShape(kX, model));
  const int axis = out.ResolveAxis(ctx.params<int64_t>());
  out[axis] = 0;
  for (int i = 0; i < ctx.InputCount(kX); ++i) {
    const std::optional<int64_t> length = LengthIn(out, axis, ctx.InputShape(kX, i));
    if (!length) {
      Fail("input {} is {} but input {} is {}; they may differ only on axis {}", i, ctx.InputShape(kX, i), model,
           ctx.InputShape(kX, model), axis);
    }
    out[axis] = SizeSum(out[axis], *length);
  }
  if (axis == 0) {
    ctx.SetOutputType(0, {.dtype = ctx.InputType(kX).dtype, .shape = out, .lod = JoinedLod(ctx)});
  } else {
    ctx.SetOutput(0, out);
  }
  PlanRows(ctx, axis);
}

void InferStack(ShapeContext& ctx) {
  Shape out = ctx.InputShape(kX);
  for (int i = 1; i < ctx.InputCount(kX); ++i) {
    const Shape& part = ctx.InputShape(kX, i);
    Require(AtLeastVector(part) == AtLeastVector(out), "input {} is {} but input 0 is {}; they must be alike", i, part,
            ctx.InputShape(kX));
    if (part.rank() > 0) out = part;
  }
  const int axis = InsertAxis(out, ctx.params<int64_t>(), ctx.InputCount(kX));
  ctx.SetOutputType(0, {ctx.InputType(kX).dtype, out});
  PlanRows(ctx, axis);
}

void JoinRows(const KernelContext& ctx, int64_t begin, int64_t end) {
  constexpr int64_t kBlockRows = 32;  // Finished while they are in the cache.
  const int64_t rows = ctx.plan<Rows>().count;
  const size_t row_bytes = ctx.OutputType(0).bytes() / rows;
  for (; begin < end; begin += kBlockRows) {
    char* out = ctx.Output<char>(0);
    for (int i = 0; i < ctx.InputCount(kX); ++i) {
      const size_t run = ctx.InputType(kX, i).bytes() / rows;
      const char* in = ctx.Input<char>(kX, i);
      for (int64_t row = begin; run > 0 && row < std::min(begin + kBlockRows, end); ++row) {
        CopyRun(out + row * row_bytes, in + row * run, run);
      }
      out += run;
    }
  }
}

void JoinCpu(const KernelContext& ctx) {
  const int64_t rows = ctx.plan<Rows>().count;
  if (rows == 0) return;
  if (rows == 1) {
    char* out = ctx.Output<char>(0);
    for (int i = 0; i < ctx.InputCount(kX); out += ctx.InputType(kX, i++).bytes()) {
      ParallelCopy(ctx.team(), out, ctx.Input<void>(kX, i), ctx.InputType(kX, i).bytes());
    }
    return;
  }
  const double row_ns =
      3.0 * ctx.InputCount(kX) + static_cast<double>(ctx.OutputType(0).bytes()) / static_cast<double>(32 * rows);
  ctx.team().ParallelFor(rows, row_ns, [&](int64_t begin, int64_t end) { JoinRows(ctx, begin, end); });
}

void JoinAliases(const OpContext& ctx, FunctionRef<void(const Alias&)> offer) {
  int64_t start = 0;
  for (int i = 0; ctx.plan<Rows>().count == 1 && i < ctx.InputCount(kX); ++i) {
    offer({i, 0, -start});
    start += static_cast<int64_t>(ctx.InputType(kX, i).bytes());
  }
}

int64_t RowElements(const OpContext& ctx) { return ctx.OutputShape(0).numel() / ctx.plan<Rows>().count; }

constexpr TileRule kJoinTiles{
    .grain = RowElements,
    .reads = [](const OpContext& ctx, int slot, int index,
                Tile tile) { return MatchingParts(ctx, slot, index, tile, RowElements(ctx)); },
    .run = [](const KernelContext& ctx,
              Tile tile) { JoinRows(ctx, tile.begin / RowElements(ctx), tile.end / RowElements(ctx)); }};

void RequireParts(const ShapeContext& ctx, int64_t count) {
  Require(ctx.OutputCount(0) == count, "there are {} parts but {} outputs; they must be as many", count,
          ctx.OutputCount(0));
}

// Plans the copy of one stretch of the first input to each output, whose shapes have been set.
void PlanParts(ShapeContext& ctx, const Box& whole, int axis, const std::vector<int64_t>& lengths) {
  Moves moves;
  moves.list.reserve(lengths.size());
  int64_t start = 0;
  for (int i = 0; i < std::ssize(lengths); start += lengths[i++]) {
    const Box part = Box(whole).Cut(axis, start, lengths[i]);
    const TensorType& out = ctx.OutputType(0, i);
    const Box target = out.layout == Layout::kPlain ? Box(part.sizes()) : Box(out);
    moves.list.push_back({.copy = part.CopyTo(target, out.dtype), .output = i});
  }
  ctx.SetPlan(std::move(moves));
}

std::vector<int64_t> SectionLengths(const ShapeContext& ctx, int64_t size) {
  const auto& params = ctx.params<SplitParams>();
  RequireParts(ctx, params.equal_parts > 0 ? params.equal_parts : std::ssize(params.sections));
  if (params.equal_parts > 0) {
    Require(size % params.equal_parts == 0, "the axis has {} elements; they must divide into {} equal parts", size,
            params.equal_parts);
    std::vector<int64_t> equal(params.equal_parts, size / params.equal_parts);
    return equal;
  }
  std::vector<int64_t> lengths = params.sections;
  const auto open = std::ranges::find(lengths, -1);
  if (open != lengths.end()) *open = 0;
  int64_t total = 0;
  for (const int64_t length : lengths) {
    Require(length >= 0, "a section is {}; one may be -1, and the others must not be negative", length);
    total = SizeSum(total, length);
  }
  Require(open != lengths.end() ? total <= size : total == size,
          "the sections add up to {} but the axis has {} elements; they must be equal", total, size);
  if (open != lengths.end()) *open = size - total;
  return lengths;
}

void InferSplit(ShapeContext& ctx) {
  const TensorType& x = ctx.InputType(kX);
  Shape part = AtLeastVector(x.shape);
  const Box whole = x.shape.rank() == 0 ? Box(part) : Box(x);
  const int axis = part.ResolveAxis(ctx.params<SplitParams>().axis);
  const std::vector<int64_t> lengths = SectionLengths(ctx, part[axis]);
  for (int i = 0; i < std::ssize(lengths); ++i) {
    part[axis] = lengths[i];
    ctx.SetOutput(0, part, x.dtype, i);
  }
  PlanParts(ctx, whole, axis, lengths);
}

void InferUnstack(ShapeContext& ctx) {
  const TensorType& x = ctx.InputType(0);
  const int axis = x.shape.ResolveAxis(ctx.params<int64_t>());
  RequireParts(ctx, x.shape[axis]);
  const TensorType part{x.dtype, Box(x).Drop(axis).sizes()};
  for (int i = 0; i < x.shape[axis]; ++i) ctx.SetOutputType(0, part, i);
  PlanParts(ctx, Box(x), axis, std::vector<int64_t>(x.shape[axis], 1));
}

void InferConcatGradient(ShapeContext& ctx) {
  const TensorType& whole = ctx.InputType(kOutGrad);
  const int axis = whole.shape.ResolveAxis(ctx.params<int64_t>());
  RequireParts(ctx, ctx.InputCount(kForwardInput));
  std::vector<int64_t> lengths;
  int64_t total = 0;
  for (int i = 0; i < ctx.OutputCount(0); ++i) {
    const TensorType& part = ctx.InputType(kForwardInput, i);
    const std::optional<int64_t> length = LengthIn(whole.shape, axis, part.shape);
    if (!length)
      Fail("input {} is {} but Out@GRAD is {}; they may differ only on axis {}", i, part.shape, whole.shape, axis);
    total = SizeSum(total, lengths.emplace_back(*length));
    ctx.SetOutputType(0, {.dtype = whole.dtype, .shape = part.shape, .lod = part.lod}, i);
  }
  Require(total == whole.shape[axis], "the inputs add up to {} on axis {} but Out@GRAD has {}; they must be equal",
          total, axis, whole.shape[axis]);
  PlanParts(ctx, Box(whole), axis, lengths);
}

std::any ParseAxis(const Attributes& attrs) { return attrs.Int("axis", 0); }

std::any ParseSplit(const Attributes& attrs) {
  return SplitParams{attrs.Int("axis", 0), attrs.Int("num", 0), attrs.Ints("sections")};
}

void MakeSplitGradient(GradientBuilder& builder) {
  const OpDesc& split = builder.forward();
  OpDesc op{.type = "concat",
            .inputs = {{"X", builder.OfOutput("Out")}},
            .outputs = {{"Out", builder.ForInput("X")}},
            .attrs = {{"axis", split.attrs.Int("axis", 0)}}};
  if (const auto axis = split.inputs.find("AxisTensor"); axis != split.inputs.end()) op.inputs.insert(*axis);
  if (const auto axis = split.tensor_attrs.find("axis"); axis != split.tensor_attrs.end())
    op.tensor_attrs.insert(*axis);
  builder.Emit(std::move(op));
}

void MakeUnstackGradient(GradientBuilder& builder) {
  const OpDesc& unstack = builder.forward();
  builder.Emit({.type = "stack",
                .inputs = {{"X", builder.OfOutput(unstack.outputs.begin()->first)}},
                .outputs = {{"Y", builder.ForInput("X")}},
                .attrs = {{"axis", unstack.attrs.Int("axis", 0)}}});
}

OpDef UnstackOp(const char* type, const char* output) {
  return MovingOp({.type = type,
                   .doc = "One tensor for each position along an axis, without that axis.",
                   .inputs = {"X"},
                   .outputs = {{output, kList}},
                   .parse = ParseAxis,
                   .infer_shape = InferUnstack,
                   .make_gradient = MakeUnstackGradient});
}

}  // namespace
}  // namespace concat

void AddConcatOps(OpRegistry& registry) {
  using namespace concat;
  AddWithGradient(registry,
                  MovingOp({.type = "concat",
                            .doc = "Joins tensors along an axis.",
                            .inputs = {{"X", kList | kImage}},
                            .outputs = {{"Out", kImage}},
                            .attribute_inputs = {{"AxisTensor", "axis"}},
                            .parse = ParseAxis,
                            .infer_shape = InferConcat,
                            .aliases = JoinAliases,
                            .tiles = &kJoinTiles},
                           JoinCpu),
                  InferConcatGradient);
  AddWithGradient(registry,
                  MovingOp({.type = "stack",
                            .doc = "Joins tensors of one shape along a new axis.",
                            .inputs = {{"X", kList}},
                            .outputs = {"Y"},
                            .parse = ParseAxis,
                            .infer_shape = InferStack,
                            .aliases = JoinAliases},
                           JoinCpu),
                  InferUnstack);
  registry.Add(MovingOp({.type = "split",
                         .doc = "Parts a tensor along an axis, equally or into sections.",
                         .inputs = {{"X", kImage}},
                         .outputs = {{"Out", kList | kImage}},
                         .attribute_inputs = {{"AxisTensor", "axis"}, {"SectionsTensorList", "sections"}},
                         .parse = ParseSplit,
                         .infer_shape = InferSplit,
                         .make_gradient = MakeSplitGradient}));
  registry.Add(UnstackOp("unstack", "Y"));
  registry.Add(UnstackOp("unbind", "Out"));
}

}  // namespace scull::core
