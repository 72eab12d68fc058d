// The ops that move a tensor without changing its value.
#include "framework/op_context.h"
#include "framework/op_registry.h"
#include "operators/cpu/parallel.h"
#include "operators/cpu/transpose.h"

namespace scull::core {
namespace {

void MoveCpu(const KernelContext& ctx) {
  const TensorType& from = ctx.InputType(0);
  if (from.layout == ctx.OutputType(0).layout) {
    return ParallelCopy(ctx.team(), ctx.Output<void>(0), ctx.Input<void>(0), from.bytes());
  }
  // Only float32 kernels ask for channels-last.
  const int64_t channels = from.shape[1];
  const int64_t pixels = from.shape.Product(2, 4);
  const bool to_channels_last = from.layout == Layout::kPlain;
  Transpose(ctx.team(), from.shape[0], to_channels_last ? channels : pixels, to_channels_last ? pixels : channels,
            ctx.Input(0), ctx.Output(0));
}

OpDef MoveOp(const char* type, const char* doc) {
  return {.type = type,
          .doc = doc,
          .inputs = {"X"},
          .outputs = {"Out"},
          .infer_shape = InferSameShape,
          .flops = NoFlops,
          .kernels = {{.dtype = std::nullopt, .run = MoveCpu}}};
}

}  // namespace

void AddTransferOps(OpRegistry& registry) {
  OpDef feed = MoveOp("feed", "Hands an input to the program. On the CPU it is read where it lies.");
  feed.is_transfer = true;
  registry.Add(std::move(feed));

  OpDef fetch = MoveOp("fetch", "Copies a result out to the caller, in Paddle's layout.");
  fetch.inputs = {{"X", kImage}};
  fetch.layout = [](const Attributes& /*attrs*/) { return LayoutRule::kAnyToPlain; };
  fetch.is_transfer = true;
  registry.Add(std::move(fetch));

  OpDef assign = MoveOp("assign", "Out = X.");
  assign.is_view = true;
  registry.Add(std::move(assign));

  OpDef transfer = MoveOp("transfer_layout", "Moves an image to or from channels-last memory. Inserted by scull.");
  transfer.resolve = [](OpDesc& /*op*/, Release /*release*/) { Fail("Paddle's own op of this name is not supported"); };
  registry.Add(std::move(transfer));
}

}  // namespace scull::core
