// The rarer functions of two elements, and of three.
#include <cmath>

#include "framework/op/op_registry.h"
#include "operators/index_walk.h"
#include "operators/linalg/special_functions.h"
#include "operators/math/binary_kernels.h"
#include "operators/scalar_rank.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace pairwise {
namespace {

using namespace elementwise;

template <double (*Function)(double, double)>
struct InDoubles {
  template <typename T>
  T operator()(T x, T y) const {
    return static_cast<T>(Function(x, y));
  }
};

double Angle(double y, double x) { return std::atan2(y, x); }

struct WithSignOf {
  template <typename T>
  T operator()(T x, T y) const {
    if constexpr (std::is_integral_v<T>) {
      return (x < 0) == (y < 0) ? x : Minus<T>(0, x);
    } else {
      return std::copysign(x, y);
    }
  }
};

struct Step {
  template <typename T>
  T operator()(T x, T at_zero) const {
    return x == 0 ? at_zero : x > 0 ? 1 : 0;
  }
};

// Unlike elementwise_max, it passes over a NaN.
template <bool IsLarger>
struct NumberFirst {
  template <typename T>
  T operator()(T x, T y) const {
    return IsNaN(y) || (IsLarger ? x > y : x < y) ? x : y;
  }
};

struct NextAfter {
  template <typename T>
  T operator()(T x, T y) const {
    return std::nextafter(x, y);
  }
};

// A shift by all the bits, or by a negative count, leaves only the sign that an arithmetic shift to the right keeps.
template <bool IsLeft, bool IsArithmetic = false>
struct Shift {
  template <typename T>
  T operator()(T x, T count) const {
    constexpr int kBits = 8 * sizeof(T);
    const auto bits = static_cast<std::make_unsigned_t<T>>(x);
    if (static_cast<std::make_unsigned_t<T>>(count) >= kBits) return IsArithmetic && std::cmp_less(x, 0) ? -1 : 0;
    return static_cast<T>(IsLeft ? bits << count : IsArithmetic ? x >> count : bits >> count);
  }
};

template <typename T>
void ShiftRightCpu(const KernelContext& ctx) {
  ctx.params<Params>().truncates ? BinaryCpu<Shift<false>, T>(ctx) : BinaryCpu<Shift<false, true>, T>(ctx);
}

OpDef WithSlots(OpDef op, const char* x, const char* y, const char* out) {
  op.inputs[kX].name = x;
  op.inputs[kY].name = y;
  op.outputs[0].name = out;
  return op;
}

void InferOfThree(ShapeContext& ctx) {
  ctx.SetOutput(0, BroadcastTogether(BroadcastTogether(ctx.InputShape(0), ctx.InputShape(1)), ctx.InputShape(2)));
}

template <typename T>
T ElementAt(const KernelContext& ctx, int slot, const Shape& index) {
  return ctx.Input<T>(slot)[BroadcastPosition(ctx.InputShape(slot), index)];
}

template <typename T>
void LerpCpu(const KernelContext& ctx) {
  ForEachIndex(ctx.OutputShape(0), [&](const Shape& index, int64_t at) {
    const T from = ElementAt<T>(ctx, 0, index);
    ctx.Output<T>(0)[at] = from + ElementAt<T>(ctx, 2, index) * (ElementAt<T>(ctx, 1, index) - from);
  });
}

struct Closeness {
  double relative = 0;
  double absolute = 0;
  bool nans_are_equal = false;
  Shape scalar;

  template <typename T>
  bool Holds(T x, T y) const {
    if (IsNaN(x) || IsNaN(y)) return nans_are_equal && IsNaN(x) && IsNaN(y);
    const double gap = std::abs(static_cast<double>(x) - static_cast<double>(y));
    return x == y || (gap > 0 && gap < HUGE_VAL && gap <= absolute + relative * std::abs(static_cast<double>(y)));
  }
};

// Paddle 2 writes the tolerances as text.
double Tolerance(const Attributes& attrs, const char* name, double fallback) {
  const auto* text = attrs.Has(name) ? std::get_if<std::string>(attrs.Find(name)) : nullptr;
  return text != nullptr ? std::strtod(text->c_str(), nullptr) : attrs.Double(name, fallback);
}

std::any ParseCloseness(const Attributes& attrs) {
  return Closeness{Tolerance(attrs, "rtol", 1e-5), Tolerance(attrs, "atol", 1e-8), attrs.Bool("equal_nan", false),
                   ScalarShape(attrs)};
}

template <typename T>
void IsCloseCpu(const KernelContext& ctx) {
  for (int64_t i = 0; i < ctx.InputShape(0).numel(); ++i)
    ctx.Output<bool>(0)[i] = ctx.params<Closeness>().Holds(ctx.Input<T>(0)[i], ctx.Input<T>(1)[i]);
}

template <typename T>
void AllCloseCpu(const KernelContext& ctx) {
  *ctx.Output<bool>(0) = ctx.InputShape(0) == ctx.InputShape(1) &&
                         std::equal(ctx.Input<T>(0), ctx.Input<T>(0) + ctx.InputShape(0).numel(), ctx.Input<T>(1),
                                    [&](T x, T y) { return ctx.params<Closeness>().Holds(x, y); });
}

void InferVerdict(ShapeContext& ctx) { ctx.SetOutput(0, ctx.params<Closeness>().scalar, DataType::kBool); }

}  // namespace
}  // namespace pairwise

void AddPairwiseOps(OpRegistry& registry) {
  using namespace pairwise;
  registry.Add(WithSlots(
      BinaryOpDef("atan2", "The angle of the point (X2, X1).", BinaryKernels<InDoubles<Angle>, float, double>()), "X1",
      "X2", "Out"));
  registry.Add(
      WithSlots(BinaryOpDef("nextafter", "The float next to x, towards y.", BinaryKernels<NextAfter, float, double>()),
                "x", "y", "out"));
  registry.Add(
      BinaryOpDef("copysign", "X with the sign of Y.", BinaryKernels<WithSignOf, float, double, int32_t, int64_t>()));
  registry.Add(BinaryOpDef("gammaincc", "The regularised upper incomplete gamma function.",
                           BinaryKernels<InDoubles<UpperIncompleteGamma>, float, double>()));
  registry.Add(BinaryOpDef("elementwise_heaviside", "1 above 0, 0 below it, and Y at it.",
                           BinaryKernels<Step, float, double, int32_t, int64_t>()));
  registry.Add(BinaryOpDef("elementwise_fmax", "The larger of X and Y, passing over a NaN.",
                           BinaryKernels<NumberFirst<true>, float, double, int32_t, int64_t>()));
  registry.Add(BinaryOpDef("elementwise_fmin", "The smaller of X and Y, passing over a NaN.",
                           BinaryKernels<NumberFirst<false>, float, double, int32_t, int64_t>()));
  registry.Add(BinaryOpDef("bitwise_left_shift", "X shifted left by Y bits.",
                           BinaryKernels<Shift<true>, int32_t, int64_t, uint8_t>()));
  OpDef right = BinaryOpDef("bitwise_right_shift", "X shifted right by Y bits, with its sign or with zeros.",
                            {SCULL_KERNEL_FOR(ShiftRightCpu, int32_t), SCULL_KERNEL_FOR(ShiftRightCpu, int64_t),
                             SCULL_KERNEL_FOR(ShiftRightCpu, uint8_t)});
  right.parse = [](const Attributes& attrs) {
    return std::any(Params{.axis = -1, .truncates = !attrs.Bool("is_arithmetic", true)});
  };
  registry.Add(std::move(right));
  registry.Add({.type = "lerp",
                .doc = "X + Weight * (Y - X).",
                .inputs = {"X", "Y", "Weight"},
                .outputs = {"Out"},
                .infer_shape = InferOfThree,
                .kernels = SCULL_FLOAT_KERNELS(LerpCpu)});
  const std::vector<AttributeInput> tolerances = {{"Rtol", "rtol"}, {"Atol", "atol"}};
  registry.Add({.type = "isclose",
                .doc = "Whether each element is within the tolerances of the other.",
                .inputs = {"Input", "Other"},
                .outputs = {"Out"},
                .attribute_inputs = tolerances,
                .parse = ParseCloseness,
                .infer_shape =
                    [](ShapeContext& ctx) {
                      ctx.RequireShape(1, ctx.InputShape(0));
                      ctx.SetOutput(0, ctx.InputShape(0), DataType::kBool);
                    },
                .kernels = SCULL_FLOAT_KERNELS(IsCloseCpu)});
  registry.Add({.type = "allclose",
                .doc = "Whether all elements are within the tolerances of the others.",
                .inputs = {"Input", "Other"},
                .outputs = {"Out"},
                .attribute_inputs = tolerances,
                .resolve = ResolveScalarRank,
                .parse = ParseCloseness,
                .infer_shape = InferVerdict,
                .flops = OneFlopAnElement<2>,
                .kernels = SCULL_ALL_KERNELS(AllCloseCpu)});
  registry.Add({.type = "equal_all",
                .doc = "Whether the shapes and all the elements are equal.",
                .inputs = {"X", "Y"},
                .outputs = {"Out"},
                .resolve = ResolveScalarRank,
                .parse = [](const Attributes& attrs) { return std::any(Closeness{.scalar = ScalarShape(attrs)}); },
                .infer_shape = InferVerdict,
                .flops = OneFlopAnElement<2>,
                .kernels = SCULL_ALL_KERNELS(AllCloseCpu)});
}

}  // namespace scull::core
