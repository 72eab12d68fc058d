// Comparisons, tests, and logic on truth values and on bits.
#include <cmath>
#include <functional>

#include "framework/op/op_registry.h"
#include "operators/math/binary_kernels.h"

namespace scull::core {
namespace logic {
namespace {

using namespace elementwise;

template <bool Wanted>
struct Equality {
  Params params;

  template <typename T>
  bool operator()(T x, T y) const {
    if constexpr (std::is_floating_point_v<T>) return (x == y || std::abs(x - y) < params.tolerance) == Wanted;
    return (x == y) == Wanted;
  }
};

template <typename Op>
struct Bitwise {
  template <typename T>
  T operator()(T x, T y) const {
    return Op()(x, y);
  }
};

struct BitwiseNot {
  template <typename T>
  T operator()(T x) const {
    return x ^ static_cast<T>(-1);
  }
};

template <typename Op>
OpDef Predicate(const char* type, const char* doc) {
  OpDef op = BinaryOpDef(type, doc, BinaryKernels<Op, float, double, int32_t, int64_t, uint8_t, bool>());
  op.infer_shape = [](ShapeContext& ctx) { PlanOutput(ctx, DataType::kBool); };
  op.layout = [](const Attributes&) { return LayoutRule::kAnyToPlain; };
  return op;
}

template <typename Op>
OpDef OnBits(const char* type, const char* doc) {
  return BinaryOpDef(type, doc, BinaryKernels<Bitwise<Op>, int32_t, int64_t, uint8_t, bool>());
}

template <typename Op, typename T>
void MapCpu(const KernelContext& ctx) {
  const T* x = ctx.Input<T>(0);
  auto* out = ctx.Output<std::invoke_result_t<Op, T>>(0);
  ParallelForElements(ctx.team(), ctx.OutputShape(0).numel(), kScalarElementNs,
                      [&](int64_t begin, int64_t end) { std::transform(x + begin, x + end, out + begin, Op()); });
}

template <typename Op, typename... Types>
OpDef Map(const char* type, const char* doc, void (*infer_shape)(ShapeContext&)) {
  return {.type = type,
          .doc = doc,
          .inputs = {"X"},
          .outputs = {"Out"},
          .infer_shape = infer_shape,
          .kernels = {{.dtype = DataTypeOf<Types>(), .run = MapCpu<Op, Types>}...}};
}

template <typename Op>
OpDef Test(const char* type, const char* doc, Op /*op*/) {
  return Map<Op, float, double, int32_t, int64_t, uint8_t, bool>(
      type, doc, [](ShapeContext& ctx) { ctx.SetOutput(0, ctx.InputShape(0), DataType::kBool); });
}

}  // namespace
}  // namespace logic

void AddLogicOps(OpRegistry& registry) {
  using namespace logic;
  registry.Add(Predicate<Equality<true>>("equal", "X == Y. Before Paddle 3, floats within 1e-8 are equal."));
  registry.Add(Predicate<Equality<false>>("not_equal", "The opposite of equal."));
  registry.Add(Predicate<std::less<>>("less_than", "X < Y."));
  registry.Add(Predicate<std::less_equal<>>("less_equal", "X <= Y."));
  registry.Add(Predicate<std::greater<>>("greater_than", "X > Y."));
  registry.Add(Predicate<std::greater_equal<>>("greater_equal", "X >= Y."));

  registry.Add(Predicate<std::logical_and<bool>>("logical_and", "Whether both X and Y are true."));
  registry.Add(Predicate<std::logical_or<bool>>("logical_or", "Whether X or Y is true."));
  registry.Add(Predicate<std::not_equal_to<bool>>("logical_xor", "Whether just one of X and Y is true."));
  registry.Add(Test("logical_not", "Whether X is false.", std::logical_not<bool>()));

  registry.Add(OnBits<std::bit_and<>>("bitwise_and", "The bits that are set in both X and Y."));
  registry.Add(OnBits<std::bit_or<>>("bitwise_or", "The bits that are set in X or Y."));
  registry.Add(OnBits<std::bit_xor<>>("bitwise_xor", "The bits that are set in just one of X and Y."));
  registry.Add(
      Map<BitwiseNot, int32_t, int64_t, uint8_t, bool>("bitwise_not", "X with its bits flipped.", InferSameShape));

  registry.Add(Test("isnan_v2", "Whether X is NaN.", [](double x) { return std::isnan(x); }));
  registry.Add(Test("isinf_v2", "Whether X is infinite.", [](double x) { return std::isinf(x); }));
  registry.Add(
      Test("isfinite_v2", "Whether X is neither NaN nor infinite.", [](double x) { return std::isfinite(x); }));
}

}  // namespace scull::core
