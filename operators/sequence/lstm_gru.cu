#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/recurrence.h"
#include "operators/cuda/reductions.h"
#include "operators/sequence/lstm_gru.h"

namespace scull::core {
namespace {

using namespace lstm_gru;

// The gradient of an activation's argument, given its result and that result's gradient.
SCULL_HOST_DEVICE float Through(GateActivation activation, float result, float gradient) {
  if (activation == GateActivation::kSigmoid) return gradient * result * (1 - result);
  if (activation == GateActivation::kTanh) return gradient * (1 - result * result);
  return activation == GateActivation::kRelu && !(result > 0) ? 0 : gradient;
}

// The stages of one step back, between which lie the products. The gates' gradients are kept twice: in rows like the
// input's, and apart for the two blocks of the weights.
struct GruUnitBackward {
  enum class Stage { kCandidate, kReset, kPrevious };

  Cell cell;
  Stage stage;
  const float* gates;
  const float* previous;
  const float* gradient;
  const float* reset_state_grad;
  const float* through_weights;
  float* input_grad;
  float* early_grad;
  float* candidate_grad;
  float* previous_grad;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t row = index / cell.size * cell.width() + index % cell.size;
    const int64_t early = index / cell.size * 2 * cell.size + index % cell.size;
    const float update = gates[row + cell.update * cell.size];
    const float reset = gates[row + cell.reset * cell.size];
    const float candidate = gates[row + cell.candidate * cell.size];
    const float kept = cell.update_keeps_state ? update : 1 - update;
    if (stage == Stage::kCandidate) {
      const float gap = cell.update_keeps_state ? previous[index] - candidate : candidate - previous[index];
      input_grad[row + cell.update * cell.size] = early_grad[early + cell.update * cell.size] =
          Through(cell.gate_activation, update, gradient[index] * gap);
      input_grad[row + cell.candidate * cell.size] = candidate_grad[index] =
          Through(cell.candidate_activation, candidate, gradient[index] * (1 - kept));
    } else if (stage == Stage::kReset) {
      input_grad[row + cell.reset * cell.size] = early_grad[early + cell.reset * cell.size] =
          Through(cell.gate_activation, reset, reset_state_grad[index] * previous[index]);
    } else {
      previous_grad[index] = gradient[index] * kept + reset_state_grad[index] * reset + through_weights[index];
    }
  }
};

void ForwardGpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const auto& plan = ctx.plan<Plan>();
  const DeviceScratch<int64_t> offsets =
      params.one_step ? DeviceScratch<int64_t>(GpuOf(ctx), 0)
                      : DeviceScratch<int64_t>(GpuOf(ctx), ctx.InputType(kInput).lod.innermost());
  const DeviceSequences sequences{std::ssize(plan.lanes), plan.lanes.empty() ? 0 : plan.lanes[0].length, params.reverse,
                                  offsets.data()};
  const float* bias = ctx.Input(kBias);
  RunCells(GpuOf(ctx), plan.cell, sequences,
           {ctx.Input(kWeights), bias, params.peepholes ? bias + plan.cell.width() : nullptr}, ctx.Input(kInput),
           nullptr, {ctx.Input(kH0), ctx.Input(kC0)},
           {ctx.Output(kHidden), plan.cell.size, plan.cell.kind == CellKind::kLstm ? ctx.Output(kMemory) : nullptr,
            ctx.Output(kGates), ctx.Output(kExtra)});
}

void GruUnitGradientGpu(const KernelContext& ctx) {
  using Stage = GruUnitBackward::Stage;
  CudaDevice& gpu = GpuOf(ctx);
  const Cell& cell = ctx.plan<Plan>().cell;
  const int64_t rows = ctx.InputShape(kInput)[0];
  const int64_t size = cell.size;
  const DeviceScratch<> unwanted(gpu, ctx.HasOutput(kInput) ? 0 : rows * cell.width());
  const DeviceScratch<> early_grad(gpu, 2 * rows * size);
  const DeviceScratch<> candidate_grad(gpu, rows * size);
  const DeviceScratch<> reset_state_grad(gpu, rows * size);
  const DeviceScratch<> through_weights(gpu, rows * size);
  GruUnitBackward body{cell,
                       Stage::kCandidate,
                       ctx.Input(kSavedGates),
                       ctx.Input(kH0),
                       ctx.Input(kHiddenGrad),
                       reset_state_grad.data(),
                       through_weights.data(),
                       ctx.HasOutput(kInput) ? ctx.Output(kInput) : unwanted.data(),
                       early_grad.data(),
                       candidate_grad.data(),
                       ctx.Output(kH0)};
  const auto run = [&](Stage stage) {
    body.stage = stage;
    Launch(gpu, rows * size, body);
  };
  const int64_t late_weights = 2 * size * size;
  run(Stage::kCandidate);
  Multiply(gpu, {rows, size, size, candidate_grad.data(), false, ctx.Input(kWeights) + late_weights, true},
           reset_state_grad.data());
  run(Stage::kReset);
  if (ctx.HasOutput(kH0)) {
    Multiply(gpu, {rows, size, 2 * size, early_grad.data(), false, ctx.Input(kWeights), true}, through_weights.data());
    run(Stage::kPrevious);
  }
  if (float* out = ctx.Output(kWeights)) {
    Multiply(gpu, {size, 2 * size, rows, ctx.Input(kH0), true, early_grad.data(), false}, out);
    Multiply(gpu, {size, size, rows, ctx.Input(kSavedExtra), true, candidate_grad.data(), false}, out + late_weights);
  }
  if (float* out = ctx.Output(kBias))
    FoldMiddleAxis(gpu, Fold::kSum, {1, rows, cell.width()}, 1, Stored{body.input_grad}, out);
}

}  // namespace

void AddLstmAndGruKernels(OpRegistry& registry) {
  AddGpuKernel(registry, {"lstm", "gru", "gru_unit"}, {.run = ForwardGpu, .library = "cuBLAS"});
  AddGpuKernel(registry, {"gru_unit_grad"}, {.run = GruUnitGradientGpu, .library = "cuBLAS"});
}

}  // namespace scull::core
