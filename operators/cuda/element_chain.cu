#include "operators/cuda/element_chain.h"

namespace scull::core {
namespace {

SCULL_HOST_DEVICE float FunctionAt(VectorFunction function, float constant, float x) {
  switch (function) {
    case VectorFunction::kAbs:
      return fabsf(x);
    case VectorFunction::kCube:
      return x * x * x;
    case VectorFunction::kElu:
      return x < 0 ? constant * expm1f(x) : x;
    case VectorFunction::kExp:
      return expf(x);
    case VectorFunction::kFloor:
      return floorf(x);
    case VectorFunction::kGelu:
      return x * NormalBelow(x, constant != 0);
    case VectorFunction::kLeakyRelu:
      return x < 0 ? constant * x : x;
    case VectorFunction::kLog:
      return logf(x);
    case VectorFunction::kMish:
      return x * tanhf(x > constant ? x : fmaxf(x, 0) + log1pf(expf(-fabsf(x))));
    case VectorFunction::kReciprocal:
      return 1 / x;
    case VectorFunction::kRsqrt:
      return 1 / sqrtf(x);
    case VectorFunction::kSigmoid:
      return Sigmoid(x);
    case VectorFunction::kSqrt:
      return sqrtf(x);
    case VectorFunction::kSquare:
      return x * x;
    case VectorFunction::kSwish:
      return x * Sigmoid(constant * x);
    case VectorFunction::kTanh:
      return tanhf(x);
  }
  return x;
}

SCULL_HOST_DEVICE float Combine(Operation operation, float a, float b) {
  switch (operation) {
    case Operation::kAdd:
      return a + b;
    case Operation::kSubtract:
      return a - b;
    case Operation::kMultiply:
      return a * b;
    case Operation::kDivide:
      return a / b;
    case Operation::kMaximum:
      return a > b || std::isnan(a) ? a : b;
    case Operation::kMinimum:
      return a < b || std::isnan(a) ? a : b;
    case Operation::kPrelu:
      return a > 0 ? a : a * b;
  }
  return a;
}

SCULL_HOST_DEVICE float Apply(const ElementOp& op, int64_t index, float so_far) {
  if (op.kind == ElementOp::kBinary) {
    const BroadcastIndex::Offsets at = op.loop.At(index);
    return Combine(op.operation, op.x != nullptr ? op.x[at.x] : so_far, op.y != nullptr ? op.y[at.y] : so_far);
  }
  const float x = op.x != nullptr ? op.x[index] : so_far;
  return op.kind == ElementOp::kRamp ? RampAt(op.ramp, x) : FunctionAt(op.function, op.constant, x);
}

struct Elementwise {
  ElementOp op;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const { out[index] = Apply(op, index, 0); }
};

struct ElementChain {
  int count = 0;
  ElementOp ops[kMostJoined];
  float* out = nullptr;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    float value = 0;
    for (int i = 0; i < count; ++i) value = Apply(ops[i], index, value);
    out[index] = value;
  }
};

}  // namespace

void RunElementOp(const KernelContext& ctx, ElementOp op) {
  op.x = ctx.Input(0);
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(), Elementwise{op, ctx.Output(0)});
}

void JoinElementOp(const KernelContext& ctx, ElementOp op, unsigned chained, bool is_last, std::any& chain) {
  auto& body = chain.has_value() ? std::any_cast<ElementChain&>(chain) : chain.emplace<ElementChain>();
  op.x = (chained & 1U) != 0 ? nullptr : ctx.Input(0);
  if ((chained & 2U) != 0) op.y = nullptr;
  body.ops[body.count++] = op;
  if (!is_last) return;
  body.out = ctx.Output(0);
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(), body);
}

}  // namespace scull::core
