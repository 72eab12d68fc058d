// Element-wise ops as data, so that one kernel runs several of them with the values between in registers.
#pragma once

#include <numbers>

#include "operators/cpu/unary.h"
#include "operators/cuda/engines.h"

namespace scull::core {

inline constexpr float kNormalPeak = std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>;
inline constexpr float kHalfRootOfTwo = std::numbers::sqrt2_v<float> / 2;
inline constexpr float kGeluCubic = 0.044715F;

SCULL_HOST_DEVICE inline float NormalBelow(float x, bool approximate) {
  return approximate ? Sigmoid(4 * kNormalPeak * x * (1 + kGeluCubic * x * x)) : erfcf(-x * kHalfRootOfTwo) / 2;
}

enum class Operation { kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum, kPrelu };

struct ElementOp {
  enum Kind { kRamp, kFunction, kBinary };

  Kind kind = kRamp;
  Ramp ramp;
  VectorFunction function = VectorFunction::kAbs;
  float constant = 0;
  Operation operation = Operation::kAdd;
  const float* x = nullptr;  // Either is null for the result so far.
  const float* y = nullptr;
  BroadcastIndex loop;  // Of a binary op.
};

// As a JoinFunction. It sets the op's `x`.
void JoinElementOp(const KernelContext& ctx, ElementOp op, unsigned chained, bool is_last, std::any& chain);
void RunElementOp(const KernelContext& ctx, ElementOp op);

template <ElementOp (*Describe)(const KernelContext&)>
Kernel ElementKernel(bool (*accepts)(const OpContext&) = nullptr) {
  return {.run = [](const KernelContext& ctx) { RunElementOp(ctx, Describe(ctx)); },
          .accepts = accepts,
          .join = [](const KernelContext& ctx, unsigned chained, bool is_last,
                     std::any& chain) { JoinElementOp(ctx, Describe(ctx), chained, is_last, chain); }};
}

}  // namespace scull::core
