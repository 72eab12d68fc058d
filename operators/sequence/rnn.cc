// The recurrent op of Paddle 2: stacked layers, in one or both directions, over a padded batch in time-major order.
#include "framework/op/op_registry.h"
#include "operators/cpu/gemm/typed_gemm.h"
#include "operators/cpu/parallel.h"
#include "operators/creation/distributions.h"
#include "operators/creation/random_engine.h"
#include "operators/packed_kernels.h"
#include "operators/rows.h"
#include "operators/sequence/packed_matrix.h"
#include "operators/sequence/recurrence.h"
#include "operators/sequence/rnn_plan.h"
#include "operators/typed_kernels.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace rnn {
namespace {

// The sequences of a batch, in the thread's scratch memory.
class Batch {
 public:
  explicit Batch(const KernelContext& ctx) : plan_(ctx.plan<Plan>()), lanes_(plan_.batch) {
    const IntegerInput lengths(ctx, kLengths);
    for (int64_t i = 0; i < plan_.batch; ++i) {
      const int64_t length = ctx.HasInput(kLengths) ? lengths[i] : plan_.steps;
      Require(length >= 0 && length <= plan_.steps,
              "SequenceLength {} is {}; it must be from 0 to the {} steps of Input", i, length, plan_.steps);
      lanes_.data()[i] = {i, i, length};
    }
    SortLanes({lanes_.data(), lanes_.data() + plan_.batch});
  }

  template <typename T>
  Recurrence<T> In(int direction) const {
    return {plan_.cell, {{lanes_.data(), lanes_.data() + plan_.batch}, plan_.batch, direction == 1}};
  }

 private:
  const Plan& plan_;
  Scratch<Lane> lanes_;
};

template <typename T>
PackedMatrix<T> Projection(const Plan& plan, int layer) {
  return {plan.InputSize(layer), plan.cell.width()};
}

// Of one direction of a layer: its projection, and then its recurrent weights.
template <typename T>
int64_t PackedElements(const Plan& plan, int layer) {
  return Projection<T>(plan, layer).Elements() + Recurrence<T>{plan.cell}.PackedElements();
}

template <typename T>
void PackCpu(const KernelContext& ctx, Memory& packed) {
  const auto& plan = ctx.plan<Plan>();
  packed.Reserve(plan.directions * (PackedElements<T>(plan, 0) + (plan.layers - 1) * PackedElements<T>(plan, 1)) *
                 sizeof(T));
  T* next = packed.data<T>();
  for (int unit = 0; unit < plan.units(); ++unit) {
    const int layer = unit / plan.directions;
    const auto weight = [&](Weight which) { return ctx.Input<T>(kWeights, plan.IndexOf(unit, which)); };
    const PackedMatrix<T> projection = Projection<T>(plan, layer);
    projection.Pack(ctx.team(), weight(kInputMatrix), true, weight(kInputBias), next);
    Recurrence<T>{plan.cell}.Pack(ctx.team(), {weight(kHiddenMatrix), weight(kHiddenBias), nullptr, true},
                                  next + projection.Elements());
    next += PackedElements<T>(plan, layer);
  }
}

// One mask serves all layers, as in Paddle. It holds the factor for each element.
template <typename T>
void DrawMask(const KernelContext& ctx, int64_t count, T* mask) {
  const auto& params = ctx.params<Params>();
  kEngineSlots.WithEngine(ctx, params.seed, false, [&](auto& engine) {
    for (int64_t i = 0; i < count; ++i) {
      mask[i] = params.dropout == 1 || DrawFraction<float>(engine) < params.dropout
                    ? 0
                    : 1 / static_cast<T>(1 - params.dropout);
    }
  });
}

template <typename T>
void ApplyMask(const T* mask, int64_t count, const T* in, T* out) {
  for (int64_t i = 0; i < count; ++i) out[i] = in[i] * mask[i];
}

// Steps too small to share leave the threads free to take a direction each.
void ForEachDirection(Team& team, const Plan& plan, FunctionRef<void(Team&, int)> run) {
  const double step_ns =
      static_cast<double>(plan.batch * plan.cell.size) * static_cast<double>(plan.cell.width()) * kMultiplyAddNs;
  if (plan.directions == 1 || step_ns > 4 * kSmallestShardNs) {
    for (int direction = 0; direction < plan.directions; ++direction) run(team, direction);
    return;
  }
  team.ParallelFor(plan.directions, (100 + step_ns) * static_cast<double>(plan.steps), [&](int64_t begin, int64_t end) {
    Team alone;
    for (int64_t direction = begin; direction < end; ++direction) run(alone, static_cast<int>(direction));
  });
}

// Out holds each layer's output in turn, which is free again once the next layer has projected it.
template <typename T>
void ForwardCpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  const Batch batch(ctx);
  const int64_t outputs = plan.rows() * plan.OutputSize();
  const int64_t projections = plan.rows() * plan.cell.width();
  T* out = ctx.Output<T>(kOut);
  T* reserve = ctx.Output<T>(kReserve);
  if (ctx.HasInput(kLengths)) {
    std::fill_n(out, outputs, T{0});
    if (reserve != nullptr) std::fill_n(reserve, plan.ReserveSize(), T{0});
  }
  const Scratch<T> projected(plan.directions * projections);
  const Scratch<T> unkept_mask(plan.drops && reserve == nullptr ? outputs : 0);
  T* mask = reserve != nullptr ? reserve + plan.ReservedMask() : unkept_mask.data();
  DrawMask(ctx, plan.drops ? outputs : 0, mask);

  const T* packed = ctx.packed<T>();
  for (int layer = 0; layer < plan.layers; ++layer) {
    if (layer > 0 && reserve != nullptr) std::copy_n(out, outputs, reserve + plan.ReservedOutput(layer - 1));
    if (layer > 0 && plan.drops) ApplyMask(mask, outputs, out, out);
    const PackedMatrix<T> projection = Projection<T>(plan, layer);
    const int64_t unit_elements = PackedElements<T>(plan, layer);
    for (int direction = 0; direction < plan.directions; ++direction) {
      projection.Multiply(ctx.team(), packed + direction * unit_elements, plan.rows(),
                          layer == 0 ? ctx.Input<T>(kInput) : out, projected.data() + direction * projections);
    }
    ForEachDirection(ctx.team(), plan, [&](Team& team, int direction) {
      const int unit = layer * plan.directions + direction;
      batch.In<T>(direction).Forward(team, packed + direction * unit_elements + projection.Elements(),
                                     projected.data() + direction * projections, InputState<T>(ctx, kInitial, unit),
                                     Trace(plan, unit, out, reserve), OutputState<T>(ctx, kLast, unit));
    });
    packed += plan.directions * unit_elements;
  }
}

// Writes the gradients of a layer's weights and initial state, and of its input unless that is null.
template <typename T>
void LayerBackward(const KernelContext& ctx, const Batch& batch, int layer, const T* input, const T* output,
                   const T* output_grad, T* input_grad) {
  const auto& plan = ctx.plan<Plan>();
  const int64_t rows = plan.rows();
  const int64_t width = plan.cell.width();
  const int64_t input_size = plan.InputSize(layer);
  const Scratch<T> gates_grad(rows * width);
  const Scratch<T> second_share(plan.directions > 1 && input_grad != nullptr ? rows * input_size : 0);
  if (ctx.HasInput(kLengths)) std::fill_n(gates_grad.data(), rows * width, T{0});
  for (int direction = 0; direction < plan.directions; ++direction) {
    const int unit = layer * plan.directions + direction;
    const auto weight = [&](Weight which) { return ctx.Input<T>(kWeights, plan.IndexOf(unit, which)); };
    const auto gradient = [&](Weight which) { return ctx.Output<T>(kWeights, plan.IndexOf(unit, which)); };
    batch.In<T>(direction).Backward(ctx.team(), {.matrix = weight(kHiddenMatrix), .transposed = true},
                                    InputState<T>(ctx, kInitial, unit),
                                    Trace(plan, unit, output, ctx.Input<T>(kSavedReserve)),
                                    {.hidden = Advance(output_grad, direction * plan.cell.size),
                                     .last = InputState<T>(ctx, kLastGrad, unit),
                                     .input = gates_grad.data(),
                                     .initial = OutputState<T>(ctx, kInitial, unit),
                                     .weights = {gradient(kHiddenMatrix), gradient(kHiddenBias), nullptr, true}});
    if (ctx.HasOutput(kWeights)) {
      TypedGemm<T>(ctx.team(), width, input_size, rows, gates_grad.data(), true, input, false, gradient(kInputMatrix));
      SumRows(gates_grad.data(), rows, width, gradient(kInputBias));
    }
    if (input_grad == nullptr) continue;
    TypedGemm<T>(ctx.team(), rows, input_size, width, gates_grad.data(), false, weight(kInputMatrix), false,
                 direction == 0 ? input_grad : second_share.data());
    if (direction > 0) AddRow(second_share.data(), rows * input_size, input_grad);
  }
}

template <typename T>
void BackwardCpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  const Batch batch(ctx);
  const int64_t between = plan.layers > 1 ? plan.rows() * plan.OutputSize() : 0;
  const Scratch<T> gradients(2 * between);
  const Scratch<T> dropped(plan.drops ? between : 0);
  const T* reserve = ctx.Input<T>(kSavedReserve);
  const T* mask = reserve + plan.ReservedMask();
  const T* output = ctx.Input<T>(kSavedOut);
  const T* output_grad = ctx.Input<T>(kOutGrad);
  for (int layer = plan.layers - 1; layer > 0; --layer) {
    const T* below = reserve + plan.ReservedOutput(layer - 1);
    T* below_grad = gradients.data() + layer % 2 * between;
    if (plan.drops) ApplyMask(mask, between, below, dropped.data());
    LayerBackward(ctx, batch, layer, plan.drops ? dropped.data() : below, output, output_grad, below_grad);
    if (plan.drops) ApplyMask(mask, between, below_grad, below_grad);
    output = below;
    output_grad = below_grad;
  }
  LayerBackward(ctx, batch, 0, ctx.Input<T>(kInput), output, output_grad, ctx.Output<T>(kInput));
}

// DropoutState is cuDNN's, and is left out along with all else that inference does not need.
void Resolve(OpDesc& op, Release /*release*/) {
  if (op.attrs.Bool("is_test", false)) op.outputs.erase("Reserve");
  const auto params = std::any_cast<Params>(Parse(op.attrs));
  if (params.dropout > 0 && params.seed == 0) AttachGlobalEngine(op);
}

}  // namespace
}  // namespace rnn

void AddRnnOps(OpRegistry& registry) {
  using namespace rnn;
  registry.Add({.type = "rnn",
                .doc = "Layers of LSTM, GRU or simple cells over a padded batch, in one or both directions.",
                .inputs = {"Input",
                           {"PreState", kList},
                           {"WeightList", kList | kWeight},
                           {"SequenceLength", kOptional | kAnyType},
                           {"Engine", kOptional | kAnyType}},
                .outputs = {"Out", {"State", kList | kOptional}, {"Reserve", kOptional}, {"EngineOut", kOptional}},
                .resolve = Resolve,
                .parse = Parse,
                .infer_shape = InferShape,
                .flops = Flops,
                .algorithm = GemmAlgorithm,
                .gradient = "rnn_grad",
                .in_place = {{kEngine, kEngineOut}},
                .kernels = SCULL_PACKED_FLOAT_KERNELS(ForwardCpu, PackCpu)});
  registry.Add({.type = "rnn_grad",
                .doc = "The gradients of rnn.",
                .inputs = {"Input",
                           {"PreState", kList},
                           {"WeightList", kList},
                           {"SequenceLength", kOptional | kAnyType},
                           "Out",
                           "Reserve",
                           {"Out@GRAD", kOptional},
                           {"State@GRAD", kList | kOptional}},
                .outputs = {{"Input@GRAD", kOptional},
                            {"PreState@GRAD", kList | kOptional},
                            {"WeightList@GRAD", kList | kOptional}},
                .resolve = [](OpDesc& op, Release /*release*/) { op.inputs.erase("DropoutState"); },
                .parse = Parse,
                .infer_shape = InferGradShape,
                .flops = [](const OpContext& ctx) { return 2 * Flops(ctx); },
                .algorithm = GemmAlgorithm,
                .kernels = SCULL_FLOAT_KERNELS(BackwardCpu)});
}

}  // namespace scull::core
