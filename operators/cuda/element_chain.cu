#include "operators/cuda/element_chain.h"

#include "operators/scalar_math.h"

namespace scull::core {
namespace {

template <int N>
SCULL_HOST_DEVICE Pack<N> FunctionAt(VectorFunction function, float constant, Pack<N> in) {
  const auto map = [&](auto at) { return Pack<N>::Of([&](int lane) { return at(in[lane]); }); };
  switch (function) {
    case VectorFunction::kAbs:
      return map([](float x) { return fabsf(x); });
    case VectorFunction::kCube:
      return map([](float x) { return x * x * x; });
    case VectorFunction::kElu:
      return map([=](float x) { return x < 0 ? constant * expm1f(x) : x; });
    case VectorFunction::kExp:
      return map([](float x) { return expf(x); });
    case VectorFunction::kFloor:
      return map([](float x) { return floorf(x); });
    case VectorFunction::kGelu:
      return map([=](float x) { return x * NormalBelow(x, constant != 0); });
    case VectorFunction::kLeakyRelu:
      return map([=](float x) { return x < 0 ? constant * x : x; });
    case VectorFunction::kLog:
      return map([](float x) { return logf(x); });
    case VectorFunction::kMish:
      return map([=](float x) { return x * tanhf(x > constant ? x : fmaxf(x, 0) + log1pf(expf(-fabsf(x)))); });
    case VectorFunction::kReciprocal:
      return map([](float x) { return 1 / x; });
    case VectorFunction::kRsqrt:
      return map([](float x) { return 1 / sqrtf(x); });
    case VectorFunction::kSigmoid:
      return map([](float x) { return Sigmoid(x); });
    case VectorFunction::kSqrt:
      return map([](float x) { return sqrtf(x); });
    case VectorFunction::kSquare:
      return map([](float x) { return x * x; });
    case VectorFunction::kSwish:
      return map([=](float x) { return x * Sigmoid(constant * x); });
    case VectorFunction::kTanh:
      return map([](float x) { return tanhf(x); });
  }
  return in;
}

template <int N>
SCULL_HOST_DEVICE Pack<N> Combine(Operation operation, Pack<N> x, Pack<N> y) {
  const auto map = [&](auto at) { return Pack<N>::Of([&](int lane) { return at(x[lane], y[lane]); }); };
  switch (operation) {
    case Operation::kAdd:
      return map([](float a, float b) { return a + b; });
    case Operation::kSubtract:
      return map([](float a, float b) { return a - b; });
    case Operation::kMultiply:
      return map([](float a, float b) { return a * b; });
    case Operation::kDivide:
      return map([](float a, float b) { return a / b; });
    case Operation::kMaximum:
      return map([](float a, float b) { return Larger(a, b); });
    case Operation::kMinimum:
      return map([](float a, float b) { return Smaller(a, b); });
    case Operation::kPrelu:
      return map([](float a, float b) { return a > 0 ? a : a * b; });
    case Operation::kPower:
      return map([](float a, float b) { return b == 2 ? a * a : powf(a, b); });
  }
  return x;
}

template <int N>
SCULL_HOST_DEVICE Pack<N> Apply(const ElementOp& op, int64_t index, Pack<N> so_far) {
  Pack<N> x = so_far;
  Pack<N> y = so_far;
  if (op.kind == ElementOp::kBinary) {
    const BroadcastIndex::Offsets at = op.loop.At(index);
    if (op.x != nullptr) x = op.loop.LoadX<N>(op.x, at);
    if (op.y != nullptr) y = op.loop.LoadY<N>(op.y, at);
  } else {
    if (op.x != nullptr) x = Pack<N>::Load(op.x + index);
    if (op.kind == ElementOp::kClamp)
      return Pack<N>::Of([&](int lane) { return ActivationAt(op.activation, x[lane]); });
    if (op.kind == ElementOp::kFunction) return FunctionAt(op.function, op.constant, x);
    y = Pack<N>::Splat(op.constant);
  }
  return Combine(op.operation, x, y);
}

struct ElementChain {
  int count = 0;
  float* out = nullptr;
  ElementOp ops[kMostJoined];

  bool AllowsQuads() const {
    return HoldQuads(out) && std::all_of(ops, ops + count, [](const ElementOp& op) {
             return HoldQuads(op.x, op.y) && (op.kind != ElementOp::kBinary || op.loop.AllowsQuads());
           });
  }
  template <int N>
  SCULL_HOST_DEVICE void At(int64_t index) const {
    Pack<N> value{};
    SCULL_KEEP_LOOP
    for (int i = 0; i < count; ++i) value = Apply(ops[i], index, value);
    value.Store(out + index);
  }
};

void Extend(const KernelContext& ctx, ElementOp op, unsigned chained, bool is_last, ElementChain& chain) {
  op.x = (chained & 1U) != 0 ? nullptr : ctx.Input(0);
  if ((chained & 2U) != 0) op.y = nullptr;
  chain.ops[chain.count++] = op;
  if (!is_last) return;
  chain.out = ctx.Output(0);
  LaunchPacks(GpuOf(ctx), ctx.OutputShape(0).numel(), chain.AllowsQuads(), chain);
}

}  // namespace

void RunElementOp(const KernelContext& ctx, const ElementOp& op) {
  ElementChain chain;
  Extend(ctx, op, 0, /*is_last=*/true, chain);
}

void JoinElementOp(const KernelContext& ctx, const ElementOp& op, unsigned chained, bool is_last, std::any& chain) {
  Extend(ctx, op, chained, is_last,
         chain.has_value() ? std::any_cast<ElementChain&>(chain) : chain.emplace<ElementChain>());
}

}  // namespace scull::core
