// Binary cross-entropies, with a label for each element. Each is a class with a Loss and its Slope.
#include <cmath>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/cpu/parallel.h"
#include "operators/logistic.h"
#include "operators/loss/pointwise.h"
#include "operators/scalar_math.h"

namespace scull::core {
namespace pointwise {
namespace {

template <typename T>
class LogLoss {
 public:
  explicit LogLoss(const KernelContext& ctx) : epsilon_(static_cast<T>(ctx.params<double>())) {}

  T Loss(T p, T label, int64_t /*index*/) const {
    return -label * std::log(p + epsilon_) - (1 - label) * std::log(1 - p + epsilon_);
  }
  T Slope(T p, T label, int64_t /*index*/) const { return (1 - label) / (1 - p + epsilon_) - label / (p + epsilon_); }

 private:
  T epsilon_;
};

template <typename T>
class BceLoss {
 public:
  explicit BceLoss(const KernelContext& /*ctx*/) {}

  T Loss(T p, T label, int64_t index) const {
    Require(p >= 0 && p <= 1, "element {} of X is {}; it must be a probability, from 0 to 1", index, p);
    constexpr T kLowestLog = -100;
    return (label - 1) * std::max(std::log(1 - p), kLowestLog) - label * std::max(std::log(p), kLowestLog);
  }
  T Slope(T p, T label, int64_t /*index*/) const { return (p - label) / std::max((1 - p) * p, static_cast<T>(1e-12)); }
};

struct LogitParams {
  int64_t ignore_index;
  bool normalize;
  bool weighs_whole_log;
};

// The loss is (1 - label) * x - log(sigmoid(x)). Paddle 3 scales that logarithm by pos_weight, and Paddle 2 a part of
// it.
template <typename T>
class LogitLoss {
 public:
  explicit LogitLoss(const KernelContext& ctx)
      : params_(ctx.params<LogitParams>()), weights_(ctx.Input<T>(kPositiveWeight)) {
    if (!params_.normalize) return;
    const T* labels = ctx.Input<T>(kLabel);
    const auto counted = std::count_if(labels, labels + ctx.InputShape(kLabel).numel(), [&](T label) {
      return std::abs(label - static_cast<T>(params_.ignore_index)) > static_cast<T>(1e-6);
    });
    divisor_ = std::max(static_cast<T>(counted), static_cast<T>(1e-5));
  }

  T Loss(T x, T label, int64_t index) const {
    if (Convert<int64_t>(label) == params_.ignore_index) return 0;
    const T tail = std::log1p(std::exp(-std::abs(x)));
    const T excess = params_.weighs_whole_log ? (Weight(index) - 1) * std::max(-x, T{0}) : 0;
    return (std::max(x, T{0}) - x * label + Weight(index) * tail + excess) / divisor_;
  }
  T Slope(T x, T label, int64_t index) const {
    if (Convert<int64_t>(label) == params_.ignore_index) return 0;
    const T excess = params_.weighs_whole_log ? 1 - Weight(index) : 0;
    return (Sigmoid(x) * Weight(index) - label + excess) / divisor_;
  }

 private:
  T Weight(int64_t index) const { return weights_ != nullptr ? weights_[index] : 1; }

  LogitParams params_;
  const T* weights_;
  T divisor_ = 1;
};

void ResolveLogitLoss(OpDesc& op, Release release) {
  op.attrs.Set("scull.weighs_whole_log", int64_t{release == Release::k3_3 ? 1 : 0});
}

std::any ParseLogitLoss(const Attributes& attrs) {
  return LogitParams{attrs.Int("ignore_index", -100), attrs.Bool("normalize", false),
                     attrs.Bool("scull.weighs_whole_log", false)};
}

void RefuseWeights(OpDesc& op, Release /*release*/) {
  Require(!op.inputs.contains("pos_weight"), "its input pos_weight is not supported");
}

void InferShape(ShapeContext& ctx) {
  for (const int slot : {kLabel, kPositiveWeight}) ctx.RequireElements(slot, ctx.InputShape(kX).numel());
  InferSameShape(ctx);
}

void InferGradShape(ShapeContext& ctx) {
  InferShape(ctx);
  ctx.RequireElements(kLossGrad, ctx.InputShape(kX).numel());
}

template <template <typename> class Function, bool kBackward, typename T>
void RunCpu(const KernelContext& ctx) {
  const Function<T> function(ctx);
  const T* x = ctx.Input<T>(kX);
  const T* labels = ctx.Input<T>(kLabel);
  const T* gradient = kBackward ? ctx.Input<T>(kLossGrad) : nullptr;
  T* out = ctx.Output<T>(0);
  ParallelForElements(ctx.team(), ctx.InputShape(kX).numel(), 10, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      out[i] = kBackward ? gradient[i] * function.Slope(x[i], labels[i], i) : function.Loss(x[i], labels[i], i);
    }
  });
}

template <template <typename> class Function, bool kBackward>
std::vector<Kernel> Kernels() {
  return {{.dtype = DataType::kFloat32, .run = RunCpu<Function, kBackward, float>},
          {.dtype = DataType::kFloat64, .run = RunCpu<Function, kBackward, double>}};
}

template <template <typename> class Function>
void AddWithGradient(OpRegistry& registry, OpDef op) {
  op.inputs.emplace_back("pos_weight", kOptional);
  op.flops = [](const OpContext& ctx) { return 8 * ctx.InputShape(kX).numel(); };
  OpDef gradient = op;
  op.gradient = gradient.type = op.type + "_grad";
  op.infer_shape = InferShape;
  op.kernels = Kernels<Function, false>();
  gradient.doc = "The gradient of " + op.type + ".";
  gradient.inputs.emplace_back((op.outputs[0].name + "@GRAD").c_str());
  gradient.outputs = {(op.inputs[kX].name + "@GRAD").c_str()};
  gradient.infer_shape = InferGradShape;
  gradient.kernels = Kernels<Function, true>();
  registry.Add(std::move(op));
  registry.Add(std::move(gradient));
}

}  // namespace
}  // namespace pointwise

void AddPointwiseLossOps(OpRegistry& registry) {
  using namespace pointwise;
  AddWithGradient<LogLoss>(registry,
                           {.type = "log_loss",
                            .doc = "The binary cross-entropy of probabilities, with epsilon inside each logarithm.",
                            .inputs = {"Predicted", "Labels"},
                            .outputs = {"Loss"},
                            .resolve = RefuseWeights,
                            .parse = [](const Attributes& attrs) { return std::any(attrs.Double("epsilon", 1e-4)); }});
  AddWithGradient<BceLoss>(registry,
                           {.type = "bce_loss",
                            .doc = "The binary cross-entropy of probabilities, with logarithms that stop at -100.",
                            .inputs = {"X", "Label"},
                            .outputs = {"Out"},
                            .resolve = RefuseWeights});
  AddWithGradient<LogitLoss>(registry, {.type = "sigmoid_cross_entropy_with_logits",
                                        .doc = "The binary cross-entropy of the sigmoid of X.",
                                        .inputs = {"X", "Label"},
                                        .outputs = {"Out"},
                                        .resolve = ResolveLogitLoss,
                                        .parse = ParseLogitLoss});
}

}  // namespace scull::core
