// Element-wise ops as data, so that one kernel runs several of them with the values between in registers.
#pragma once

#include "operators/cpu/unary.h"
#include "operators/cuda/activations.h"
#include "operators/cuda/broadcast_index.h"

namespace scull::core {

enum class Operation { kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum, kPrelu, kPower };

struct ElementOp {
  enum Kind { kClamp, kFunction, kPower, kBinary };

  Kind kind = kClamp;
  Activation activation;
  VectorFunction function = VectorFunction::kAbs;
  float constant = 0;
  Operation operation = Operation::kPower;  // An op of kind kPower raises X to the constant.
  const float* x = nullptr;                 // Either is null for the result so far.
  const float* y = nullptr;
  BroadcastIndex loop;  // Of a binary op.
};

// As a JoinFunction. It sets the op's `x`.
void JoinElementOp(const KernelContext& ctx, const ElementOp& op, unsigned chained, bool is_last, std::any& chain);
void RunElementOp(const KernelContext& ctx, const ElementOp& op);

template <ElementOp (*Describe)(const KernelContext&)>
Kernel ElementKernel(bool (*accepts)(const OpContext&) = nullptr) {
  return {.run = [](const KernelContext& ctx) { RunElementOp(ctx, Describe(ctx)); },
          .accepts = accepts,
          .join = [](const KernelContext& ctx, unsigned chained, bool is_last,
                     std::any& chain) { JoinElementOp(ctx, Describe(ctx), chained, is_last, chain); }};
}

}  // namespace scull::core
