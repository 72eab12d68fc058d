// The kernels of ops that broadcast two operands, made from a function object, Op. It may also have:
//   Params params          which is filled in;
//   kVector                the BinaryOp that does the same for float32;
//   Slope(operand, x, y)   its derivative by kX or kY.
#pragma once

#include "operators/cpu/broadcast_loop.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/reduce.h"
#include "operators/math/elementwise.h"
#include "operators/stored_elements.h"

namespace scull::core::elementwise {

struct Add {
  static constexpr BinaryOp kVector = BinaryOp::kAdd;

  template <typename T>
  T operator()(T x, T y) const {
    return Plus(x, y);
  }
};

struct Multiply {
  static constexpr BinaryOp kVector = BinaryOp::kMultiply;

  template <typename T>
  T operator()(T x, T y) const {
    return Times(x, y);
  }
};

template <typename Op, typename T, typename Result>
void Combine(Team& team, Op op, const Broadcast& loop, const T* x, const T* y, Result* out) {
  if constexpr (std::is_same_v<T, float> && requires { Op::kVector; }) {
    ApplyBinary(team, Op::kVector, loop, x, y, out);
  } else {
    ForEachPoint(team, loop, [=](int64_t at, int64_t x_at, int64_t y_at) { out[at] = op(x[x_at], y[y_at]); });
  }
}

template <typename Op>
Op MakeOp(const KernelContext& ctx) {
  if constexpr (requires { &Op::params; }) return {ctx.params<Params>()};
  return {};
}

template <typename Op, typename T>
void BinaryCpu(const KernelContext& ctx) {
  using Result = std::invoke_result_t<Op, T, T>;
  const auto& loop = ctx.plan<Broadcast>();
  if constexpr (std::is_same_v<Result, T>) {
    const StoredElements<T> stored = PrepareStored<T>(ctx);
    Combine(ctx.team(), MakeOp<Op>(ctx), loop, stored.in, ctx.Input<T>(kY), stored.out);
  } else {
    Combine(ctx.team(), MakeOp<Op>(ctx), loop, ctx.Input<T>(kX), ctx.Input<T>(kY), ctx.Output<Result>(0));
  }
}

template <typename Op, typename... Types>
std::vector<Kernel> BinaryKernels() {
  return {{.dtype = DataTypeOf<Types>(), .run = BinaryCpu<Op, Types>}...};
}

template <BinaryOp Op>
inline constexpr TileRule kBinaryTiles = ElementwiseTiles(
    [](const KernelContext& ctx, Tile tile) {
      ApplyBinary(Op, ctx.plan<Broadcast>(), tile.begin, tile.end, ctx.Input(kX), ctx.Input(kY), ctx.Output(0));
    },
    OperandOf);

template <typename Op, typename T>
void GradientsCpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<GradientPlan>();
  const T* x = ctx.Input<T>(kX);
  const T* y = ctx.Input<T>(kY);
  const T* gradient = ctx.Input<T>(kOutGrad);
  const int64_t count = ctx.InputShape(kOutGrad).numel();
  for (const int operand : {kX, kY}) {
    if (!ctx.HasOutput(operand)) continue;
    const bool is_repeated = ctx.OutputShape(operand).numel() != count;
    const Scratch<T> unsummed(is_repeated ? count : 0);
    T* out = is_repeated ? unsummed.data() : ctx.Output<T>(operand);
    if constexpr (std::is_same_v<Op, Multiply>) {
      Combine(ctx.team(), Op(), plan.with_other[operand], gradient, operand == kX ? y : x, out);
    } else {
      ForEachPoint(ctx.team(), plan.loop, [=, op = MakeOp<Op>(ctx)](int64_t at, int64_t x_at, int64_t y_at) {
        out[at] = gradient[at] * op.Slope(operand, x[x_at], y[y_at]);
      });
    }
    if (is_repeated) ReduceSum(ctx.team(), plan.sums[operand], 1, out, ctx.Output<T>(operand));
  }
}

template <typename Op>
std::vector<Kernel> GradientKernels() {
  return {{.run = GradientsCpu<Op, float>}, {.dtype = DataType::kFloat64, .run = GradientsCpu<Op, double>}};
}

}  // namespace scull::core::elementwise
