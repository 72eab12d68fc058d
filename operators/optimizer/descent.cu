#include <cmath>

#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/updates.h"

namespace scull::core {
namespace optimizer {
namespace {

SCULL_HOST_DEVICE float AsFloat(double value) { return static_cast<float>(value); }

SCULL_HOST_DEVICE auto StepOf(const SgdRule& /*rule*/, float rate) {
  return [rate](float gradient, UpdatedValues& values, bool /*has_last*/) { values.param -= rate * gradient; };
}

// As Paddle's dense CPU kernel does, this leaves out the gradient's scale.
SCULL_HOST_DEVICE auto StepOf(const MomentumRule& rule, float rate) {
  return [rate, mu = AsFloat(rule.mu), decay = AsFloat(rule.l2_decay), nesterov = rule.nesterov](
             float gradient, UpdatedValues& values, bool /*has_last*/) {
    if (decay != 0) gradient += decay * values.param;
    const float velocity = values.state[0] = mu * values.state[0] + gradient;
    values.param -= rate * (nesterov ? mu * velocity + gradient : velocity);
  };
}

SCULL_HOST_DEVICE auto StepOf(const AdagradRule& rule, float rate) {
  return [rate, epsilon = AsFloat(rule.epsilon)](float gradient, UpdatedValues& values, bool /*has_last*/) {
    values.state[0] += gradient * gradient;
    values.param -= rate * (gradient / (sqrtf(values.state[0]) + epsilon));
  };
}

SCULL_HOST_DEVICE auto StepOf(const RmspropRule& rule, float rate) {
  return [rate, decay = AsFloat(rule.decay), fresh = AsFloat(1 - rule.decay), momentum = AsFloat(rule.momentum),
          epsilon = AsFloat(rule.epsilon)](float gradient, UpdatedValues& values, bool is_centred) {
    auto& [step, square, mean] = values.state;
    square = decay * square + fresh * (gradient * gradient);
    mean = is_centred ? decay * mean + fresh * gradient : 0;
    step = momentum * step + rate * gradient / sqrtf(square - mean * mean + epsilon);
    values.param -= step;
  };
}

template <typename Rule, int kStateTensors>
struct Descent {
  static constexpr int kTensors = kStateTensors;

  Rule rule;
  Scalar rate;

  Descent() = default;
  explicit Descent(const KernelContext& ctx) : rule(ctx.params<Rule>()), rate(ctx, kLearningRate) {}

  SCULL_HOST_DEVICE auto Read() const { return StepOf(rule, rate.Read<float>()); }
};

}  // namespace
}  // namespace optimizer

void AddDescentKernels(OpRegistry& registry) {
  using namespace optimizer;
  AddGpuKernel(registry, {"sgd"}, MergedUpdates<Descent<SgdRule, 0>>::AsKernel());
  AddGpuKernel(registry, {"momentum"}, MergedUpdates<Descent<MomentumRule, 1>>::AsKernel());
  AddGpuKernel(registry, {"adagrad"}, MergedUpdates<Descent<AdagradRule, 1>>::AsKernel());
  AddGpuKernel(registry, {"rmsprop"}, MergedUpdates<Descent<RmspropRule, 3>>::AsKernel());
}

}  // namespace scull::core
