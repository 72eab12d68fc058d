// The functions of one float32 that models lean on, in vectors. They run on the calling thread, and an output may be
// in the memory of an input.
#pragma once

#include <cstdint>

#include "framework/op/epilogue.h"

namespace scull::core {

// Those with a comment take a constant.
enum class VectorFunction {
  kAbs,
  kCube,
  kElu,  // alpha.
  kExp,
  kFloor,
  kGelu,       // Not 0 for the approximation by tanh.
  kLeakyRelu,  // alpha.
  kLog,
  kMish,  // The threshold.
  kReciprocal,
  kRsqrt,
  kSigmoid,
  kSqrt,
  kSquare,
  kSwish,  // beta.
  kTanh,
};

void ApplyFunction(VectorFunction function, float constant, int64_t count, const float* in, float* out);

// In place. The curve is one of the smooth ones.
void ApplySmoothCurve(Activation::Curve curve, float slope, float shift, int64_t count, float* values);

// Derivatives, with the constants above. Those of sigmoid and tanh are functions of the output.
enum class VectorSlope { kGelu, kSigmoid, kSquare, kSwish, kTanh };

// out = gradient * slope(at).
void ApplySlope(VectorSlope slope, float constant, int64_t count, const float* at, const float* gradient, float* out);

// The same for an activation, whose slope is 0 at its corners. `at` is its input if it is gated, and else its output.
void ApplyActivationSlope(const Activation& activation, int64_t count, const float* at, const float* gradient,
                          float* out);

}  // namespace scull::core
