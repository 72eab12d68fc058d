// The recurrent ops of fluid, whose input is already projected: lstm and gru along sequences, and gru_unit for one
// step.
#include "operators/sequence/lstm_gru.h"
#include "framework/op/op_registry.h"
#include "operators/packed_kernels.h"
#include "operators/rows.h"
#include "operators/sequence/recurrence.h"
#include "operators/typed_kernels.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace lstm_gru {
namespace {

GateActivation NamedActivation(const Attributes& attrs, const char* name, GateActivation fallback) {
  if (!attrs.Has(name)) return fallback;
  return static_cast<GateActivation>(attrs.Choice(name, {"identity", "sigmoid", "tanh", "relu"}));
}

GateActivation NumberedActivation(const Attributes& attrs, const char* name, GateActivation fallback) {
  const int64_t number = attrs.Int(name, static_cast<int64_t>(fallback));
  Require(number >= 0 && number <= 3, "{} is {}; it must be 0 (identity), 1 (sigmoid), 2 (tanh) or 3 (relu)", name,
          number);
  return static_cast<GateActivation>(number);
}

std::any ParseLstm(const Attributes& attrs) {
  return Params{.cell = {.kind = CellKind::kLstm,
                         .gate_activation = NamedActivation(attrs, "gate_activation", GateActivation::kSigmoid),
                         .candidate_activation = NamedActivation(attrs, "candidate_activation", GateActivation::kTanh),
                         .memory_activation = NamedActivation(attrs, "cell_activation", GateActivation::kTanh),
                         .candidate = 0,
                         .input = 1,
                         .forget = 2,
                         .output = 3},
                .reverse = attrs.Bool("is_reverse", false),
                .peepholes = attrs.Bool("use_peepholes", true)};
}

template <bool kOneStep>
std::any ParseGru(const Attributes& attrs) {
  const auto activation = kOneStep ? NumberedActivation : NamedActivation;
  return Params{.cell = {.kind = CellKind::kResetFirstGru,
                         .gate_activation = activation(attrs, "gate_activation", GateActivation::kSigmoid),
                         .candidate_activation = activation(attrs, "activation", GateActivation::kTanh),
                         .candidate = 2,
                         .update = 0,
                         .reset = 1,
                         .update_keeps_state = attrs.Bool("origin_mode", false)},
                .reverse = attrs.Bool("is_reverse", false),
                .one_step = kOneStep};
}

// A GRU has no memory to start from.
void ResolveGru(OpDesc& op, Release /*release*/) {
  Require(!op.inputs.contains("C0") && !op.outputs.contains("C0@GRAD"), "its input C0 is not supported");
  op.inputs.erase("BatchHidden");  // Hidden again, in the order of Paddle's steps.
}

// Returns the shape of the hidden states.
Shape MakePlan(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  Plan plan{.cell = params.cell};
  const int64_t size = plan.cell.size = ctx.InputOfRank(kWeights, 2)[0];
  const int64_t rows = ctx.InputOfRank(kInput, 2)[0];
  Require(size > 0, "Weight is empty; the hidden size must be 1 at least");
  ctx.RequireShape(kWeights, {size, plan.cell.width()});
  ctx.RequireShape(kInput, {rows, plan.cell.width()});
  ctx.RequireElements(kBias, plan.cell.width() + (params.peepholes ? 3 * size : 0));
  if (params.one_step) {
    for (int64_t row = 0; row < rows; ++row) plan.lanes.push_back({row, row, 1});
  } else {
    const Lod::Level& offsets = ctx.Sequences(kInput);
    for (int64_t i = 0; i < SequenceCount(offsets); ++i)
      plan.lanes.push_back({i, offsets[i], offsets[i + 1] - offsets[i]});
    SortLanes(plan.lanes);
  }
  for (const int slot : {kH0, kC0}) ctx.RequireShape(slot, {std::ssize(plan.lanes), size});
  ctx.SetPlan(std::move(plan));
  return {rows, size};
}

bool IsLstm(const OpContext& ctx) { return ctx.params<Params>().cell.kind == CellKind::kLstm; }

void InferShape(ShapeContext& ctx) {
  const Shape hidden = MakePlan(ctx);
  for (const int slot : {kHidden, kExtra}) ctx.SetOutput(slot, hidden);
  ctx.SetOutput(kGates, ctx.InputShape(kInput));
  if (IsLstm(ctx)) ctx.SetOutput(kMemory, hidden);
}

void InferGradShape(ShapeContext& ctx) {
  const Shape hidden = MakePlan(ctx);
  for (const int slot : {kHiddenGrad, kSavedExtra, kSavedHidden}) ctx.RequireShape(slot, hidden);
  ctx.RequireShape(kSavedGates, ctx.InputShape(kInput));
  if (IsLstm(ctx)) ctx.RequireShape(kSavedMemory, hidden);
  for (int slot = kInput; slot <= kC0; ++slot) SetOutputLike(ctx, slot, slot);
}

int64_t Flops(const OpContext& ctx) {
  return FlopsOf(2.0 * static_cast<double>(ctx.InputShape(kInput).numel()) *
                 static_cast<double>(ctx.InputShape(kWeights)[0] + 4));
}

template <typename T>
Recurrence<T> RecurrenceOf(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const auto& plan = ctx.plan<Plan>();
  return {plan.cell, {.lanes = plan.lanes, .reverse = params.reverse}, params.peepholes};
}

template <typename T>
void PackCpu(const KernelContext& ctx, Memory& packed) {
  const Recurrence<T> recurrence = RecurrenceOf<T>(ctx);
  packed.Reserve(recurrence.PackedElements() * sizeof(T));
  recurrence.Pack(ctx.team(), WeightsOf(ctx, ctx.Input<T>(kWeights), ctx.Input<T>(kBias)), packed.data<T>());
}

template <typename T>
void ForwardCpu(const KernelContext& ctx) {
  const Recurrence<T> recurrence = RecurrenceOf<T>(ctx);
  recurrence.Forward(ctx.team(), ctx.packed<T>(), ctx.Input<T>(kInput), {ctx.Input<T>(kH0), ctx.Input<T>(kC0)},
                     {ctx.Output<T>(kHidden), recurrence.cell.size, IsLstm(ctx) ? ctx.Output<T>(kMemory) : nullptr,
                      ctx.Output<T>(kGates), ctx.Output<T>(kExtra)});
}

template <typename T>
void BackwardCpu(const KernelContext& ctx) {
  const Recurrence<T> recurrence = RecurrenceOf<T>(ctx);
  const Scratch<T> unwanted(ctx.HasOutput(kInput) ? 0 : ctx.InputShape(kInput).numel());
  recurrence.Backward(
      ctx.team(), WeightsOf(ctx, ctx.Input<T>(kWeights), ctx.Input<T>(kBias)), {ctx.Input<T>(kH0), ctx.Input<T>(kC0)},
      {ctx.Input<T>(kSavedHidden), recurrence.cell.size, IsLstm(ctx) ? ctx.Input<T>(kSavedMemory) : nullptr,
       ctx.Input<T>(kSavedGates), ctx.Input<T>(kSavedExtra)},
      {.hidden = ctx.Input<T>(kHiddenGrad),
       .input = ctx.HasOutput(kInput) ? ctx.Output<T>(kInput) : unwanted.data(),
       .initial = {ctx.Output<T>(kH0), ctx.Output<T>(kC0)},
       .weights = WeightsOf(ctx, ctx.Output<T>(kWeights), ctx.Output<T>(kBias))});
}

// What tells the three ops' slots apart.
struct Slots {
  unsigned bias;
  SlotDef initial;
  const char* gates;
  const char* extra;
  std::vector<SlotDef> saved_states;
};

void AddWithGradient(OpRegistry& registry, OpDef op, const Slots& slots) {
  OpDef gradient = op;
  op.inputs = {"Input", {"Weight", kWeight}, {"Bias", slots.bias | kWeight}, slots.initial, {"C0", kOptional}};
  op.outputs.insert(op.outputs.begin(), {"Hidden", {slots.gates, kOptional}, {slots.extra, kOptional}});
  op.infer_shape = InferShape;
  op.flops = Flops;
  op.algorithm = GemmAlgorithm;
  op.gradient = gradient.type = op.type + "_grad";
  op.kernels = SCULL_PACKED_FLOAT_KERNELS(ForwardCpu, PackCpu);

  gradient.doc = "The gradients of " + op.type + ".";
  gradient.inputs = {{"Input", kShapeOnly}, "Weight",      {"Bias", slots.bias}, slots.initial,
                     {"C0", kOptional},     "Hidden@GRAD", slots.gates,          slots.extra};
  gradient.inputs.insert(gradient.inputs.end(), slots.saved_states.begin(), slots.saved_states.end());
  gradient.outputs.clear();
  for (const SlotDef& input : op.inputs) gradient.outputs.emplace_back((input.name + "@GRAD").c_str(), kOptional);
  gradient.infer_shape = InferGradShape;
  gradient.algorithm = GemmAlgorithm;
  gradient.flops = [](const OpContext& ctx) { return 2 * Flops(ctx); };
  gradient.kernels = SCULL_FLOAT_KERNELS(BackwardCpu);
  registry.Add(std::move(op));
  registry.Add(std::move(gradient));
}

}  // namespace
}  // namespace lstm_gru

void AddLstmAndGruOps(OpRegistry& registry) {
  using namespace lstm_gru;
  AddWithGradient(registry,
                  {.type = "lstm",
                   .doc = "An LSTM along each sequence of a projected input, with or without peepholes.",
                   .outputs = {{"Cell", kOptional}},
                   .parse = ParseLstm},
                  {0, {"H0", kOptional}, "BatchGate", "BatchCellPreAct", {"Hidden", "Cell"}});
  AddWithGradient(registry,
                  {.type = "gru",
                   .doc = "A GRU along each sequence of a projected input.",
                   .resolve = ResolveGru,
                   .parse = ParseGru<false>},
                  {kOptional,
                   {"H0", kOptional},
                   "BatchGate",
                   "BatchResetHiddenPrev",
                   {"Hidden", {"BatchHidden", kOptional | kShapeOnly}}});
  AddWithGradient(registry,
                  {.type = "gru_unit",
                   .doc = "One step of a GRU on a projected input.",
                   .resolve = ResolveGru,
                   .parse = ParseGru<true>},
                  {kOptional, "HiddenPrev", "Gate", "ResetHiddenPrev", {{"Hidden", kOptional | kShapeOnly}}});
}

}  // namespace scull::core
