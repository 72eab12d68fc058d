// Ops that give their first input with values written at indices.
#include "operators/broadcast.h"
#include "operators/cpu/parallel.h"
#include "operators/index_walk.h"
#include "operators/tensor/moves.h"
#include "operators/tensor/selection.h"
#include "operators/tensor/sizes.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace scatter {
namespace {

enum { kValues = kIndices + 1 };

void* StartFromInput(const KernelContext& ctx) {
  ParallelCopy(ctx.team(), ctx.Output<void>(0), ctx.Input<void>(kIndexed), ctx.InputType(kIndexed).bytes());
  return ctx.Output<void>(0);
}

// The `touched` rule of ops that change an element for each one in the slot `Counted`.
template <int Counted>
int64_t TouchesOneForEach(const OpContext& ctx, int slot) {
  return slot == kIndices ? kAllElements : ctx.InputShape(Counted).numel();
}

// The values in the box `from`, one after another.
class PackedValues {
 public:
  PackedValues(const KernelContext& ctx, const Box& from)
      : bytes_(static_cast<int64_t>(TensorType{ctx.InputType(kValues).dtype, from.sizes()}.bytes())) {
    from.CopyTo(Box(from.sizes()), ctx.InputType(kValues).dtype).Run(ctx.team(), ctx.Input<void>(kValues), data());
  }

  void* data() const { return bytes_.data(); }

 private:
  Scratch<char> bytes_;
};

void InferScatter(ShapeContext& ctx) {
  Indices::Check(ctx, kIndices);
  const Shape& x = ctx.InputShape(kIndexed);
  const Shape& ids = ctx.InputShape(kIndices);
  const Shape& updates = ctx.InputShape(kValues);
  Require(x.rank() > 0, "X has no dimensions; it must have rows");
  Require(ids.rank() <= 1 || ids == Shape{ids[0], 1}, "Ids has the shape {}; it must be [], [n] or [n, 1]", ids);
  const Shape row = x.Axes(1, x.rank());
  const bool has_rows = updates.rank() > 0 && updates[0] >= ids.numel() && updates.Axes(1, updates.rank()) == row;
  Require(has_rows || (ids.rank() == 0 && updates == row), "Updates has the shape {}; it must be {} rows of {}",
          updates, ids.numel(), row);
  InferSameShape(ctx);
}

void ScatterCpu(const KernelContext& ctx) {
  const AxisSelection rows(ctx, ctx.InputType(kIndexed), 0, kIndices);
  void* out = StartFromInput(ctx);
  const bool overwrites = ctx.params<bool>();
  if (!overwrites) rows.Zero(out);
  rows.Put(ctx.Input<void>(kValues), overwrites ? Combine::kAssign : Combine::kAdd, out);
}

void InferScatterNdAdd(ShapeContext& ctx) {
  const Shape selected = CoordinateSelection::Infer(ctx);
  if (selected.rank() > 0) ctx.RequireShape(kValues, selected);
  ctx.RequireElements(kValues, selected.numel());
  InferSameShape(ctx);
}

void ScatterNdAddCpu(const KernelContext& ctx) {
  CoordinateSelection(ctx).Put(ctx.Input<void>(kValues), Combine::kAdd, StartFromInput(ctx));
}

struct PutParams {
  int64_t axis;
  Combine combine;
  bool averages;
  bool includes_input;
  bool rounds_down;  // An integer mean, as Paddle 3 does, and not towards zero.
};

struct PutPlan {
  int axis;
  Box values;
};

void ResolvePut(OpDesc& op, Release release) {
  op.attrs.Set("scull.rounds_down", int64_t{release == Release::k3_3 ? 1 : 0});
}

std::any ParsePut(const Attributes& attrs) {
  constexpr std::array kCombines = {Combine::kAssign,   Combine::kAdd, Combine::kAdd, Combine::kMultiply,
                                    Combine::kMultiply, Combine::kMin, Combine::kMax};
  const int choice = attrs.Choice("Reduce", {"assign", "mean", "add", "mul", "multiply", "amin", "amax"});
  return PutParams{attrs.Int("Axis", 0), kCombines[choice], choice == 1, attrs.Bool("Include_self", true),
                   attrs.Bool("scull.rounds_down", false)};
}

void InferPut(ShapeContext& ctx) {
  const int axis = ElementSelection::Infer(ctx, ctx.params<PutParams>().axis);
  const Shape& indices = ctx.InputShape(kIndices);
  Box values(ctx.InputShape(kValues));
  for (int i = 0; i < indices.rank() && values.rank() == indices.rank(); ++i) {
    values.Cut(i, 0, std::min(values.size(i), indices[i]));  // Surplus values are left out.
  }
  ctx.SetPlan(PutPlan{axis, values.Broadcast(indices, "Value")});
  InferSameShape(ctx);
}

// Divides each element that was written by the number of its terms. It reorders the offsets.
void Average(std::span<int64_t> offsets, const PutParams& params, DataType dtype, void* sums) {
  std::ranges::sort(offsets);
  for (auto first = offsets.begin(); first != offsets.end();) {
    const auto last = std::upper_bound(first, offsets.end(), *first);
    const int64_t terms = last - first + (params.includes_input ? 1 : 0);
    VisitDataType(dtype, [&]<typename T>(T) {
      T& sum = static_cast<T*>(sums)[*first];
      if constexpr (std::is_floating_point_v<T>) {
        sum /= static_cast<T>(terms);
      } else {
        sum = static_cast<T>(sum / terms - (params.rounds_down && sum % terms < 0 ? 1 : 0));
      }
    });
    first = last;
  }
}

// Where the input is no term, one of the values must start each result instead.
void StartFromFirstValues(const Selection& selection, Combine combine, DataType dtype, const void* values, void* out) {
  if (combine == Combine::kAdd) return selection.Zero(out);
  if (combine != Combine::kMultiply) return selection.Put(values, Combine::kAssign, out);
  VisitDataType(dtype, [&]<typename T>(T) {
    for (const int64_t offset : selection.offsets()) static_cast<T*>(out)[offset] = 1;
  });
}

void PutCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<PutParams>();
  const auto& plan = ctx.plan<PutPlan>();
  const DataType dtype = ctx.InputType(kIndexed).dtype;
  const ElementSelection selection(ctx, plan.axis);
  const PackedValues values(ctx, plan.values);
  void* out = StartFromInput(ctx);
  if (!params.includes_input) StartFromFirstValues(selection, params.combine, dtype, values.data(), out);
  selection.Put(values.data(), params.combine, out);
  if (params.averages) Average(selection.offsets(), params, dtype, out);
}

// What one of index_put's indices adds to the offsets, and the shape in which it broadcasts with the others.
struct Term {
  Shape shape;
  std::vector<int64_t> offsets;
};

// Moves `axis` past those of x that the index covers: one, or as many as a mask has.
Term TermOf(const KernelContext& ctx, int index, int& axis) {
  const Shape& x = ctx.InputShape(kIndexed);
  const TensorType& type = ctx.InputType(kIndices, index);
  const bool is_mask = type.dtype == DataType::kBool;
  const int first = std::exchange(axis, axis + (is_mask ? type.shape.rank() : 1));
  const int64_t stride = x.Product(axis, x.rank());
  Term term{type.shape};
  const Indices indices(ctx, kIndices, index);
  for (int64_t i = 0, count = type.shape.numel(); i < count; ++i) {
    if (!is_mask) {
      term.offsets.push_back(indices.Within(i, x[first]) * stride);
    } else if (ctx.Input<uint8_t>(kIndices, index)[i] != 0) {
      term.offsets.push_back(i * stride);
    }
  }
  if (is_mask) term.shape = {std::ssize(term.offsets)};
  return term;
}

void InferIndexPut(ShapeContext& ctx) {
  const Shape& x = ctx.InputShape(kIndexed);
  int axis = 0;
  for (int i = 0; i < ctx.InputCount(kIndices); ++i) {
    const TensorType& type = ctx.InputType(kIndices, i);
    const bool is_mask = type.dtype == DataType::kBool;
    if (!is_mask) Indices::Check(ctx, kIndices, i);
    const int first = std::exchange(axis, axis + (is_mask ? type.shape.rank() : 1));
    Require(axis <= x.rank() && (!is_mask || type.shape == x.Axes(first, axis)),
            "index {} has the shape {}, which does not fit x's {} from axis {}; check the indices", i, type.shape, x,
            first);
  }
  InferSameShape(ctx);
}

// A mask may select all that it covers.
int64_t TouchedByIndexPut(const OpContext& ctx, int slot) {
  if (slot != kIndexed) return kAllElements;
  const Shape& x = ctx.InputShape(kIndexed);
  int axis = 0;
  int64_t places = 0;
  for (int i = 0; i < ctx.InputCount(kIndices); ++i) {
    const TensorType& type = ctx.InputType(kIndices, i);
    axis += type.dtype == DataType::kBool ? type.shape.rank() : 1;
    places = std::max(places, type.shape.numel());
  }
  return std::min(places, x.Product(0, axis)) * x.Product(axis, x.rank());
}

// The runs of x that the indices name, and the shape that they have together.
struct IndexedPlaces {
  explicit IndexedPlaces(const KernelContext& ctx) {
    const Shape& x = ctx.InputShape(kIndexed);
    std::vector<Term> terms;
    Shape places;
    int axis = 0;
    for (int i = 0; i < ctx.InputCount(kIndices); ++i)
      places = BroadcastTogether(places, terms.emplace_back(TermOf(ctx, i, axis)).shape);
    selected = {ctx.InputType(kIndexed).dtype, places};
    for (const int64_t size : x.Axes(axis, x.rank())) selected.shape.push_back(size);
    selected.RequireValid();

    selection.emplace(ctx.team(), selected.dtype, places.numel(), x.Product(axis, x.rank()));
    const Scratch<int64_t> positions(places.numel());
    std::ranges::fill(selection->offsets(), 0);
    for (const Term& term : terms) {
      Box(term.shape).Broadcast(places, "an index").ListOffsets(positions.data());
      const int64_t* position = positions.data();
      for (int64_t& offset : selection->offsets()) offset += term.offsets[*position++];
    }
  }

  TensorType selected;
  std::optional<Selection> selection;
};

void IndexPutCpu(const KernelContext& ctx) {
  const IndexedPlaces places(ctx);
  const PackedValues values(ctx, Box(ctx.InputShape(kValues)).Broadcast(places.selected.shape, "the value"));
  places.selection->Put(values.data(), ctx.params<bool>() ? Combine::kAdd : Combine::kAssign, StartFromInput(ctx));
}

enum { kPutGradient = kValues + 1 };

void InferIndexPutGradient(ShapeContext& ctx) {
  InferIndexPut(ctx);
  ctx.RequireShape(kPutGradient, ctx.InputShape(kIndexed));
  ctx.SetOutput(1, ctx.InputShape(kValues));
}

// As in Paddle, a value gets its place's gradient even if a later one overwrote it.
template <typename T>
void IndexPutGradientCpu(const KernelContext& ctx) {
  const IndexedPlaces places(ctx);
  if (ctx.HasOutput(0)) {
    ParallelCopy(ctx.team(), ctx.Output<T>(0), ctx.Input<T>(kPutGradient), ctx.OutputType(0).bytes());
    if (!ctx.params<bool>()) places.selection->Zero(ctx.Output<T>(0));
  }
  if (!ctx.HasOutput(1)) return;
  const int64_t count = places.selected.shape.numel();
  const Scratch<T> taken(count);
  const Scratch<int64_t> sources(count);
  places.selection->Take(ctx.Input<T>(kPutGradient), taken.data());
  Box(ctx.InputShape(kValues)).Broadcast(places.selected.shape, "the value").ListOffsets(sources.data());
  T* sums = ctx.Output<T>(1);
  std::fill_n(sums, ctx.OutputShape(1).numel(), 0);
  for (int64_t i = 0; i < count; ++i) sums[sources.data()[i]] += taken.data()[i];
}

std::any ParseIndexPut(const Attributes& attrs) { return attrs.Bool("accumulate", false); }

}  // namespace
}  // namespace scatter

void AddScatterOps(OpRegistry& registry) {
  using namespace scatter;
  const auto add = [&](OpDef op, KernelFunction kernel) {
    op.in_place = {{kIndexed, 0}};
    op = MovingOp(std::move(op), kernel);
    // Each value may have to be combined with what is there.
    op.flops = [](const OpContext& ctx) { return ctx.InputShape(kValues).numel(); };
    registry.Add(std::move(op));
  };
  add({.type = "scatter",
       .doc = "Replaces rows with their updates, or with the sum of them.",
       .inputs = {"X", {"Ids", kAnyType}, "Updates"},
       .outputs = {"Out"},
       .parse = [](const Attributes& attrs) { return std::any(attrs.Bool("overwrite", true)); },
       .infer_shape = InferScatter,
       .touched = TouchesOneForEach<kValues>},
      ScatterCpu);
  add({.type = "scatter_nd_add",
       .doc = "Adds updates at some coordinates.",
       .inputs = {"X", {"Index", kAnyType}, "Updates"},
       .outputs = {"Out"},
       .infer_shape = InferScatterNdAdd,
       .touched = TouchesOneForEach<kValues>},
      ScatterNdAddCpu);
  add({.type = "put_along_axis",
       .doc = "Writes or reduces values into the places that take_along_axis reads.",
       .inputs = {"Input", {"Index", kAnyType}, "Value"},
       .outputs = {"Result"},
       .resolve = ResolvePut,
       .parse = ParsePut,
       .infer_shape = InferPut,
       .touched = TouchesOneForEach<kIndices>},
      PutCpu);
  add({.type = "index_put",
       .doc = "x[indices] = value, or +=, with integer indices or masks.",
       .inputs = {"x", {"indices", kList | kAnyType}, "value"},
       .outputs = {"out"},
       .parse = ParseIndexPut,
       .infer_shape = InferIndexPut,
       .touched = TouchedByIndexPut,
       .gradient = "index_put_grad"},
      IndexPutCpu);
  registry.Add({.type = "index_put_grad",
                .doc = "The gradient of index_put.",
                .inputs = {{"x", kShapeOnly}, {"indices", kList | kAnyType}, {"value", kShapeOnly}, "out@GRAD"},
                .outputs = {{"x@GRAD", kOptional}, {"value@GRAD", kOptional}},
                .parse = ParseIndexPut,
                .infer_shape = InferIndexPutGradient,
                .flops = OneFlopAnElement<kPutGradient>,
                .kernels = SCULL_FLOAT_KERNELS(IndexPutGradientCpu)});
}

}  // namespace scull::core
