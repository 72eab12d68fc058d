// The ops that only move the rows of sequences about. Each says which runs of rows go where; one kernel copies them,
// and another adds the gradient back along the same runs.
#include <cstring>

#include "framework/op/op_registry.h"
#include "framework/program/autodiff/gradient_builder.h"
#include "operators/cpu/parallel.h"
#include "operators/rows.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace move_rows {
namespace {

enum { kX, kOther };  // A gradient op has Out@GRAD between the two.
enum { kOutGrad = 1, kOtherOfGradient };
enum { kOut, kLengths };

struct Run {
  int64_t from;
  int64_t to;
  int64_t rows;
  int64_t repeats = 1;  // The copies follow one another.
  int source = 0;       // In the list X.
};

struct Moves {
  TensorType out;
  int64_t width;  // Of a row, in elements.
  std::vector<Run> runs = {};
};

// Given the slot of the op's second input.
using Rule = Moves (*)(const ShapeContext& ctx, int other);

TensorType RowsLike(const TensorType& x, int64_t rows, Lod lod = {}) {
  return {.dtype = x.dtype, .shape = WithRows(x.shape, rows), .lod = std::move(lod)};
}

const Lod::Level& OnlyLevel(const ShapeContext& ctx, int slot, int index = 0) {
  const Lod::Level& offsets = ctx.Sequences(slot, index);
  const size_t levels = ctx.InputType(slot, index).lod.levels().size();
  Require(levels == 1, "an input has {} levels of LoD; this op takes one", levels);
  return offsets;
}

// Repeats piece i of X as often as the i-th sequence of `counts` is long. A piece is a sequence, or else a row.
Moves Repeat(const TensorType& x, const Lod::Level* pieces, const Lod::Level& counts) {
  Require(x.shape.rank() > 0, "X is a scalar; it must have rows");
  const int64_t count = pieces != nullptr ? SequenceCount(*pieces) : x.shape[0];
  Require(count == SequenceCount(counts), "X has {} {} but Y has {} sequences; they must be equal", count,
          pieces != nullptr ? "sequences" : "rows", SequenceCount(counts));
  TensorType{.shape = {pieces != nullptr ? x.shape[0] : 1, counts.back()}}.RequireValid();
  Moves moves{.width = RowWidth(x.shape)};
  int64_t rows = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t first = pieces != nullptr ? (*pieces)[i] : i;
    moves.runs.push_back({first, rows, pieces != nullptr ? (*pieces)[i + 1] - first : 1, counts[i + 1] - counts[i]});
    rows += moves.runs.back().rows * moves.runs.back().repeats;
  }
  moves.out = RowsLike(x, rows);
  return moves;
}

Moves Expand(const ShapeContext& ctx, int other) {
  ctx.Sequences(other);
  const std::vector<Lod::Level>& levels = ctx.InputType(other).lod.levels();
  const int64_t level = ctx.params<int64_t>();
  Require(level >= -1 && level < std::ssize(levels),
          "ref_level is {} but Y has {} levels; it must be one of them, or -1", level, levels.size());
  const Lod::Level& counts = level < 0 ? levels.back() : levels[level];
  const TensorType& x = ctx.InputType(kX);
  if (x.lod.empty()) return Repeat(x, nullptr, counts);
  Moves moves = Repeat(x, &OnlyLevel(ctx, kX), counts);
  Require(counts.back() <= INT32_MAX, "Y asks for {} sequences, which is too many; check its LoD", counts.back());
  Lod::Level offsets = {0};
  for (const Run& run : moves.runs) {
    for (int64_t i = 1; i <= run.repeats; ++i) offsets.push_back(run.to + i * run.rows);
  }
  moves.out.lod = Lod({std::move(offsets)});
  return moves;
}

Moves ExpandAs(const ShapeContext& ctx, int other) {
  Moves moves = Repeat(ctx.InputType(kX), nullptr, OnlyLevel(ctx, other));
  moves.out.lod = ctx.InputType(other).lod;
  return moves;
}

Moves Concat(const ShapeContext& ctx, int /*other*/) {
  const int64_t sequences = SequenceCount(OnlyLevel(ctx, kX));
  const TensorType& first = ctx.InputType(kX);
  for (int source = 1; source < ctx.InputCount(kX); ++source) {
    const int64_t count = SequenceCount(OnlyLevel(ctx, kX, source));
    Require(count == sequences && WithRows(ctx.InputShape(kX, source), first.shape[0]) == first.shape,
            "input {} is {} sequences in {} but the first is {} in {}; only their lengths may differ", source, count,
            ctx.InputShape(kX, source), sequences, first.shape);
  }
  Moves moves{.width = RowWidth(first.shape)};
  Lod::Level joined = {0};
  for (int64_t i = 0; i < sequences; ++i) {
    joined.push_back(joined.back());
    for (int source = 0; source < ctx.InputCount(kX); ++source) {
      const Lod::Level& offsets = ctx.Sequences(kX, source);
      moves.runs.push_back({offsets[i], joined.back(), offsets[i + 1] - offsets[i], 1, source});
      joined.back() += moves.runs.back().rows;
    }
  }
  moves.out = RowsLike(first, joined.back(), Lod({joined}));
  return moves;
}

Moves Pad(const ShapeContext& ctx, int /*other*/) {
  const Lod::Level& offsets = OnlyLevel(ctx, kX);
  const TensorType& x = ctx.InputType(kX);
  int64_t longest = 0;
  for (int64_t i = 0; i < SequenceCount(offsets); ++i) longest = std::max(longest, offsets[i + 1] - offsets[i]);
  const int64_t length = ctx.params<int64_t>() == -1 ? longest : ctx.params<int64_t>();
  Require(length >= longest, "padded_length is {} but a sequence has {} rows; it must be that at least, or -1", length,
          longest);
  Moves moves{{x.dtype, {SequenceCount(offsets), length}}, RowWidth(x.shape)};
  for (const int64_t size : x.shape.Axes(1, x.shape.rank())) moves.out.shape.push_back(size);
  moves.out.RequireValid();
  for (int64_t i = 0; i < SequenceCount(offsets); ++i)
    moves.runs.push_back({offsets[i], i * length, offsets[i + 1] - offsets[i]});
  return moves;
}

Moves UnpadTo(const TensorType& x, const Lod::Level& offsets) {
  Require(x.shape.rank() >= 2 && x.shape[0] == SequenceCount(offsets),
          "X has the shape {}; it must be [{}, steps, ...] for that many lengths", x.shape, SequenceCount(offsets));
  const Shape steps = x.shape.rank() == 2 ? Shape{0, 1} : x.shape.Axes(1, x.shape.rank());
  Moves moves{RowsLike({x.dtype, steps}, offsets.back(), Lod({offsets})), RowWidth(steps)};
  for (int64_t i = 0; i < x.shape[0]; ++i) {
    const int64_t length = offsets[i + 1] - offsets[i];
    Require(length <= x.shape[1], "length {} is {} but X has {} steps; it must be no more", i, length, x.shape[1]);
    moves.runs.push_back({i * x.shape[1], offsets[i], length});
  }
  return moves;
}

Moves Unpad(const ShapeContext& ctx, int other) {
  Lod::Level offsets = {0};
  for (const int64_t length : ctx.Ints(other)) {
    Require(length >= 0 && length <= INT32_MAX, "a length is {}; it must be from 0 to the steps of X", length);
    offsets.push_back(offsets.back() + length);
  }
  return UnpadTo(ctx.InputType(kX), offsets);
}

Moves UnpadLikeGradient(const ShapeContext& ctx, int /*other*/) {
  return UnpadTo(ctx.InputType(kX), ctx.Sequences(kOutGrad));
}

template <Rule kRule>
void InferShape(ShapeContext& ctx) {
  Moves moves = kRule(ctx, kOther);
  ctx.SetOutputType(kOut, moves.out);
  ctx.SetPlan(std::move(moves));
}

template <Rule kRule>
void InferGradShape(ShapeContext& ctx) {
  Moves moves = kRule(ctx, kOtherOfGradient);
  ctx.RequireElements(kOutGrad, moves.out.shape.numel());
  Require(ctx.OutputCount(0) == ctx.InputCount(kX), "it has {} gradients for {} inputs; export the model again",
          ctx.OutputCount(0), ctx.InputCount(kX));
  for (int i = 0; i < ctx.InputCount(kX); ++i) SetOutputLike(ctx, 0, kX, i);
  ctx.SetPlan(std::move(moves));
}

void InferPadShape(ShapeContext& ctx) {
  InferShape<Pad>(ctx);
  const int64_t width = ctx.plan<Moves>().width;
  const int64_t given = ctx.InputShape(kOther).numel();
  Require(given == 1 || given == width, "PadValue has {} elements; it must have 1, or the {} of a row", given, width);
  ctx.SetOutputType(kLengths, {DataType::kInt64, {SequenceCount(ctx.Sequences(kX))}});
}

void MoveCpu(const KernelContext& ctx) {
  const auto& moves = ctx.plan<Moves>();
  const size_t row_bytes = moves.width * SizeOf(moves.out.dtype);
  for (const Run& run : moves.runs) {
    FillWithCopies(ctx.Output<char>(kOut) + run.to * row_bytes, ctx.Input<char>(kX, run.source) + run.from * row_bytes,
                   run.rows * row_bytes, run.repeats);
  }
}

void PadCpu(const KernelContext& ctx) {
  const auto& moves = ctx.plan<Moves>();
  if (const size_t bytes = ctx.InputType(kOther).bytes(); bytes > 0) {
    FillWithCopies(ctx.Output<void>(kOut), ctx.Input<void>(kOther), bytes,
                   static_cast<int64_t>(moves.out.bytes() / bytes));
  }
  MoveCpu(ctx);
  if (ctx.HasOutput(kLengths)) std::ranges::transform(moves.runs, ctx.Output<int64_t>(kLengths), &Run::rows);
}

template <typename T>
void AddBackCpu(const KernelContext& ctx) {
  const auto& moves = ctx.plan<Moves>();
  for (int i = 0; i < ctx.OutputCount(0); ++i) std::fill_n(ctx.Output<T>(0, i), ctx.OutputShape(0, i).numel(), T{0});
  for (const Run& run : moves.runs) {
    SumRows(ctx.Input<T>(kOutGrad) + run.to * moves.width, run.repeats, run.rows * moves.width,
            ctx.Output<T>(0, run.source) + run.from * moves.width);
  }
}

int64_t RowElementsMoved(const OpContext& ctx) {
  const auto& moves = ctx.plan<Moves>();
  int64_t rows = 0;
  for (const Run& run : moves.runs) rows += run.rows * run.repeats;
  return rows * moves.width;
}

// The gradient op has the op's first `kept` inputs, for their shapes alone.
void AddWithGradient(OpRegistry& registry, OpDef op, void (*infer_gradient)(ShapeContext&), int kept,
                     KernelFunction run = MoveCpu) {
  const unsigned list = op.inputs[kX].flags & kList;
  OpDef gradient{.type = op.type + "_grad",
                 .doc = "The gradient of " + op.type + ".",
                 .inputs = {{"X", list | kShapeOnly}, "Out@GRAD"},
                 .outputs = {{"X@GRAD", list}},
                 .parse = op.parse,
                 .infer_shape = infer_gradient,
                 .flops = RowElementsMoved,
                 .touched = [](const OpContext& ctx, int /*slot*/) { return RowElementsMoved(ctx); },
                 .kernels = SCULL_FLOAT_KERNELS(AddBackCpu)};
  if (kept > 1) gradient.inputs.push_back(op.inputs[kOther]);
  op.outputs.insert(op.outputs.begin(), "Out");
  op.flops = NoFlops;
  op.touched = TouchesWhatItWrites;
  op.gradient = gradient.type;
  op.kernels = {{.dtype = std::nullopt, .run = run}};
  registry.Add(std::move(op));
  registry.Add(std::move(gradient));
}

void InferReversed(ShapeContext& ctx) {
  OnlyLevel(ctx, kX);
  SetOutputLike(ctx, kOut, kX);
}

void ReverseCpu(const KernelContext& ctx) {
  const TensorType& x = ctx.InputType(kX);
  const Lod::Level& offsets = x.lod.innermost();
  const size_t bytes = RowWidth(x.shape) * SizeOf(x.dtype);
  for (int64_t i = 0; i < SequenceCount(offsets) && bytes > 0; ++i) {
    for (int64_t from = offsets[i], to = offsets[i + 1] - 1; to >= offsets[i]; ++from, --to) {
      std::memcpy(ctx.Output<char>(kOut) + to * bytes, ctx.Input<char>(kX) + from * bytes, bytes);
    }
  }
}

}  // namespace
}  // namespace move_rows

void AddRowMovingOps(OpRegistry& registry) {
  using namespace move_rows;
  const SlotDef pattern("Y", kShapeOnly | kAnyType);
  AddWithGradient(registry,
                  {.type = "sequence_expand",
                   .doc = "Repeats each sequence or row of X as often as one level of Y's LoD says.",
                   .inputs = {"X", pattern},
                   .parse = [](const Attributes& attrs) { return std::any(attrs.Int("ref_level", -1)); },
                   .infer_shape = InferShape<Expand>},
                  InferGradShape<Expand>, 2);
  AddWithGradient(registry,
                  {.type = "sequence_expand_as",
                   .doc = "Repeats each row of X to the length of Y's sequence.",
                   .inputs = {"X", pattern},
                   .infer_shape = InferShape<ExpandAs>},
                  InferGradShape<ExpandAs>, 2);
  AddWithGradient(registry,
                  {.type = "sequence_concat",
                   .doc = "Joins the inputs' first sequences, then their second, and so on.",
                   .inputs = {{"X", kList}},
                   .infer_shape = InferShape<Concat>},
                  InferGradShape<Concat>, 1);
  AddWithGradient(registry,
                  {.type = "sequence_pad",
                   .doc = "Pads sequences to one length, and gives their own.",
                   .inputs = {"X", "PadValue"},
                   .outputs = {{"Length", kOptional}},
                   .parse = [](const Attributes& attrs) { return std::any(attrs.Int("padded_length", -1)); },
                   .infer_shape = InferPadShape},
                  InferGradShape<Pad>, 1, PadCpu);
  AddWithGradient(registry,
                  {.type = "sequence_unpad",
                   .doc = "Cuts a padded batch into sequences of the given lengths.",
                   .inputs = {"X", {"Length", kSizes}},
                   .infer_shape = InferShape<Unpad>},
                  InferGradShape<UnpadLikeGradient>, 1);
  registry.Add({.type = "sequence_reverse",
                .doc = "Reverses the rows of each sequence.",
                .inputs = {"X"},
                .outputs = {"Y"},
                .infer_shape = InferReversed,
                .flops = NoFlops,
                .make_gradient = [](GradientBuilder& builder) { builder.Emit(builder.Mirrored("Y")); },
                .kernels = {{.dtype = std::nullopt, .run = ReverseCpu}}});
}

}  // namespace scull::core
