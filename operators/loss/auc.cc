// The area under the ROC curve, from histograms of the positive and the negative samples' scores. Over a sliding window
// a histogram's state is one for each step, then their sum, and then the count of steps.
#include <cmath>

#include "framework/op/op_registry.h"
#include "operators/cpu/parallel.h"
#include "operators/rows.h"
#include "operators/scalar_rank.h"

namespace scull::core {
namespace auc {
namespace {

enum { kPredictions, kPositives, kNegatives, kLabel, kTagWeights };  // The histograms are outputs in the same places.
enum { kArea };

struct Params {
  int64_t bins() const { return thresholds + 1; }

  int64_t thresholds;
  int64_t window;  // 0 for all steps.
  Shape scalar;
};

// Paddle ignores `curve`.
std::any Parse(const Attributes& attrs) {
  const Params params{attrs.Int("num_thresholds", 8191), attrs.Int("slide_steps", 1), ScalarShape(attrs)};
  Require(params.thresholds >= 0 && params.thresholds <= INT32_MAX && params.window >= 0 && params.window <= INT32_MAX,
          "num_thresholds is {} and slide_steps is {}; each must be from 0 to {}", params.thresholds, params.window,
          INT32_MAX);
  return params;
}

void InferShape(ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& predictions = ctx.InputOfRank(kPredictions, 2);
  Require(predictions[1] > 0, "Predict has no columns; its last must be the chance of a positive");
  IntegerInput::Check(ctx, kLabel, "Label");
  ctx.RequireElements(kLabel, predictions[0]);
  for (const int slot : {kPositives, kNegatives}) {
    Require(ctx.InputType(slot).dtype == DataType::kInt64, "StatPos and StatNeg must be int64");
    ctx.RequireElements(slot, (params.window + 1) * params.bins() + (params.window > 0 ? 1 : 0));
    SetOutputLike(ctx, slot, slot);
  }
  ctx.SetOutputType(kArea, {DataType::kFloat64, params.scalar});
}

// Of a window's histograms, only this step's and the sum.
int64_t Touched(const OpContext& ctx, int slot) {
  return slot == kPositives || slot == kNegatives ? 2 * ctx.params<Params>().bins() : ctx.InputShape(kLabel).numel();
}

// Adds this step's samples to one histogram, and returns its sum over the window.
const int64_t* Record(const KernelContext& ctx, int slot) {
  const auto& params = ctx.params<Params>();
  auto* state = ctx.Output<int64_t>(slot);
  ParallelCopy(ctx.team(), state, ctx.Input<void>(slot), ctx.InputType(slot).bytes());
  int64_t* sum = state + params.window * params.bins();
  int64_t* step = nullptr;
  if (params.window > 0) {
    int64_t& steps = sum[params.bins()];
    Require(steps >= 0, "the histogram has counted {} steps; it must start as zeros", steps);
    step = state + steps % params.window * params.bins();
    steps = Plus<int64_t>(steps, 1);
    for (int64_t bin = 0; bin < params.bins(); ++bin) sum[bin] = Minus(sum[bin], std::exchange(step[bin], 0));
  }
  // Such a batch stays out of the sum, though Paddle still counts it in its step.
  const bool is_filler =
      ctx.HasInput(kTagWeights) && ctx.InputShape(kTagWeights).numel() > 0 && *ctx.Input(kTagWeights) == 0;
  const Shape& shape = ctx.InputShape(kPredictions);
  const IntegerInput labels(ctx, kLabel);
  for (int64_t i = 0; i < shape[0]; ++i) {
    const float chance = ctx.Input(kPredictions)[(i + 1) * shape[1] - 1];
    Require(chance >= 0 && chance <= 1, "prediction {} is {}; it must be from 0 to 1", i, chance);
    if (slot == kPositives ? labels[i] <= 0 : labels[i] != 0) continue;
    const int64_t bin =
        std::min(static_cast<int64_t>(chance * static_cast<float>(params.thresholds)), params.thresholds);
    if (!is_filler) sum[bin] = Plus<int64_t>(sum[bin], 1);
    if (step != nullptr) ++step[bin];
  }
  return sum;
}

void AucCpu(const KernelContext& ctx) {
  const int64_t* positives = Record(ctx, kPositives);
  const int64_t* negatives = Record(ctx, kNegatives);
  double area = 0;
  double positives_above = 0;
  double negatives_above = 0;
  for (int64_t bin = ctx.params<Params>().thresholds; bin >= 0; --bin) {
    area += std::abs(static_cast<double>(negatives[bin])) * (positives_above + static_cast<double>(positives[bin]) / 2);
    positives_above += static_cast<double>(positives[bin]);
    negatives_above += static_cast<double>(negatives[bin]);
  }
  *ctx.Output<double>(kArea) =
      positives_above > 0 && negatives_above > 0 ? area / positives_above / negatives_above : area;
}

}  // namespace
}  // namespace auc

void AddAucOp(OpRegistry& registry) {
  using namespace auc;
  registry.Add(
      {.type = "auc",
       .doc = "The area under the ROC curve, over all steps or the last few.",
       .inputs =
           {"Predict", {"StatPos", kAnyType}, {"StatNeg", kAnyType}, {"Label", kAnyType}, {"InsTagWeight", kOptional}},
       .outputs = {"AUC", "StatPosOut", "StatNegOut"},
       .resolve = ResolveScalarRank,
       .parse = Parse,
       .infer_shape = InferShape,
       .flops = [](const OpContext& ctx) { return 4 * (ctx.params<Params>().bins() + ctx.InputShape(kLabel).numel()); },
       .touched = Touched,
       .in_place = {{kPositives, kPositives}, {kNegatives, kNegatives}},
       .kernels = {{.run = AucCpu}}});
}

}  // namespace scull::core
