// Ops that are a function of each element alone. One is described by a Unary, and registered by AddUnary.
#pragma once

#include "framework/op/op_registry.h"
#include "framework/op/tile_rule.h"
#include "operators/cpu/unary.h"

namespace scull::core::unary {

// The inputs of a gradient op.
enum { kOutGrad, kPoint };

// pow's FactorTensor follows the other inputs.
enum { kForwardFactor = 1, kGradientFactor = 3 };

// What a derivative is a function of: whichever Paddle hands to the gradient op.
enum class Point { kX, kOut, kNone };

// These two work in either layout and in place, and lack only their attributes and kernels.
OpDef ForwardOp(const std::string& type, const std::string& doc);
OpDef GradientOp(const std::string& forward_type, Point point);
void InferGradShape(ShapeContext& ctx);

// The values of an op's attributes, in the order in which it names them.
using Constants = std::array<double, 2>;
using Function = double (*)(double, const Constants&);

struct ConstantDef {
  const char* name = nullptr;
  double fallback = 0;
};

struct Unary {
  const char* type;
  const char* doc;
  std::array<ConstantDef, 2> constants;
  void (*resolve)(OpDesc&, Release) = nullptr;  // For the gradient op too.
  Function value;
  std::optional<VectorFunction> vector;  // The same for float32, given the first constant.
  Point point = Point::kX;
  Function slope = nullptr;  // Null if there is no gradient op.
  std::optional<VectorSlope> vector_slope;
  int64_t (*on_integers)(int64_t) = nullptr;
  bool integers_give_floats = false;
  bool has_lower_case_slots = false;  // x and out, as in the ops that Paddle added from 2.5 on.
};

struct Params {
  const Unary* function;
  Constants constants;
};

// The kernels, for float32 and float64.
void MapValues(const KernelContext& ctx, const Params& params);
void MapSlopes(const KernelContext& ctx, const Params& params);
// For float32.
void MapValues(const KernelContext& ctx, const Params& params, Tile tile);

std::any Parse(const Unary& function, const Attributes& attrs);
void AddOps(OpRegistry& registry, const Unary& function, std::any (*parse)(const Attributes&));

template <const Unary&... Functions>
void AddUnary(OpRegistry& registry) {
  (AddOps(registry, Functions, [](const Attributes& attrs) { return Parse(Functions, attrs); }), ...);
}

}  // namespace scull::core::unary
