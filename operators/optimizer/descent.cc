// The optimizers whose rule is the same at every step: sgd, momentum, adagrad and rmsprop.
#include "framework/op/op_registry.h"
#include "operators/optimizer/optimizer.h"

namespace scull::core {
namespace optimizer {
namespace {

std::any ParseSgd(const Attributes& /*attrs*/) { return SgdRule{}; }

std::any ParseMomentum(const Attributes& attrs) {
  const bool decays = attrs.String("regularization_method", "") == "l2_decay";
  return MomentumRule{.mu = attrs.Double("mu", 0),
                      .gradient_scale = attrs.Double("rescale_grad", 1),
                      .l2_decay = decays ? attrs.Double("regularization_coeff", 0) : 0,
                      .nesterov = attrs.Bool("use_nesterov", false)};
}

std::any ParseAdagrad(const Attributes& attrs) { return AdagradRule{.epsilon = attrs.Double("epsilon", 1e-6F)}; }

std::any ParseRmsprop(const Attributes& attrs) {
  return RmspropRule{.decay = attrs.Double("decay", 0.9F),
                     .momentum = attrs.Double("momentum", 0),
                     .epsilon = attrs.Double("epsilon", 1e-10F)};
}

void ResolveRmsprop(OpDesc& op, Release /*release*/) {
  if (op.attrs.Bool("centered", false)) {
    Require(op.inputs.contains("MeanGrad"), "it is centered, but its input MeanGrad is missing");
  } else {
    op.inputs.erase("MeanGrad");
    op.outputs.erase("MeanGradOut");
  }
}

// What a gradient of zero does.
enum class AtRest { kStays, kMoves };

template <typename Rule, int kTensors, AtRest kAtRest, int kFlops>
OpDef Descent(OpDef op, const std::vector<SlotDef>& state) {
  op.infer_shape = [](ShapeContext& ctx) { InferShape(ctx, kTensors); };
  op.flops = [](const OpContext& ctx) {
    return kFlops * (kAtRest == AtRest::kStays ? GradientElements(ctx) : ctx.InputShape(kParam).numel());
  };
  if (kAtRest == AtRest::kStays) op.touched = TouchesGradientRows;
  return Define(std::move(op), state, [](const KernelContext& ctx) {
    Rule rule = ctx.params<Rule>();
    rule.rate = Scalar(ctx, kLearningRate).Read();
    if constexpr (std::is_same_v<Rule, MomentumRule>) {
      if (!HasSparseGradient(ctx)) rule.gradient_scale = 1;  // Paddle's dense CPU kernel ignores it.
    }
    Update(ctx, kTensors, rule, kAtRest == AtRest::kStays ? std::nullopt : std::optional<UpdateRule>(rule));
  });
}

}  // namespace
}  // namespace optimizer

void AddDescentOps(OpRegistry& registry) {
  using namespace optimizer;
  registry.Add(Descent<SgdRule, 0, AtRest::kStays, 2>(
      {.type = "sgd", .doc = "Param - LearningRate * Grad.", .parse = ParseSgd}, {}));
  registry.Add(Descent<MomentumRule, 1, AtRest::kMoves, 4>(
      {.type = "momentum", .doc = "One step with momentum, plain or Nesterov's.", .parse = ParseMomentum},
      {"Velocity"}));
  registry.Add(Descent<AdagradRule, 1, AtRest::kStays, 7>(
      {.type = "adagrad", .doc = "One step of Adagrad.", .parse = ParseAdagrad}, {"Moment"}));
  registry.Add(Descent<RmspropRule, 3, AtRest::kMoves, 11>({.type = "rmsprop",
                                                            .doc = "One step of RMSProp, plain or centred.",
                                                            .resolve = ResolveRmsprop,
                                                            .parse = ParseRmsprop},
                                                           {"Moment", "MeanSquare", {"MeanGrad", kOptional}}));
}

}  // namespace scull::core
