#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/recurrence.h"
#include "operators/sequence/rnn_plan.h"

namespace scull::core {
namespace {

using namespace rnn;

struct CheckLengths {
  DeviceIntegers lengths;
  int64_t steps;
  Complaint bad_length;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    if (lengths[index] < 0 || lengths[index] > steps) bad_length.Raise(index, lengths[index], steps);
  }
};

void RunUnit(const KernelContext& ctx, int unit, const float* projected) {
  const auto& plan = ctx.plan<Plan>();
  const auto weight = [&](Weight which) { return ctx.Input(kWeights, plan.IndexOf(unit, which)); };
  const int direction = unit % plan.directions;
  const int64_t state = unit * plan.batch * plan.cell.size;
  CellState<float> last;
  if (ctx.HasOutput(kLast))
    last = {ctx.Output(kLast, 0) + state, plan.HasMemory() ? ctx.Output(kLast, 1) + state : nullptr};
  RunCells(GpuOf(ctx), plan.cell, {plan.batch, plan.steps, direction == 1, nullptr, DeviceIntegers(ctx, kLengths)},
           {weight(kHiddenMatrix), weight(kHiddenBias), nullptr, true}, projected, weight(kInputBias),
           {ctx.Input(kInitial, 0) + state, plan.HasMemory() ? ctx.Input(kInitial, 1) + state : nullptr},
           {ctx.Output(kOut) + direction * plan.cell.size, plan.OutputSize()}, last);
}

// Out holds each layer's output in turn, which is free again once the next layer has projected it.
void RnnGpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  CudaDevice& gpu = GpuOf(ctx);
  if (ctx.HasInput(kLengths)) {
    Launch(gpu, plan.batch,
           CheckLengths{
               DeviceIntegers(ctx, kLengths), plan.steps,
               gpu.ComplaintOf("in an rnn, SequenceLength {} is {}; it must be from 0 to the {} steps of Input")});
    Fill(gpu, ctx.OutputShape(kOut).numel(), sizeof(float), 0, ctx.Output(kOut));
  }
  const int64_t projections = plan.rows() * plan.cell.width();
  const DeviceScratch<> projected(gpu, plan.directions * projections);
  for (int layer = 0; layer < plan.layers; ++layer) {
    const int first = layer * plan.directions;
    for (int direction = 0; direction < plan.directions; ++direction) {
      Multiply(
          gpu,
          {plan.rows(), plan.cell.width(), plan.InputSize(layer), layer == 0 ? ctx.Input(kInput) : ctx.Output(kOut),
           false, ctx.Input(kWeights, plan.IndexOf(first + direction, kInputMatrix)), true},
          projected.data() + direction * projections);
    }
    for (int direction = 0; direction < plan.directions; ++direction)
      RunUnit(ctx, first + direction, projected.data() + direction * projections);
  }
}

bool IsInference(const OpContext& ctx) {
  return !ctx.HasOutput(kReserve) && !ctx.HasInput(kEngine) && ctx.params<Params>().dropout == 0;
}

}  // namespace

void AddRnnKernel(OpRegistry& registry) {
  AddGpuKernel(registry, {"rnn"}, {.run = RnnGpu, .accepts = IsInference, .library = "cuBLAS"});
}

}  // namespace scull::core
