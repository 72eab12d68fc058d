#include "operators/optimizer/adam.h"

#include "framework/op/op_registry.h"

namespace scull::core {
namespace adam {
namespace {

constexpr int kMoments = 3;

void Resolve(OpDesc& op, Release release) {
  op.attrs.Set("scull.corrects_epsilon", int64_t{release == Release::k1_8 ? 0 : 1});
  if (op.attrs.Bool("amsgrad", false)) {
    Require(op.inputs.contains("Moment2Max"), "amsgrad is set, but its input Moment2Max is missing");
  } else {
    op.inputs.erase("Moment2Max");
    op.outputs.erase("Moment2MaxOut");
  }
  if (op.attrs.Bool("use_global_beta_pow", false)) {
    op.outputs.erase("Beta1PowOut");
    op.outputs.erase("Beta2PowOut");
  }
}

Params ParseWithDecay(const Attributes& attrs, double weight_decay) {
  return {.beta1 = attrs.Double("beta1", 0.9F),
          .beta2 = attrs.Double("beta2", 0.999F),
          .epsilon = attrs.Double("epsilon", 1e-8F),
          .weight_decay = weight_decay,
          .corrects_epsilon = attrs.Bool("scull.corrects_epsilon", true),
          .lazy = attrs.Bool("lazy_mode", false),
          .owns_powers = !attrs.Bool("use_global_beta_pow", false)};
}

std::any ParseAdam(const Attributes& attrs) { return ParseWithDecay(attrs, 0); }

// On Paddle's CPU lr_ratio scales the decay alone.
std::any ParseAdamW(const Attributes& attrs) {
  const double decay = attrs.Double("coeff", 0.01F) * attrs.Double("lr_ratio", 1);
  return ParseWithDecay(attrs, attrs.Bool("with_decay", false) ? decay : 0);
}

void InferAdamShape(ShapeContext& ctx) {
  InferShape(ctx, kMoments);
  RequireScalar(ctx, kBeta1Pow, "Beta1Pow");
  RequireScalar(ctx, kBeta2Pow, "Beta2Pow");
  RequireScalar(ctx, kBeta1, "Beta1Tensor");
  RequireScalar(ctx, kBeta2, "Beta2Tensor");
  RequireScalar(ctx, kEpsilon, "EpsilonTensor");
  const DataType powers = ctx.InputType(kBeta1Pow).dtype;
  Require(ctx.InputType(kBeta2Pow).dtype == powers, "Beta1Pow and Beta2Pow differ in type; they must be the same");
  for (const int slot : {kBeta1Pow, kBeta2Pow}) ctx.SetOutput(OutputFor(slot), ctx.InputShape(slot), powers);
  ctx.RequireElements(kSkipUpdate, 1);
  Require(!ctx.HasInput(kSkipUpdate) || ctx.InputType(kSkipUpdate).dtype == DataType::kBool, "SkipUpdate must be bool");
}

int64_t Flops(const OpContext& ctx) {
  const auto& params = ctx.params<Params>();
  const int64_t elements = ctx.InputShape(kParam).numel();
  return 12 * (params.lazy ? GradientElements(ctx) : elements) + (params.weight_decay != 0 ? elements : 0);
}

int64_t Touched(const OpContext& ctx, int slot) {
  const auto& params = ctx.params<Params>();
  const bool decays = slot == kParam && params.weight_decay != 0;
  return params.lazy && !decays ? TouchesGradientRows(ctx, slot) : kAllElements;
}

void AdamCpu(const KernelContext& ctx) {
  if (ctx.HasInput(kSkipUpdate) && *ctx.Input<uint8_t>(kSkipUpdate) != 0) {
    CarryOver(ctx, kParam, kParam);
    for (int slot = kMoment1; slot <= kBeta2Pow; ++slot) CarryOver(ctx, slot, OutputFor(slot));
    return;
  }
  const Scalars scalars(ctx);
  const Params& params = scalars.params;
  // Paddle's sparse kernel advances the powers before it uses them.
  const auto step = scalars.Read<double>(HasSparseGradient(ctx) && params.owns_powers);
  const AdamRule rule{step.rate, step.beta1, step.beta2, step.epsilon,
                      1 - scalars.learning_rate.Read() * params.weight_decay};
  std::optional<UpdateRule> other_rows;
  if (!params.lazy) {
    // Nor does it correct epsilon for these.
    other_rows = AdamRule{rule.rate, rule.beta1, rule.beta2, scalars.epsilon.Read(), rule.kept};
  } else if (params.weight_decay != 0) {
    other_rows = DecayRule{rule.kept};
  }
  Update(ctx, kMoments, rule, other_rows);
  scalars.AdvancePowers();
}

OpDef Adam(const char* type, const char* doc, std::any (*parse)(const Attributes&)) {
  constexpr unsigned kOverride = kOptional | kAnyType;
  return Define({.type = type,
                 .doc = doc,
                 .inputs = {{"Beta1Tensor", kOverride},
                            {"Beta2Tensor", kOverride},
                            {"EpsilonTensor", kOverride},
                            {"SkipUpdate", kOverride}},
                 .resolve = Resolve,
                 .parse = parse,
                 .infer_shape = InferAdamShape,
                 .flops = Flops,
                 .touched = Touched},
                {"Moment1", "Moment2", {"Moment2Max", kOptional}, {"Beta1Pow", kAnyType}, {"Beta2Pow", kAnyType}},
                AdamCpu);
}

}  // namespace
}  // namespace adam

void AddAdamOps(OpRegistry& registry) {
  using namespace adam;
  registry.Add(Adam("adam", "One step of Adam or AMSGrad.", ParseAdam));
  registry.Add(Adam("adamw", "adam, after the parameter has decayed.", ParseAdamW));
}

}  // namespace scull::core
