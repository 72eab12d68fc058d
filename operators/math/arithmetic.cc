#include <cmath>

#include "framework/op/op_registry.h"
#include "operators/cpu/strided_copy.h"
#include "operators/math/binary_kernels.h"

namespace scull::core {
namespace arithmetic {
namespace {

using namespace elementwise;

struct Subtract {
  static constexpr BinaryOp kVector = BinaryOp::kSubtract;

  template <typename T>
  T operator()(T x, T y) const {
    return Minus(x, y);
  }
};

struct Divide {
  static constexpr BinaryOp kVector = BinaryOp::kDivide;

  template <typename T>
  T operator()(T x, T y) const {
    if constexpr (std::is_integral_v<T>)
      Require(y != 0, "Y holds a 0, by which integers cannot be divided; check the inputs");
    // The lowest integer divided by -1 would trap.
    if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
      if (y == -1) return Minus<T>(0, x);
    }
    return x / y;
  }
  template <typename T>
  T Slope(int operand, T x, T y) const {
    return operand == kX ? 1 / y : -(x / y) / y;
  }
};

// With the sign of x.
template <typename T>
T TruncatedRemainder(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    return Minus(x, Times(Divide()(x, y), y));
  } else {
    return std::fmod(x, y);
  }
}

// Whether a quotient that was rounded towards zero is one above its floor.
template <typename T>
bool RoundedUp(T remainder, T y) {
  return remainder != 0 && (remainder > 0) != (y > 0);
}

struct Modulo {
  Params params;

  template <typename T>
  T operator()(T x, T y) const {
    const T remainder = TruncatedRemainder(x, y);
    const bool truncates = params.truncates && std::is_integral_v<T>;
    return !truncates && RoundedUp(remainder, y) ? remainder + y : remainder;
  }
};

struct FloorDivide {
  Params params;

  template <typename T>
  T operator()(T x, T y) const {
    if (y == 0) return Divide()(x, y);
    const T remainder = TruncatedRemainder(x, y);
    T quotient = Divide()(Minus(x, remainder), y);
    if constexpr (std::is_floating_point_v<T>) quotient = std::round(quotient);
    return !params.truncates && RoundedUp(remainder, y) ? quotient - 1 : quotient;
  }
};

template <BinaryOp Op>
struct Extreme {
  static constexpr BinaryOp kVector = Op;
  Params params;

  template <typename T>
  T operator()(T x, T y) const {
    return Op == BinaryOp::kMaximum ? Larger(x, y) : Smaller(x, y);
  }
  template <typename T>
  T Slope(int operand, T x, T y) const {
    if (x == y && params.shares_ties) return 0.5;
    return (Op == BinaryOp::kMaximum ? x > y : x < y) == (operand == kX) ? 1 : 0;
  }
};

struct Power {
  template <typename T>
  T operator()(T x, T y) const {
    if constexpr (std::is_integral_v<T>) {
      return Convert<T>(std::nearbyint(std::pow(x, y)));
    } else {
      return y == 2 ? x * x : std::pow(x, y);
    }
  }
  template <typename T>
  T Slope(int operand, T x, T y) const {
    return operand == kX ? y * std::pow(x, y - 1) : std::log(x) * std::pow(x, y);
  }
};

// The gradients of X + Sign * Y. That of X is last, as it may overwrite the output's.
template <typename T, int Sign>
void LinearGradientsCpu(const KernelContext& ctx) {
  constexpr std::array<T, 2> kSigns = {1, Sign};
  for (const int operand : {kY, kX}) {
    if (!ctx.HasOutput(operand)) continue;
    const auto& plan = ctx.plan<GradientPlan>();
    const std::optional<TensorType>& reordered = plan.reordered[operand];
    const Scratch<T> sums(reordered ? reordered->shape.numel() : 0);
    ReduceSum(ctx.team(), plan.sums[operand], kSigns[operand], ctx.Input<T>(kOutGrad),
              reordered ? sums.data() : ctx.Output<T>(operand));
    if (!reordered) continue;
    StridedCopy(ctx.team(), reordered->shape, sizeof(T), sums.data(), reordered->Strides(), ctx.Output<T>(operand),
                TensorType{.shape = reordered->shape}.Strides());
  }
}

// Some releases hand the gradient op the output too.
OpDef GradientOf(OpDef& forward, std::vector<Kernel> kernels, unsigned operand_flags = 0) {
  forward.gradient = forward.type + "_grad";
  return {.type = forward.gradient,
          .doc = "The gradients of " + forward.type + ".",
          .inputs = {{"X", operand_flags}, {"Y", operand_flags}, "Out@GRAD", {"Out", kOptional | kShapeOnly}},
          .outputs = {{"X@GRAD", kOptional}, {"Y@GRAD", kOptional}},
          .resolve = Resolve,
          .parse = Parse,
          .infer_shape = [](ShapeContext& ctx) { PlanGradients(ctx, AlignOperands(ctx)); },
          .flops = GradientFlops,
          .kernels = std::move(kernels)};
}

template <typename Op, typename... MoreTypes>
OpDef Arithmetic(const char* type, const char* doc) {
  OpDef op = BinaryOpDef(type, doc, BinaryKernels<Op, float, double, int32_t, int64_t, MoreTypes...>());
  if constexpr (requires { Op::kVector; }) op.tiles = &kBinaryTiles<Op::kVector>;
  return op;
}

template <EpilogueStage::Kind Kind>
EpilogueStage AsEpilogue(const OpContext& ctx) {
  return {Kind, ctx.params<Params>().axis};
}

template <int Sign>
void AddLinear(OpRegistry& registry, OpDef op) {
  OpDef gradient = GradientOf(op,
                              {{.run = LinearGradientsCpu<float, Sign>},
                               {.dtype = DataType::kFloat64, .run = LinearGradientsCpu<double, Sign>}},
                              kShapeOnly);
  // Early releases leave out X, which then had the output's shape.
  gradient.resolve = [](OpDesc& desc, Release /*release*/) {
    if (const auto out = desc.inputs.find("Out@GRAD"); out != desc.inputs.end())
      desc.inputs.try_emplace("X", out->second);
  };
  gradient.inputs[kOutGrad].flags |= kImage;
  for (SlotDef& output : gradient.outputs) output.flags |= kImage;
  gradient.in_place = {{kOutGrad, kX, /*broadcasts=*/true}};
  // In place, X's gradient is there already. Reading it for Y's moves as many bytes as changing half of it would.
  gradient.touched = [](const OpContext& ctx, int /*slot*/) {
    return !ctx.HasOutput(kX) ? kAllElements : ctx.HasOutput(kY) ? ctx.InputShape(kOutGrad).numel() / 2 : 0;
  };
  gradient.flops = [](const OpContext& ctx) {
    return ctx.HasOutput(kY) || (ctx.HasOutput(kX) && ctx.OutputShape(kX) != ctx.InputShape(kOutGrad))
               ? GradientFlops(ctx)
               : 0;
  };
  if (Sign == 1) op.as_epilogue = AsEpilogue<EpilogueStage::kAdd>;
  registry.Add(std::move(gradient));
  registry.Add(std::move(op));
}

template <typename Op, typename... MoreTypes>
void AddWithGradient(OpRegistry& registry, const char* type, const char* doc, unsigned x_flags = 0) {
  OpDef op = Arithmetic<Op, MoreTypes...>(type, doc);
  if constexpr (std::is_same_v<Op, Multiply>) op.as_epilogue = AsEpilogue<EpilogueStage::kMultiply>;
  op.inputs[kX].flags |= x_flags;
  registry.Add(GradientOf(op, GradientKernels<Op>()));
  registry.Add(std::move(op));
}

}  // namespace
}  // namespace arithmetic

void AddArithmeticOps(OpRegistry& registry) {
  using namespace arithmetic;
  AddLinear<1>(registry, Arithmetic<Add, uint8_t, bool>("elementwise_add", "X + Y, broadcast from `axis`."));
  AddLinear<-1>(registry, Arithmetic<Subtract>("elementwise_sub", "X - Y, broadcast from `axis`."));
  AddWithGradient<Multiply, bool>(registry, "elementwise_mul", "X * Y, broadcast from `axis`.", kSparse);
  AddWithGradient<Divide, uint8_t, bool>(registry, "elementwise_div",
                                         "X / Y, broadcast from `axis`. Integers round towards zero.", kSparse);
  AddWithGradient<Extreme<BinaryOp::kMaximum>>(registry, "elementwise_max",
                                               "The larger of X and Y, broadcast from `axis`.");
  AddWithGradient<Extreme<BinaryOp::kMinimum>>(registry, "elementwise_min",
                                               "The smaller of X and Y, broadcast from `axis`.");
  AddWithGradient<Power>(registry, "elementwise_pow", "X to the power of Y, broadcast from `axis`.");
  registry.Add(Arithmetic<Modulo>("elementwise_mod", "X % Y as in Python, but for integers in Paddle 1.8 as in C."));
  registry.Add(
      Arithmetic<FloorDivide, uint8_t>("elementwise_floordiv", "X / Y rounded down, or in Paddle 1.8 towards zero."));
}

}  // namespace scull::core
