#include "operators/cuda/copies.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/gemm.h"
#include "operators/cuda/recurrence.h"
#include "operators/cuda/reductions.h"
#include "operators/sequence/rnn_plan.h"

namespace scull::core {
namespace rnn {
namespace {

struct CheckLengths {
  DeviceIntegers lengths;
  int64_t steps;
  Complaint bad_length;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    if (lengths[index] < 0 || lengths[index] > steps) bad_length.Raise(index, lengths[index], steps);
  }
};

struct Product {
  SCULL_HOST_DEVICE float operator()(float a, float b) const { return a * b; }
};

DeviceSequences SequencesOf(const KernelContext& ctx, int direction) {
  const auto& plan = ctx.plan<Plan>();
  return {plan.batch, plan.steps, direction == 1, nullptr, DeviceIntegers(ctx, kLengths)};
}

void RunUnit(const KernelContext& ctx, int unit, const float* projected) {
  const auto& plan = ctx.plan<Plan>();
  const auto weight = [&](Weight which) { return ctx.Input(kWeights, plan.IndexOf(unit, which)); };
  RunCells(GpuOf(ctx), plan.cell, SequencesOf(ctx, unit % plan.directions),
           {weight(kHiddenMatrix), weight(kHiddenBias), nullptr, true}, projected, weight(kInputBias),
           InputState<float>(ctx, kInitial, unit), Trace(plan, unit, ctx.Output(kOut), ctx.Output(kReserve)),
           OutputState<float>(ctx, kLast, unit));
}

// Out holds each layer's output in turn, which is free again once the next layer has projected it.
void RnnGpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  CudaDevice& gpu = GpuOf(ctx);
  const int64_t outputs = plan.rows() * plan.OutputSize();
  float* reserve = ctx.Output(kReserve);
  if (ctx.HasInput(kLengths)) {
    Launch(gpu, plan.batch,
           CheckLengths{
               DeviceIntegers(ctx, kLengths), plan.steps,
               gpu.ComplaintOf("in an rnn, SequenceLength {} is {}; it must be from 0 to the {} steps of Input")});
    Clear(gpu, outputs, ctx.Output(kOut));
    CopyOrClear(gpu, plan.ReserveSize(), nullptr, reserve);
  }
  const int64_t projections = plan.rows() * plan.cell.width();
  const DeviceScratch<> projected(gpu, plan.directions * projections);
  for (int layer = 0; layer < plan.layers; ++layer) {
    if (layer > 0) CopyOrClear(gpu, outputs, ctx.Output(kOut), Advance(reserve, plan.ReservedOutput(layer - 1)));
    const int first = layer * plan.directions;
    for (int direction = 0; direction < plan.directions; ++direction) {
      Multiply(
          gpu,
          {plan.rows(), plan.cell.width(), plan.InputSize(layer), layer == 0 ? ctx.Input(kInput) : ctx.Output(kOut),
           false, ctx.Input(kWeights, plan.IndexOf(first + direction, kInputMatrix)), true},
          projected.data() + direction * projections);
    }
    const auto forwards = [&] { RunUnit(ctx, first, projected.data()); };
    const auto backwards = [&] { RunUnit(ctx, first + 1, projected.data() + projections); };
    plan.directions == 1 ? forwards() : gpu.SideBySide(forwards, backwards);
  }
}

// Writes the gradients of a layer's weights and initial state, and of its input unless that is null.
void LayerBackward(const KernelContext& ctx, int layer, const float* input, const float* output,
                   const float* output_grad, float* input_grad) {
  const auto& plan = ctx.plan<Plan>();
  CudaDevice& gpu = GpuOf(ctx);
  const int64_t rows = plan.rows();
  const int64_t width = plan.cell.width();
  const DeviceScratch<> gates_grad(gpu, rows * width);
  for (int direction = 0; direction < plan.directions; ++direction) {
    const int unit = layer * plan.directions + direction;
    const auto weight = [&](Weight which) { return ctx.Input(kWeights, plan.IndexOf(unit, which)); };
    const auto gradient = [&](Weight which) { return ctx.Output(kWeights, plan.IndexOf(unit, which)); };
    RunCellsBackward(gpu, plan.cell, SequencesOf(ctx, direction), rows,
                     {.matrix = weight(kHiddenMatrix), .transposed = true}, InputState<float>(ctx, kInitial, unit),
                     Trace(plan, unit, output, ctx.Input(kSavedReserve)),
                     {.hidden = Advance(output_grad, direction * plan.cell.size),
                      .last = InputState<float>(ctx, kLastGrad, unit),
                      .input = gates_grad.data(),
                      .initial = OutputState<float>(ctx, kInitial, unit),
                      .weights = {gradient(kHiddenMatrix), gradient(kHiddenBias), nullptr, true}});
    if (ctx.HasOutput(kWeights)) {
      Multiply(gpu, {width, plan.InputSize(layer), rows, gates_grad.data(), true, input, false},
               gradient(kInputMatrix));
      SumLines(gpu, {1, rows, width}, 1, gates_grad.data(), gradient(kInputBias));
    }
    if (input_grad == nullptr) continue;
    Multiply(gpu, {rows, plan.InputSize(layer), width, gates_grad.data(), false, weight(kInputMatrix), false},
             input_grad, {.residual = direction > 0 ? input_grad : nullptr});
  }
}

void RnnGradientGpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  CudaDevice& gpu = GpuOf(ctx);
  const int64_t between = plan.layers > 1 ? plan.rows() * plan.OutputSize() : 0;
  const DeviceScratch<> gradients(gpu, 2 * between);
  const DeviceScratch<> dropped(gpu, plan.drops ? between : 0);
  const float* reserve = ctx.Input(kSavedReserve);
  const float* mask = reserve + plan.ReservedMask();
  const float* output = ctx.Input(kSavedOut);
  const float* output_grad = ctx.Input(kOutGrad);
  for (int layer = plan.layers - 1; layer > 0; --layer) {
    const float* below = reserve + plan.ReservedOutput(layer - 1);
    float* below_grad = gradients.data() + layer % 2 * between;
    if (plan.drops) MapElements(gpu, between, Product{}, dropped.data(), mask, below);
    LayerBackward(ctx, layer, plan.drops ? dropped.data() : below, output, output_grad, below_grad);
    if (plan.drops) MapElements(gpu, between, Product{}, below_grad, mask, below_grad);
    output = below;
    output_grad = below_grad;
  }
  LayerBackward(ctx, 0, ctx.Input(kInput), output, output_grad, ctx.Output(kInput));
}

bool DrawsNothing(const OpContext& ctx) { return !ctx.HasInput(kEngine) && ctx.params<Params>().dropout == 0; }

}  // namespace
}  // namespace rnn

void AddRnnKernels(OpRegistry& registry) {
  using namespace rnn;
  AddGpuKernel(registry, {"rnn"}, {.run = RnnGpu, .accepts = DrawsNothing, .library = "cuBLAS"});
  AddGpuKernel(registry, {"rnn_grad"}, {.run = RnnGradientGpu, .library = "cuBLAS"});
}

}  // namespace scull::core
