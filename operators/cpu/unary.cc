#include "operators/cpu/unary.h"

#include <array>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/unary.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNormalPeak = std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>;
constexpr float kGeluCubic = 0.044715F;

HWY_INLINE Vec Square(Vec x) { return hn::Mul(x, x); }
HWY_INLINE Vec Reciprocal(Vec x) { return hn::Div(Splat(1), x); }
HWY_INLINE Vec Sigmoid(Vec x) { return Reciprocal(hn::Add(Splat(1), NormalExp(hn::Neg(x)))); }

// Lambert's continued fraction x / (1 + x^2 / (3 + x^2 / (5 + ...))), cut where it is within 4e-8 up to saturation,
// as the ratio of two polynomials in x^2.
constexpr int kFractionDepth = 13;
using Polynomial = std::array<double, kFractionDepth / 2 + 1>;
constexpr std::array<Polynomial, 2> kTanhRatio = [] {
  Polynomial above{1};
  Polynomial below{2 * kFractionDepth - 1};
  for (int term = 2 * kFractionDepth - 3; term >= 1; term -= 2) {
    Polynomial next{};
    for (size_t i = 0; i < next.size(); ++i) next[i] = term * below[i] + (i > 0 ? above[i - 1] : 0);
    above = below;
    below = next;
  }
  return std::array{above, below};
}();

HWY_INLINE Vec Tanh(Vec x) {
  constexpr float kSaturation = 9;
  const Vec square = Square(x);
  Vec parts[2];
  SCULL_UNROLL_FULLY
  for (int part = 0; part < 2; ++part) {
    const auto coefficient = [&](int i) { return static_cast<float>(kTanhRatio[part][i] / kTanhRatio[1][0]); };
    parts[part] = Splat(coefficient(kFractionDepth / 2));
    SCULL_UNROLL_FULLY
    for (int i = kFractionDepth / 2 - 1; i >= 0; --i)
      parts[part] = hn::MulAdd(parts[part], square, Splat(coefficient(i)));
  }
  const Vec ratio = ClampKeepingNaN(hn::Div(hn::Mul(x, parts[0]), parts[1]), Splat(-1), Splat(1));
  return hn::IfThenElse(hn::Gt(square, Splat(kSaturation * kSaturation)), hn::CopySignToAbs(Splat(1), x), ratio);
}

// Highway's own leaves out the edges of the domain.
HWY_INLINE Vec Log(Vec x) {
  const Vec finite = hn::IfThenElse(hn::Eq(x, Splat(0)), Splat(-kInfinity), hn::Log(Floats(), x));
  return hn::IfThenElse(hn::And(hn::Ge(x, Splat(0)), hn::Lt(x, Splat(kInfinity))), finite, hn::Sqrt(x));
}

HWY_INLINE Vec Bell(Vec x) { return Exp(hn::Mul(Square(x), Splat(-0.5F))); }

// The normal distribution function, to within 1e-7. The polynomial is a minimax fit to the logarithm of its tail, and
// falls for ever.
HWY_INLINE Vec NormalBelow(Vec x) {
  const Vec distance = hn::Abs(x);
  Vec logarithm = Splat(-1.34256674e-6F);
  SCULL_UNROLL_FULLY
  for (const float term : {2.28898115e-5F, -1.15351523e-4F, -2.88112346e-4F, 7.23310699e-3F, -0.0525934214F,
                           -0.459183048F, -1.15110729F, -1.0F})
    logarithm = hn::MulAdd(logarithm, distance, Splat(term));
  const Vec tail = Exp2(AtLeast(logarithm, Splat(-127)));
  return hn::IfThenElse(hn::Lt(x, Splat(0)), tail, hn::Sub(Splat(1), tail));
}

// (1 + tanh(u)) / 2 is sigmoid(2 * u).
HWY_INLINE Vec RoughNormalBelow(Vec x) {
  return Sigmoid(hn::Mul(x, hn::MulAdd(Square(x), Splat(4 * kNormalPeak * kGeluCubic), Splat(4 * kNormalPeak))));
}

HWY_INLINE Vec Swish(Vec x, Vec gate) { return hn::Div(x, hn::Add(Splat(1), NormalExp(hn::Neg(gate)))); }

// tanh(log(s)) is (s^2 - 1) / (s^2 + 1), where s is 1 + exp(x), or exp(x) above the threshold.
HWY_INLINE Vec Mish(Vec x, Vec threshold) {
  const Vec e = Exp(hn::Min(x, Splat(20)));
  const Vec n = hn::IfThenElse(hn::Gt(x, threshold), hn::Sub(Square(e), Splat(1)), hn::Mul(e, hn::Add(e, Splat(2))));
  return hn::Mul(x, hn::Div(n, hn::Add(n, Splat(2))));
}

}  // namespace

void ApplyFunction(VectorFunction function, float constant, int64_t count, const float* in, float* out) {
  const auto map = [&](const auto& of)
                       HWY_ATTR { ForEachVector(count, [&](auto at) HWY_ATTR { at.Store(of(at.Load(in)), out); }); };
  const Vec c = Splat(constant);
  switch (function) {
    using enum VectorFunction;
    case kAbs:
      return map([](Vec x) HWY_ATTR { return hn::Abs(x); });
    case kCube:
      return map([](Vec x) HWY_ATTR { return hn::Mul(Square(x), x); });
    case kElu:
      return map([&](Vec x) HWY_ATTR {
        return hn::IfThenElse(hn::Lt(x, Splat(0)), hn::Mul(c, hn::Expm1(Floats(), hn::Max(x, Splat(-30)))), x);
      });
    case kExp:
      return map([](Vec x) HWY_ATTR { return Exp(x); });
    case kFloor:
      return map([](Vec x) HWY_ATTR { return hn::Floor(x); });
    case kGelu:
      if (constant != 0) return map([](Vec x) HWY_ATTR { return hn::Mul(x, RoughNormalBelow(x)); });
      return map([](Vec x) HWY_ATTR { return hn::Mul(x, NormalBelow(x)); });
    case kLeakyRelu:
      return map([&](Vec x) HWY_ATTR { return hn::IfThenElse(hn::Lt(x, Splat(0)), hn::Mul(c, x), x); });
    case kLog:
      return map([](Vec x) HWY_ATTR { return Log(x); });
    case kMish:
      return map([&](Vec x) HWY_ATTR { return Mish(x, c); });
    case kReciprocal:
      return map([](Vec x) HWY_ATTR { return Reciprocal(x); });
    case kRsqrt:
      return map([](Vec x) HWY_ATTR { return Reciprocal(hn::Sqrt(x)); });
    case kSigmoid:
      return map([](Vec x) HWY_ATTR { return Sigmoid(x); });
    case kSqrt:
      return map([](Vec x) HWY_ATTR { return hn::Sqrt(x); });
    case kSquare:
      return map([](Vec x) HWY_ATTR { return Square(x); });
    case kSwish:
      return map([&](Vec x) HWY_ATTR { return Swish(x, hn::Mul(c, x)); });
    case kTanh:
      return map([](Vec x) HWY_ATTR { return Tanh(x); });
  }
}

void SmoothCurve(Activation::Curve curve, float slope, float shift, int64_t count, float* values) {
  const Vec factor = Splat(slope);
  const Vec added = Splat(shift);
  const auto map = [&](const auto& of) HWY_ATTR {
    ForEachVector(count, [&](auto at) HWY_ATTR { at.Store(hn::MulAdd(of(at.Load(values)), factor, added), values); });
  };
  if (curve == Activation::kSilu) return map([](Vec x) HWY_ATTR { return Swish(x, x); });
  if (curve == Activation::kGelu) return map([](Vec x) HWY_ATTR { return hn::Mul(x, NormalBelow(x)); });
  map([](Vec x) HWY_ATTR { return hn::Mul(x, RoughNormalBelow(x)); });
}

void ApplySlope(VectorSlope slope, float constant, int64_t count, const float* point, const float* gradient,
                float* out) {
  const auto map = [&](const auto& of) HWY_ATTR {
    ForEachVector(count, [&](auto at) HWY_ATTR { at.Store(hn::Mul(at.Load(gradient), of(at.Load(point))), out); });
  };
  // Of x * sigmoid(u), given that sigmoid and x * du/dx.
  const auto of_gate = [](Vec s, Vec rise) HWY_ATTR { return hn::MulAdd(hn::Mul(s, hn::Sub(Splat(1), s)), rise, s); };
  switch (slope) {
    using enum VectorSlope;
    case kGelu:
      if (constant != 0) {
        return map([&](Vec x) HWY_ATTR {
          const Vec du = hn::MulAdd(Square(x), Splat(12 * kNormalPeak * kGeluCubic), Splat(4 * kNormalPeak));
          return of_gate(RoughNormalBelow(x), hn::Mul(x, du));
        });
      }
      return map([](Vec x) HWY_ATTR { return hn::MulAdd(hn::Mul(x, Bell(x)), Splat(kNormalPeak), NormalBelow(x)); });
    case kSigmoid:
      return map([](Vec y) HWY_ATTR { return hn::Mul(y, hn::Sub(Splat(1), y)); });
    case kSquare:
      return map([](Vec x) HWY_ATTR { return hn::Add(x, x); });
    case kSwish:
      return map([&](Vec x) HWY_ATTR {
        const Vec u = hn::Mul(x, Splat(constant));
        return of_gate(Sigmoid(u), u);
      });
    case kTanh:
      return map([](Vec y) HWY_ATTR { return hn::NegMulAdd(y, y, Splat(1)); });
  }
}

void ApplyActivationSlope(const Activation& activation, int64_t count, const float* point, const float* gradient,
                          float* out) {
  const Vec slope = Splat(activation.slope), offset = Splat(activation.offset), low = Splat(activation.low),
            high = Splat(activation.high);
  const auto map = [&](const auto& of) HWY_ATTR {
    ForEachVector(count, [&](auto at) HWY_ATTR { at.Store(of(at.Load(point), at.Load(gradient)), out); });
  };
  if (activation.IsGated()) {
    map([&](Vec x, Vec g) HWY_ATTR {
      const Vec line = hn::MulAdd(x, slope, offset);
      const Vec rising = hn::IfThenElse(hn::Le(line, low), low, hn::MulAdd(x, slope, line));
      return hn::Mul(g, hn::IfThenElse(hn::Ge(line, high), high, rising));
    });
  } else if (activation.IsClamp() && activation.high == kInfinity) {
    map([&](Vec y, Vec g) HWY_ATTR { return hn::IfThenElseZero(hn::Gt(y, low), g); });
  } else {
    map([&](Vec y, Vec g)
            HWY_ATTR { return hn::IfThenElseZero(hn::And(hn::Gt(y, low), hn::Lt(y, high)), hn::Mul(g, slope)); });
  }
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(ApplyFunction);
HWY_EXPORT(SmoothCurve);
HWY_EXPORT(ApplySlope);
HWY_EXPORT(ApplyActivationSlope);

void ApplyFunction(VectorFunction function, float constant, int64_t count, const float* in, float* out) {
  HWY_DYNAMIC_DISPATCH(ApplyFunction)(function, constant, count, in, out);
}

void ApplySmoothCurve(Activation::Curve curve, float slope, float shift, int64_t count, float* values) {
  HWY_DYNAMIC_DISPATCH(SmoothCurve)(curve, slope, shift, count, values);
}

void ApplySlope(VectorSlope slope, float constant, int64_t count, const float* at, const float* gradient, float* out) {
  HWY_DYNAMIC_DISPATCH(ApplySlope)(slope, constant, count, at, gradient, out);
}

void ApplyActivationSlope(const Activation& activation, int64_t count, const float* at, const float* gradient,
                          float* out) {
  HWY_DYNAMIC_DISPATCH(ApplyActivationSlope)(activation, count, at, gradient, out);
}

}  // namespace scull::core
#endif
