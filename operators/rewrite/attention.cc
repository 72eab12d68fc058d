// Attention as one op, which reads and writes the heads where they lie, and never holds all the scores.
#include "operators/rewrite/attention.h"
#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/broadcast.h"
#include "operators/cpu/attention.h"
#include "operators/cpu/parallel.h"

namespace scull::core {
namespace attention {
namespace {

// A matrix for each head.
struct Matrices {
  explicit Matrices(Box box) : starts(std::move(box)) {
    const int rows_axis = starts.rank() - 2;
    row_stride = starts.stride(rows_axis);
    column_stride = starts.stride(rows_axis + 1);
    starts.Drop(rows_axis).Drop(rows_axis);
  }

  int64_t OffsetOf(int64_t head, int64_t row) const { return starts.OffsetOf(head) + row * row_stride; }

  Box starts;
  int64_t row_stride;
  int64_t column_stride;
};

struct Plan {
  int64_t heads;  // In the whole batch.
  AttentionSizes sizes;
  std::vector<Matrices> inputs;  // By slot.
  Matrices out;
};

Box BoxOf(const ShapeContext& ctx, int slot) {
  Box box(ctx.InputType(slot));
  for (const Step& step : ctx.params<Params>().steps[slot]) {
    const auto* ranges = std::get_if<Ranges>(&step);
    box = ranges != nullptr ? ranges->WithoutDropped(ranges->Select(box)) : box.Permute(std::get<Shape>(step));
  }
  return box;
}

void InferShape(ShapeContext& ctx) {
  std::vector<Box> boxes = {BoxOf(ctx, kQueries), BoxOf(ctx, kKeys), BoxOf(ctx, kValues)};
  const int rank = boxes[kQueries].rank();
  const auto with_matrix = [&](Shape shape, int64_t rows, int64_t columns) {
    shape[rank - 2] = rows;
    shape[rank - 1] = columns;
    return shape;
  };
  const int64_t depth = boxes[kQueries].size(rank - 1);
  Require(boxes[kKeys].size(rank - 2) == depth, "the queries have {} columns but the keys {} rows; they must be equal",
          depth, boxes[kKeys].size(rank - 2));
  Shape scores = with_matrix(boxes[kQueries].sizes(), boxes[kQueries].size(rank - 2), 1);
  const auto widen = [&](const Shape& other, const char* what) {
    const std::optional<Shape> both = BroadcastShapes(scores, other);
    if (!both)
      Fail("the scores and {} line up as {} and {}; on each axis they must be equal or one must be 1", what, scores,
           other);
    scores = *both;
  };
  widen(with_matrix(boxes[kKeys].sizes(), 1, boxes[kKeys].size(rank - 1)), "the keys");
  if (ctx.HasInput(kMask)) widen(AlignShape(boxes.emplace_back(ctx.InputType(kMask)).sizes(), rank, -1), "the mask");
  widen(with_matrix(boxes[kValues].sizes(), 1, 1), "the values");
  TensorType{.shape = scores}.RequireValid();
  const AttentionSizes sizes{scores[rank - 2], scores[rank - 1], depth, boxes[kValues].size(rank - 1)};
  Require(boxes[kValues].size(rank - 2) == sizes.keys, "there are {} keys but {} values; they must be as many",
          sizes.keys, boxes[kValues].size(rank - 2));

  const Shape& order = ctx.params<Params>().out_order;
  Shape inverse = order;
  for (int axis = 0; axis < rank; ++axis) inverse[static_cast<int>(order[axis])] = axis;
  Shape out = with_matrix(scores, sizes.queries, sizes.width);
  for (int axis = 0; axis < rank - 1; ++axis) out[axis] = scores[static_cast<int>(order[axis])];
  ctx.SetOutput(0, out);

  Plan plan{scores.Product(0, rank - 2), sizes, {}, Matrices(Box(out).Permute(inverse))};
  const std::array shapes = {with_matrix(scores, sizes.queries, depth), with_matrix(scores, depth, sizes.keys),
                             with_matrix(scores, sizes.keys, sizes.width), scores};
  for (size_t slot = 0; slot < boxes.size(); ++slot)
    plan.inputs.emplace_back(boxes[slot].Broadcast(shapes[slot], "an input"));
  ctx.SetPlan(std::move(plan));
}

double MultiplyAddsOfHead(const AttentionSizes& sizes) {
  return static_cast<double>(sizes.queries) * static_cast<double>(sizes.keys) *
         static_cast<double>(sizes.depth + sizes.width);
}

void AttentionCpu(const KernelContext& ctx) {
  if (ctx.OutputShape(0).numel() == 0) return;
  const auto& plan = ctx.plan<Plan>();
  // With few heads, threads share a head's queries, and each packs its keys and values.
  constexpr int64_t kFewestQueries = 48;
  const int64_t threads = ctx.team().threads();
  const int64_t parts = plan.heads % threads == 0 || plan.heads >= 8 * threads
                            ? 1
                            : std::clamp<int64_t>(plan.sizes.queries / kFewestQueries, 1, threads);
  const double head_ns = 200 + 2 * MultiplyAddsOfHead(plan.sizes) * kMultiplyAddNs;
  ctx.team().ParallelFor(plan.heads * parts, head_ns / static_cast<double>(parts), [&](int64_t begin, int64_t end) {
    for (; begin < end; ++begin) {
      const int64_t head = begin / parts;
      const int64_t first = plan.sizes.queries * (begin % parts) / parts;
      const auto rows_of = [&](int slot, int64_t row) -> StridedRows {
        if (!ctx.HasInput(slot)) return {};
        const Matrices& input = plan.inputs[slot];
        return {ctx.Input(slot) + input.OffsetOf(head, row), input.row_stride, input.column_stride};
      };
      AttentionSizes sizes = plan.sizes;
      sizes.queries = plan.sizes.queries * (begin % parts + 1) / parts - first;
      Attend({sizes, ctx.params<Params>().scale, rows_of(kQueries, first), rows_of(kKeys, 0), rows_of(kValues, 0),
              rows_of(kMask, first), ctx.Output(0) + plan.out.OffsetOf(head, first), plan.out.row_stride});
    }
  });
}

int64_t Touched(const OpContext& ctx, int slot) {
  const auto& [heads, sizes, inputs, out] = ctx.plan<Plan>();
  if (slot == kMask) return kAllElements;
  return heads * (slot == kQueries ? sizes.queries : sizes.keys) * (slot == kValues ? sizes.width : sizes.depth);
}

}  // namespace
}  // namespace attention

void AddAttentionOp(OpRegistry& registry) {
  using namespace attention;
  registry.Add({.type = "attention",
                .doc = "softmax(scale * Queries x Keys + Mask) x Values. Inserted by scull.",
                .inputs = {{"Queries", kImage}, {"Keys", kImage}, {"Values", kImage}, {"Mask", kOptional}},
                .outputs = {"Out"},
                .resolve = [](OpDesc& /*op*/, Release /*release*/) { Fail("no such op"); },
                .infer_shape = InferShape,
                .flops =
                    [](const OpContext& ctx) {
                      const auto& plan = ctx.plan<attention::Plan>();
                      return FlopsOf(2 * static_cast<double>(plan.heads) * MultiplyAddsOfHead(plan.sizes));
                    },
                .touched = Touched,
                .algorithm = GemmAlgorithm,
                .layout = [](const Attributes& /*attrs*/) { return LayoutRule::kAnyToPlain; },
                .kernels = {{.run = AttentionCpu}}});
}

}  // namespace scull::core
