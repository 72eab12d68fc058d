// The ops that move a tensor without changing its value.
#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "framework/program/autodiff/gradient_builder.h"
#include "operators/cpu/parallel.h"
#include "operators/stored_elements.h"
#include "operators/tensor/moves.h"

namespace scull::core {
namespace transfer {
namespace {

template <typename T>
void SpreadRows(const KernelContext& ctx) {
  std::fill_n(ctx.Output<T>(0), ctx.InputShape(0).numel(), T{});
  AddRows(ctx.InputType(0), ctx.Input<T>(0), ctx.Output<T>(0));
}

// Then its plan is Moves.
bool ChangesLayout(const OpContext& ctx) { return ctx.InputType(0).layout != ctx.OutputType(0).layout; }

void MoveAliases(const OpContext& ctx, FunctionRef<void(const Alias&)> offer) {
  if (ChangesLayout(ctx)) return MovesAliases(ctx, offer);
  if (ctx.InputType(0).form == ctx.OutputType(0).form) offer({0, 0, 0});
}

void MoveCpu(const KernelContext& ctx) {
  const TensorType& from = ctx.InputType(0);
  if (from.form != ctx.OutputType(0).form)
    return from.dtype == DataType::kFloat32 ? SpreadRows<float>(ctx) : SpreadRows<double>(ctx);
  if (ChangesLayout(ctx)) return MovesCpu(ctx);
  ParallelCopy(ctx.team(), ctx.Output<void>(0), ctx.Input<void>(0), from.bytes());
}

void InferDense(ShapeContext& ctx) {
  const TensorType& from = ctx.InputType(0);
  ctx.SetOutputType(0, from.form == Form::kSparseRows ? TensorType{from.dtype, from.shape} : from);
  if (ChangesLayout(ctx)) SetMove(ctx, Box(from), Box(ctx.OutputType(0)));
}

OpDef MoveOp(const char* type, const char* doc) {
  return {.type = type,
          .doc = doc,
          .inputs = {{"X", kAnyForm}},
          .outputs = {"Out"},
          .infer_shape = InferDense,
          .flops = NoFlops,
          .aliases = MoveAliases,
          .takes_complex = true,
          .kernels = {{.dtype = std::nullopt, .run = MoveCpu}}};
}

}  // namespace
}  // namespace transfer

void AddTransferOps(OpRegistry& registry) {
  using namespace transfer;
  OpDef feed = MoveOp("feed", "Hands an input to the program. On the CPU it is read where it lies.");
  feed.role = Role::kUpload;
  OpDef download = feed;
  registry.Add(std::move(feed));

  download.type = "download";
  download.role = Role::kDownload;
  download.doc = "Copies a tensor from the GPU for an op on the host. Inserted by scull.";
  download.resolve = [](OpDesc& /*op*/, Release /*release*/) { Fail("no such op"); };
  registry.Add(std::move(download));

  OpDef fetch = MoveOp("fetch", "Copies a result out to the caller, in Paddle's layout.");
  fetch.inputs = {{"X", kImage | kAnyForm}};
  fetch.layout = [](const Attributes& /*attrs*/) { return LayoutRule::kAnyToPlain; };
  fetch.role = Role::kFetch;
  registry.Add(std::move(fetch));

  OpDef assign = MoveOp("assign", "Out = X.");
  assign.infer_shape = InferSameType;
  assign.is_view = true;
  OpDef print = assign;
  assign.make_gradient = MirrorGradient;
  registry.Add(std::move(assign));

  print.type = "print";
  print.doc = "Out = In. The Executor of scull.fluid and scull.static prints it, and nothing else does.";
  print.make_gradient = [](GradientBuilder& builder) {
    builder.Emit(
        {.type = "assign", .inputs = {{"X", builder.OfOutput("Out")}}, .outputs = {{"Out", builder.ForInput("In")}}});
  };
  print.inputs = {{"In", kAnyForm}};
  registry.Add(std::move(print));

  OpDef transfer =
      MoveOp("transfer_layout",
             "Moves an image to or from channels-last memory, or makes a sparse gradient dense. Inserted by scull.");
  transfer.role = Role::kLayout;
  transfer.read_through = MovesThrough;
  transfer.resolve = [](OpDesc& /*op*/, Release /*release*/) { Fail("Paddle's own op of this name is not supported"); };
  registry.Add(std::move(transfer));
}

}  // namespace scull::core
