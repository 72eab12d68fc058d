// The parts of adam that the CPU and the GPU share.
#pragma once

#include <cmath>

#include "framework/op_context.h"
#include "platform/host_device.h"

namespace scull::core::adam {

// The first five are also the outputs.
enum { kParam, kMoment1, kMoment2, kBeta1Pow, kBeta2Pow, kGrad, kLearningRate, kBeta1, kBeta2, kEpsilon };

struct Params {
  float beta1;
  float beta2;
  float epsilon;
  bool corrects_epsilon;  // Paddle 1.8 does not.
};

// One step is param -= rate * moment1 / (sqrt(moment2) + epsilon), after the moments have moved.
struct Coefficients {
  float beta1;
  float beta2;
  float epsilon;
  float rate;
};

// The op's one-element inputs, which are read on the device that holds them.
struct Scalars {
  explicit Scalars(const KernelContext& ctx)
      : params(ctx.params<Params>()),
        beta1(ctx.Input(kBeta1)),
        beta2(ctx.Input(kBeta2)),
        epsilon(ctx.Input(kEpsilon)),
        learning_rate(ctx.Input(kLearningRate)),
        beta1_pow(ctx.Input(kBeta1Pow)),
        beta2_pow(ctx.Input(kBeta2Pow)),
        beta1_pow_out(ctx.Output(kBeta1Pow)),
        beta2_pow_out(ctx.Output(kBeta2Pow)) {}

  SCULL_HOST_DEVICE Coefficients Read() const {
    const float correction = sqrtf(1 - *beta2_pow);
    return {beta1 != nullptr ? *beta1 : params.beta1, beta2 != nullptr ? *beta2 : params.beta2,
            (epsilon != nullptr ? *epsilon : params.epsilon) * (params.corrects_epsilon ? correction : 1),
            *learning_rate * correction / (1 - *beta1_pow)};
  }

  // Call once the step is done.
  SCULL_HOST_DEVICE void AdvancePowers() const {
    const Coefficients step = Read();
    if (beta1_pow_out != nullptr) *beta1_pow_out = *beta1_pow * step.beta1;
    if (beta2_pow_out != nullptr) *beta2_pow_out = *beta2_pow * step.beta2;
  }

  Params params;
  const float* beta1;
  const float* beta2;
  const float* epsilon;
  const float* learning_rate;
  const float* beta1_pow;
  const float* beta2_pow;
  float* beta1_pow_out;
  float* beta2_pow_out;
};

}  // namespace scull::core::adam
