// The parts of adam that the CPU and the GPU share.
#pragma once

#include <cmath>

#include "operators/optimizer/optimizer.h"

namespace scull::core::adam {

using namespace optimizer;

enum { kMoment1 = kFirstState, kMoment2, kMoment2Max, kBeta1Pow, kBeta2Pow, kBeta1, kBeta2, kEpsilon, kSkipUpdate };

struct Params {
  double beta1;
  double beta2;
  double epsilon;
  double weight_decay;    // For each unit of the learning rate.
  bool corrects_epsilon;  // Paddle 1.8 does not.
  bool lazy;
  bool owns_powers;  // Or else other ops advance them.
};

// One step is param -= rate * moment1 / (sqrt(moment2) + epsilon), after the moments have moved.
template <typename T>
struct Coefficients {
  T beta1;
  T beta2;
  T epsilon;
  T rate;
};

// The op's one-element inputs.
struct Scalars {
  Scalars() = default;
  explicit Scalars(const KernelContext& ctx)
      : params(ctx.params<Params>()),
        beta1(ctx, kBeta1, params.beta1),
        beta2(ctx, kBeta2, params.beta2),
        epsilon(ctx, kEpsilon, params.epsilon),
        learning_rate(ctx, kLearningRate),
        beta1_pow(ctx, kBeta1Pow),
        beta2_pow(ctx, kBeta2Pow),
        beta1_pow_out(ctx.Output<void>(OutputFor(kBeta1Pow))),
        beta2_pow_out(ctx.Output<void>(OutputFor(kBeta2Pow))),
        powers_are_double(ctx.InputType(kBeta1Pow).dtype == DataType::kFloat64) {}

  // If `ahead`, by the powers of the next step.
  template <typename T>
  SCULL_HOST_DEVICE Coefficients<T> Read(bool ahead = false) const {
    const T correction = std::sqrt(1 - beta2_pow.Read<T>() * (ahead ? beta2.Read<T>() : 1));
    return {beta1.Read<T>(), beta2.Read<T>(), epsilon.Read<T>() * (params.corrects_epsilon ? correction : 1),
            learning_rate.Read<T>() * correction / (1 - beta1_pow.Read<T>() * (ahead ? beta1.Read<T>() : 1))};
  }

  // Call once the step is done.
  SCULL_HOST_DEVICE void AdvancePowers() const {
    WritePower(beta1_pow.Read() * beta1.Read(), beta1_pow_out);
    WritePower(beta2_pow.Read() * beta2.Read(), beta2_pow_out);
  }

  SCULL_HOST_DEVICE void WritePower(double power, void* out) const {
    if (out == nullptr) return;
    if (powers_are_double) {
      *static_cast<double*>(out) = power;
    } else {
      *static_cast<float*>(out) = static_cast<float>(power);
    }
  }

  Params params;
  Scalar beta1;
  Scalar beta2;
  Scalar epsilon;
  Scalar learning_rate;
  Scalar beta1_pow;
  Scalar beta2_pow;
  void* beta1_pow_out;
  void* beta2_pow_out;
  bool powers_are_double;
};

}  // namespace scull::core::adam
