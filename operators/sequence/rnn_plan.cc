#include "operators/sequence/rnn_plan.h"

#include "operators/rows.h"

namespace scull::core::rnn {
namespace {

Shape StateShape(const Plan& plan) { return {plan.units(), plan.batch, plan.cell.size}; }
Shape OutShape(const Plan& plan) { return {plan.steps, plan.batch, plan.OutputSize()}; }

void RequireStates(const ShapeContext& ctx, const Plan& plan, int slot, const char* name) {
  if (!ctx.HasInput(slot)) return;
  const int states = plan.HasMemory() ? 2 : 1;
  Require(ctx.InputCount(slot) == states, "{} has {} tensors; this mode takes {}", name, ctx.InputCount(slot), states);
  for (int i = 0; i < states; ++i) {
    Require(ctx.InputShape(slot, i) == StateShape(plan), "{} has the shape {}; it must be {}", name,
            ctx.InputShape(slot, i), StateShape(plan));
  }
}

void RequireWeights(const ShapeContext& ctx, const Plan& plan) {
  for (int unit = 0; unit < plan.units(); ++unit) {
    const auto require = [&](Weight weight, const Shape& expected) {
      const int index = plan.IndexOf(unit, weight);
      Require(ctx.InputShape(kWeights, index) == expected, "weight {} has the shape {}; it must be {}", index,
              ctx.InputShape(kWeights, index), expected);
    };
    require(kInputMatrix, {plan.cell.width(), plan.InputSize(unit / plan.directions)});
    require(kHiddenMatrix, {plan.cell.width(), plan.cell.size});
    require(kInputBias, {plan.cell.width()});
    require(kHiddenBias, {plan.cell.width()});
  }
}

Plan MakePlan(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& input = ctx.InputOfRank(kInput, 3);
  const int per_layer = 4 * params.directions;
  Require(ctx.InputCount(kWeights) == params.layers * per_layer,
          "WeightList has {} tensors; it must have {} for each of {} layers", ctx.InputCount(kWeights), per_layer,
          params.layers);
  const Plan plan{params.cell,       static_cast<int>(params.layers), params.directions, input[0], input[1], input[2],
                  params.dropout > 0};
  RequireWeights(ctx, plan);
  RequireStates(ctx, plan, kInitial, "PreState");
  IntegerInput::Check(ctx, kLengths, "SequenceLength");
  ctx.RequireElements(kLengths, plan.batch);
  // So that no offset into the reserve can overflow.
  TensorType{.shape = {plan.units(), plan.rows(), plan.TraceWidth()}}.RequireValid();
  ctx.SetPlan(plan);
  return plan;
}

void RequireOneForEach(const ShapeContext& ctx, int output, int input) {
  Require(!ctx.HasOutput(output) || ctx.OutputCount(output) == ctx.InputCount(input),
          "it has {} outputs for a list of {} inputs; export the model again", ctx.OutputCount(output),
          ctx.InputCount(input));
}

}  // namespace

std::any Parse(const Attributes& attrs) {
  constexpr std::array<Cell, 4> kCells = {
      Cell{.kind = CellKind::kSimple}, Cell{.kind = CellKind::kSimple, .candidate_activation = GateActivation::kRelu},
      Cell{.kind = CellKind::kLstm, .candidate = 2, .input = 0, .forget = 1, .output = 3},
      Cell{.kind = CellKind::kGru, .candidate = 2, .update = 1, .reset = 0, .update_keeps_state = true}};
  constexpr int64_t kLargest = INT32_MAX;
  Params params{.cell = kCells[attrs.Choice("mode", {"RNN_TANH", "RNN_RELU", "LSTM", "GRU"})],
                .layers = attrs.Int("num_layers", 1),
                .directions = attrs.Bool("is_bidirec", false) ? 2 : 1,
                .dropout = attrs.Float("dropout_prob", 0),
                .seed = attrs.Int("seed", 0)};
  params.cell.size = attrs.Int("hidden_size", 100);
  Require(params.cell.size > 0 && params.cell.size <= kLargest && params.layers > 0 && params.layers <= kLargest,
          "hidden_size is {} and num_layers is {}; each must be from 1 to {}", params.cell.size, params.layers,
          kLargest);
  Require(params.dropout >= 0 && params.dropout <= 1, "dropout_prob is {}; it must be from 0 to 1", params.dropout);
  if (params.layers == 1 || attrs.Bool("is_test", false)) params.dropout = 0;
  return params;
}

void InferShape(ShapeContext& ctx) {
  const Plan plan = MakePlan(ctx);
  ctx.SetOutput(kOut, OutShape(plan));
  RequireOneForEach(ctx, kLast, kInitial);
  for (int i = 0; i < ctx.OutputCount(kLast); ++i) SetOutputLike(ctx, kLast, kInitial, i);
  ctx.SetOutput(kReserve, {plan.ReserveSize()});
  kEngineSlots.Infer(ctx);
}

void InferGradShape(ShapeContext& ctx) {
  const Plan plan = MakePlan(ctx);
  for (const int slot : {kSavedOut, kOutGrad}) ctx.RequireShape(slot, OutShape(plan));
  ctx.RequireElements(kSavedReserve, plan.ReserveSize());
  RequireStates(ctx, plan, kLastGrad, "State@GRAD");
  for (const int slot : {kInput, kInitial, kWeights}) {
    RequireOneForEach(ctx, slot, slot);
    for (int i = 0; i < ctx.OutputCount(slot); ++i) SetOutputLike(ctx, slot, slot, i);
  }
}

int64_t Flops(const OpContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  const int64_t depth = plan.input_size + (plan.layers - 1) * plan.OutputSize() + plan.layers * (plan.cell.size + 4);
  return FlopsOf(2.0 * static_cast<double>(plan.directions * plan.rows() * plan.cell.width()) *
                 static_cast<double>(depth));
}

}  // namespace scull::core::rnn
