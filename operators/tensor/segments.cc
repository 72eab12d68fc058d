// Ops that send rows to other rows, as graph networks do, and reduce those that meet.

#include "framework/op/op_registry.h"
#include "operators/index_walk.h"
#include "operators/rows.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace segments {
namespace {

enum Reduce { kSum, kMean, kMax, kMin };
enum Message { kAdd, kMultiply };

struct Params {
  Reduce reduce;
  Message message;
  int64_t rows;  // Of the output, if it is positive.
};

template <const char* const& ReduceName>
std::any Parse(const Attributes& attrs) {
  const std::vector<int64_t> rows = attrs.Ints("out_size");
  return Params{static_cast<Reduce>(attrs.Choice(ReduceName, {"SUM", "MEAN", "MAX", "MIN"})),
                static_cast<Message>(attrs.Choice("message_op", {"ADD", "MUL"})), rows.empty() ? 0 : rows[0]};
}
constexpr const char* kPoolType = "pooltype";
constexpr const char* kReduceOp = "reduce_op";

int64_t RowAt(const KernelContext& ctx, int slot, int64_t position, int64_t rows) {
  const int64_t row = IntegerInput(ctx, slot)[position];
  Require(row >= 0 && row < rows, "it is given row {} of {}; the indices must be from 0 and below that", row, rows);
  return row;
}

// A row that nothing reaches is 0.
template <typename T>
class Receiver {
 public:
  Receiver(Reduce reduce, T* out, const Shape& shape)
      : reduce_(reduce), out_(out), width_(RowWidth(shape)), counts_(width_ > 0 ? shape[0] : 0) {
    std::fill_n(out, shape.numel(), 0);
  }

  void Add(int64_t row, const T* message) {
    if (width_ == 0) return;
    T* to = out_ + row * width_;
    const bool is_first = counts_[row]++ == 0;
    for (int64_t i = 0; i < width_; ++i)
      to[i] = is_first          ? message[i]
              : reduce_ == kMax ? Larger(to[i], message[i])
              : reduce_ == kMin ? Smaller(to[i], message[i])
                                : Plus(to[i], message[i]);
  }

  void Finish() {
    for (int64_t i = 0; reduce_ == kMean && i < std::ssize(counts_) * width_; ++i)
      out_[i] /= static_cast<T>(std::max<int64_t>(counts_[i / width_], 1));
  }

 private:
  const Reduce reduce_;
  T* const out_;
  const int64_t width_;
  std::vector<int64_t> counts_;
};

void InferSegments(ShapeContext& ctx) {
  const Shape& x = ctx.InputShape(0);
  IntegerInput::Check(ctx, 1, "SegmentIds");
  ctx.RequireElements(1, x[x.ResolveAxis(0)]);
}

template <typename T>
void SegmentsCpu(const KernelContext& ctx) {
  const Shape& x = ctx.InputShape(0);
  const Shape shape = WithRows(x, x[0] == 0 ? 0 : RowAt(ctx, 1, x[0] - 1, INT64_MAX) + 1);
  Receiver<T> receiver(ctx.params<Params>().reduce, ctx.AllocateOutput<T>(0, {DataTypeOf<T>(), shape}), shape);
  for (int64_t row = 0; row < x[0]; ++row)
    receiver.Add(RowAt(ctx, 1, row, shape[0]), ctx.Input<T>(0) + row * RowWidth(x));
  receiver.Finish();
}

enum { kNodes, kOthers, kSources, kTargets };

Shape RowShape(const OpContext& ctx, int slot) {
  const Shape& shape = ctx.InputShape(slot);
  return shape.Axes(shape.ResolveAxis(0) + 1, shape.rank());
}

// Sets the plan to the shape of one message, and returns the number of edges.
int64_t PlanMessages(ShapeContext& ctx) {
  for (const int slot : {kSources, kTargets}) IntegerInput::Check(ctx, slot, "an index");
  const int64_t edges = ctx.InputShape(kSources).numel();
  ctx.RequireElements(kTargets, edges);
  const Shape message =
      ctx.HasInput(kOthers) ? BroadcastTogether(RowShape(ctx, kNodes), RowShape(ctx, kOthers)) : RowShape(ctx, kNodes);
  TensorType{.shape = message}.RequireValid();
  ctx.SetPlan(message);
  return edges;
}

template <typename T>
void MakeMessage(const KernelContext& ctx, int64_t edge, int64_t other_row, T* out) {
  const Shape own = RowShape(ctx, kNodes);
  const T* node = ctx.Input<T>(kNodes) + RowAt(ctx, kSources, edge, ctx.InputShape(kNodes)[0]) * own.numel();
  if (!ctx.HasInput(kOthers)) return void(std::copy_n(node, own.numel(), out));
  const Shape others = RowShape(ctx, kOthers);
  const bool adds = ctx.params<Params>().message == kAdd;
  ForEachIndex(ctx.plan<Shape>(), [&](const Shape& index, int64_t at) {
    const T x = node[BroadcastPosition(own, index)];
    const T y = ctx.Input<T>(kOthers)[other_row * others.numel() + BroadcastPosition(others, index)];
    out[at] = adds ? Plus(x, y) : Times(x, y);
  });
}

void InferReceived(ShapeContext& ctx) {
  const int64_t edges = PlanMessages(ctx);
  Require(!ctx.HasInput(kOthers) || ctx.InputShape(kOthers)[0] == edges, "Y must have a row for each of the {} edges",
          edges);
  const int64_t rows = ctx.params<Params>().rows;
  ctx.SetOutput(0, Joined({rows > 0 ? rows : ctx.InputShape(kNodes)[0]}, ctx.plan<Shape>()));
}

template <typename T>
void SendAndReceiveCpu(const KernelContext& ctx) {
  Receiver<T> receiver(ctx.params<Params>().reduce, ctx.Output<T>(0), ctx.OutputShape(0));
  const Memory message(ctx.plan<Shape>().numel() * sizeof(T));
  for (int64_t edge = 0; edge < ctx.InputShape(kSources).numel(); ++edge) {
    MakeMessage(ctx, edge, edge, message.data<T>());
    receiver.Add(RowAt(ctx, kTargets, edge, ctx.OutputShape(0)[0]), message.data<T>());
  }
  receiver.Finish();
}

void InferMessages(ShapeContext& ctx) {
  const int64_t edges = PlanMessages(ctx);
  ctx.SetOutput(0, Joined({edges}, ctx.plan<Shape>()));
}

template <typename T>
void MessagesCpu(const KernelContext& ctx) {
  for (int64_t edge = 0; edge < ctx.OutputShape(0)[0]; ++edge)
    MakeMessage(ctx, edge, RowAt(ctx, kTargets, edge, ctx.InputShape(kOthers)[0]),
                ctx.Output<T>(0) + edge * ctx.plan<Shape>().numel());
}

void InferIndexAdd(ShapeContext& ctx) {
  IntegerInput::Check(ctx, 1, "Index");
  Shape added = ctx.InputShape(0);
  added[added.ResolveAxis(ctx.params<int64_t>())] = ctx.InputOfRank(1, 1)[0];
  ctx.RequireShape(2, added);
  InferSameShape(ctx);
}

template <typename T>
void IndexAddCpu(const KernelContext& ctx) {
  const Shape& x = ctx.InputShape(0);
  const int axis = x.ResolveAxis(ctx.params<int64_t>());
  const int64_t inner = x.Product(axis + 1, x.rank());
  const int64_t count = ctx.InputShape(1)[0];
  std::copy_n(ctx.Input<T>(0), x.numel(), ctx.Output<T>(0));
  for (int64_t slice = 0; slice * inner < ctx.InputShape(2).numel(); ++slice)
    AddRow(ctx.Input<T>(2) + slice * inner, inner,
           ctx.Output<T>(0) + (slice / count * x[axis] + RowAt(ctx, 1, slice % count, x[axis])) * inner);
}

void InferMultiplex(ShapeContext& ctx) {
  const Shape& x = ctx.InputShape(0);
  for (int i = 1; i < ctx.InputCount(0); ++i)
    Require(ctx.InputShape(0, i) == x, "its inputs are {} and {}; they must be alike", x, ctx.InputShape(0, i));
  IntegerInput::Check(ctx, 1, "Ids");
  const int64_t rows = ctx.InputShape(1).numel();
  Require(rows <= x[x.ResolveAxis(0)], "it has {} ids for {} rows; it must have no more", rows, x[0]);
  ctx.SetOutput(0, WithRows(x, rows));
}

void MultiplexCpu(const KernelContext& ctx) {
  const size_t bytes = RowWidth(ctx.OutputShape(0)) * SizeOf(ctx.KernelDtype());
  for (int64_t row = 0; row < ctx.OutputShape(0)[0]; ++row)
    std::copy_n(ctx.Input<char>(0, static_cast<int>(RowAt(ctx, 1, row, ctx.InputCount(0)))) + row * bytes, bytes,
                ctx.Output<char>(0) + row * bytes);
}

}  // namespace
}  // namespace segments

void AddSegmentOps(OpRegistry& registry) {
  using namespace segments;
  registry.Add({.type = "segment_pool",
                .doc = "The sum, mean, maximum or minimum of the rows that have each id.",
                .inputs = {"X", {"SegmentIds", kAnyType}},
                .outputs = {"Out"},
                .parse = Parse<kPoolType>,
                .infer_shape = InferSegments,
                .sizes_outputs = true,
                .kernels = SCULL_NUMBER_KERNELS(SegmentsCpu)});
  for (const char* type : {"graph_send_recv", "graph_send_ue_recv"}) {
    registry.Add({.type = type,
                  .doc = "Sends each edge's source row, with the edge's row of Y if there is one, to its target, and "
                         "reduces them there.",
                  .inputs = {"X", {"Y", kOptional}, {"Src_index", kAnyType}, {"Dst_index", kAnyType}},
                  .outputs = {"Out"},
                  .attribute_inputs = {{"Out_size", "out_size"}},
                  .parse = Parse<kReduceOp>,
                  .infer_shape = InferReceived,
                  .kernels = SCULL_NUMBER_KERNELS(SendAndReceiveCpu)});
  }
  registry.Add({.type = "graph_send_uv",
                .doc = "For each edge, the sum or product of its source's row of x and its target's row of y.",
                .inputs = {"x", "y", {"src_index", kAnyType}, {"dst_index", kAnyType}},
                .outputs = {"out"},
                .parse = Parse<kReduceOp>,
                .infer_shape = InferMessages,
                .kernels = SCULL_NUMBER_KERNELS(MessagesCpu)});
  registry.Add({.type = "index_add",
                .doc = "X, with slices added at some places along an axis.",
                .inputs = {"X", {"Index", kAnyType}, "AddValue"},
                .outputs = {"Out"},
                .parse = [](const Attributes& attrs) { return std::any(attrs.Int("axis", 0)); },
                .infer_shape = InferIndexAdd,
                .kernels = SCULL_NUMBER_KERNELS(IndexAddCpu)});
  registry.Add({.type = "multiplex",
                .doc = "Each row from the input that its id names.",
                .inputs = {{"X", kList}, {"Ids", kAnyType}},
                .outputs = {"Out"},
                .infer_shape = InferMultiplex,
                .kernels = {{.dtype = std::nullopt, .run = MultiplexCpu}}});
}

}  // namespace scull::core
