#include "operators/cuda/copies.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/tensor/concat.h"
#include "operators/tensor/moves.h"
#include "operators/tensor/set_value.h"

namespace scull::core {
namespace moves {
namespace {

void MovesGpu(const KernelContext& ctx) {
  const auto& moves = ctx.plan<Moves>();
  if (moves.background) {
    Fill(GpuOf(ctx), ctx.OutputShape(0).numel(), SizeOf(ctx.OutputType(0).dtype), *moves.background,
         ctx.Output<void>(0));
  }
  std::vector<PlannedCopy> copies;
  copies.reserve(moves.list.size());
  for (const Moves::Move& move : moves.list)
    copies.push_back({move.copy, ctx.Input<void>(0, move.input), ctx.Output<void>(0, move.output)});
  MoveAll(GpuOf(ctx), copies);
}

void JoinGpu(const KernelContext& ctx) {
  const int64_t rows = ctx.plan<concat::Rows>().count;
  if (rows == 0) return;
  const auto row_bytes = [rows](const TensorType& type) { return static_cast<int64_t>(type.bytes()) / rows; };
  std::vector<RowCopy> copies;
  char* to = ctx.Output<char>(0);
  for (int i = 0; i < ctx.InputCount(0); ++i) {
    const int64_t run = row_bytes(ctx.InputType(0, i));
    copies.push_back({to, ctx.Input<void>(0, i), run, rows, row_bytes(ctx.OutputType(0)), run});
    to += run;
  }
  GpuOf(ctx).CopyRows(copies);
}

void SetValueGpu(const KernelContext& ctx) {
  using namespace set_value;
  const auto& plan = ctx.plan<Plan>();
  GpuOf(ctx).Copy(ctx.Output<void>(0), ctx.Input<void>(kInput), ctx.InputType(kInput).bytes());
  if (!plan.copy) return;
  if (ctx.HasInput(kValueTensor))
    return Move(GpuOf(ctx), *plan.copy, ctx.Input<void>(kValueTensor), ctx.Output<void>(0));
  const DeviceScratch<std::byte> values(GpuOf(ctx), plan.values);
  Move(GpuOf(ctx), *plan.copy, values.data(), ctx.Output<void>(0));
}

}  // namespace
}  // namespace moves

void AddMoveKernels(OpRegistry& registry) {
  using namespace moves;
  for (const auto& [type, op] : registry.ops()) {
    if (op.kernels.front().run == MovesCpu && !op.is_view)
      AddGpuKernel(registry, {type.c_str()}, {.dtype = kEveryType, .run = MovesGpu});
  }
  AddGpuKernel(registry, {"slice", "strided_slice"}, {.dtype = kEveryType, .run = MovesGpu});
  AddGpuKernel(registry, {"concat", "stack"}, {.dtype = kEveryType, .run = JoinGpu});
  AddGpuKernel(registry, {"set_value"}, {.dtype = kEveryType, .run = SetValueGpu});
}

}  // namespace scull::core
