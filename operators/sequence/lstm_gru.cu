#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/recurrence.h"
#include "operators/sequence/lstm_gru.h"

namespace scull::core {
namespace lstm_gru {
namespace {

// The op's sequences, with their offsets on the device.
class Batch {
 public:
  explicit Batch(const KernelContext& ctx)
      : offsets_(ctx.params<Params>().one_step
                     ? DeviceScratch<int64_t>(GpuOf(ctx), 0)
                     : DeviceScratch<int64_t>(GpuOf(ctx), ctx.InputType(kInput).lod.innermost())) {
    const std::vector<Lane>& lanes = ctx.plan<Plan>().lanes;
    sequences_ = {std::ssize(lanes), lanes.empty() ? 0 : lanes[0].length, ctx.params<Params>().reverse,
                  offsets_.data()};
  }

  const DeviceSequences& sequences() const { return sequences_; }

 private:
  DeviceScratch<int64_t> offsets_;
  DeviceSequences sequences_{};
};

void ForwardGpu(const KernelContext& ctx) {
  const Cell& cell = ctx.plan<Plan>().cell;
  RunCells(GpuOf(ctx), cell, Batch(ctx).sequences(), WeightsOf(ctx, ctx.Input(kWeights), ctx.Input(kBias)),
           ctx.Input(kInput), nullptr, {ctx.Input(kH0), ctx.Input(kC0)},
           {ctx.Output(kHidden), cell.size, cell.kind == CellKind::kLstm ? ctx.Output(kMemory) : nullptr,
            ctx.Output(kGates), ctx.Output(kExtra)});
}

void BackwardGpu(const KernelContext& ctx) {
  const Cell& cell = ctx.plan<Plan>().cell;
  const DeviceScratch<> unwanted(GpuOf(ctx), ctx.HasOutput(kInput) ? 0 : ctx.InputShape(kInput).numel());
  RunCellsBackward(
      GpuOf(ctx), cell, Batch(ctx).sequences(), ctx.InputShape(kInput)[0],
      WeightsOf(ctx, ctx.Input(kWeights), ctx.Input(kBias)), {ctx.Input(kH0), ctx.Input(kC0)},
      {ctx.Input(kSavedHidden), cell.size, cell.kind == CellKind::kLstm ? ctx.Input(kSavedMemory) : nullptr,
       ctx.Input(kSavedGates), ctx.Input(kSavedExtra)},
      {.hidden = ctx.Input(kHiddenGrad),
       .input = ctx.HasOutput(kInput) ? ctx.Output(kInput) : unwanted.data(),
       .initial = {ctx.Output(kH0), ctx.Output(kC0)},
       .weights = WeightsOf(ctx, ctx.Output(kWeights), ctx.Output(kBias))});
}

}  // namespace
}  // namespace lstm_gru

void AddLstmAndGruKernels(OpRegistry& registry) {
  using namespace lstm_gru;
  AddGpuKernel(registry, {"lstm", "gru", "gru_unit"}, {.run = ForwardGpu, .library = "cuBLAS"});
  AddGpuKernel(registry, {"lstm_grad", "gru_grad", "gru_unit_grad"}, {.run = BackwardGpu, .library = "cuBLAS"});
}

}  // namespace scull::core
