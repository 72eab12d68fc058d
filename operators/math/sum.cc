#include "framework/op/op_registry.h"
#include "framework/program/autodiff/gradient_builder.h"
#include "operators/math/binary_kernels.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace sum {
namespace {

// Empty inputs are left out, as gradients that were never computed.
bool TakesPart(const TensorType& type) { return type.shape.numel() > 0; }

void InferShape(ShapeContext& ctx) {
  const TensorType* first = nullptr;
  bool all_sparse = true;
  int64_t stored_rows = 0;
  for (int index = 0; index < ctx.InputCount(0); ++index) {
    const TensorType& type = ctx.InputType(0, index);
    if (!TakesPart(type)) continue;
    if (first == nullptr) first = &type;
    Require(type.shape == first->shape || (type.shape.numel() == 1 && first->shape.numel() == 1),
            "the inputs have the shapes {} and {}; they must be the same", first->shape, type.shape);
    all_sparse &= type.form == Form::kSparseRows;
    stored_rows += type.stored_rows;
  }
  if (first == nullptr) return InferSameShape(ctx);
  if (!all_sparse) return ctx.SetOutput(0, first->shape);
  ctx.SetOutputType(
      0, {.dtype = first->dtype, .shape = first->shape, .form = Form::kSparseRows, .stored_rows = stored_rows});
}

// What the other addends store. A sparse one changes only its own rows of the sum.
int64_t AddedElements(const OpContext& ctx) {
  int64_t count = 0;
  for (int index = 1; index < ctx.InputCount(0); ++index) count += StoredCount(ctx.InputType(0, index));
  return count;
}

// Calls visit(type, memory) on the inputs of one form.
template <typename T, typename Visitor>
void ForEachAddend(const KernelContext& ctx, Form form, const Visitor& visit) {
  for (int index = 0; index < ctx.InputCount(0); ++index) {
    const TensorType& type = ctx.InputType(0, index);
    if (type.form == form && TakesPart(type)) visit(type, ctx.Input<T>(0, index));
  }
}

template <typename T>
void JoinRows(const KernelContext& ctx) {
  int64_t* numbers = ctx.Output<int64_t>(0);
  T* rows = FirstStored(ctx.OutputType(0), ctx.Output<T>(0));
  ForEachAddend<T>(ctx, Form::kSparseRows, [&](const TensorType& type, const T* memory) {
    ParallelCopy(ctx.team(), numbers, memory, type.stored_rows * sizeof(int64_t));
    ParallelCopy(ctx.team(), rows, FirstStored(type, memory), StoredCount(type) * sizeof(T));
    numbers += type.stored_rows;
    rows += StoredCount(type);
  });
}

template <typename T>
void SumCpu(const KernelContext& ctx) {
  if (ctx.OutputType(0).form == Form::kSparseRows) return JoinRows<T>(ctx);
  const int64_t count = ctx.OutputShape(0).numel();
  if (count == 0) return;
  T* out = ctx.Output<T>(0);
  const T* sum = nullptr;
  ForEachAddend<T>(ctx, Form::kDense, [&](const TensorType& /*type*/, const T* addend) {
    if (sum != nullptr) elementwise::Combine(ctx.team(), elementwise::Add(), FlatLoop(count), sum, addend, out);
    sum = sum != nullptr ? out : addend;
  });
  ParallelCopy(ctx.team(), out, sum, count * sizeof(T));
  ForEachAddend<T>(ctx, Form::kSparseRows,
                   [&](const TensorType& type, const T* memory) { AddRows(type, memory, out); });
}

void MakeGradient(GradientBuilder& builder) {
  const GradientBuilder::Names gradient = builder.OfOutput("Out");
  for (const std::string& part : builder.ForInput("X")) {
    builder.Emit(
        {.type = "scale", .inputs = {{"X", gradient}}, .outputs = {{"Out", {part}}}, .attrs = {{"scale", 1.0}}});
  }
}

}  // namespace
}  // namespace sum

void AddSumOp(OpRegistry& registry) {
  using namespace sum;
  registry.Add({.type = "sum",
                .doc = "The sum of tensors of one shape, which is sparse if they all are.",
                .inputs = {{"X", kList | kImage | kSparse}},
                .outputs = {{"Out", kImage}},
                .infer_shape = InferShape,
                .flops = AddedElements,
                .touched = [](const OpContext& ctx, int /*slot*/) { return AddedElements(ctx); },
                .make_gradient = MakeGradient,
                .in_place = {{0, 0, /*broadcasts=*/true}},
                .kernels = SCULL_NUMBER_KERNELS(SumCpu)});
}

}  // namespace scull::core
