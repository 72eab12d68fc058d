// The ops that make and use masks and counters: comparisons, logic, where, casts, and arithmetic on integers.

#include "operators/cuda/broadcast_index.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/math/elementwise.h"
#include "operators/math/where.h"
#include "operators/scalar_math.h"

namespace scull::core {
namespace masks {
namespace {

enum class Relation { kEqual, kUnequal, kLess, kAtMost, kGreater, kAtLeast, kAnd, kOr, kXor };

template <typename T>
struct Relate {
  Relation relation;
  double tolerance;
  BroadcastIndex loop;
  const T* x;
  const T* y;
  bool* out;

  SCULL_HOST_DEVICE bool Holds(T a, T b) const {
    bool are_equal = a == b;
    if constexpr (std::is_floating_point_v<T>) are_equal |= std::abs(a - b) < tolerance;
    switch (relation) {
      case Relation::kEqual:
        return are_equal;
      case Relation::kUnequal:
        return !are_equal;
      case Relation::kLess:
        return a < b;
      case Relation::kAtMost:
        return a <= b;
      case Relation::kGreater:
        return a > b;
      case Relation::kAtLeast:
        return a >= b;
      case Relation::kAnd:
        return a != T{} && b != T{};
      case Relation::kOr:
        return a != T{} || b != T{};
      case Relation::kXor:
        return (a != T{}) != (b != T{});
    }
    return false;
  }
  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const BroadcastIndex::Offsets at = loop.At(index);
    out[index] = Holds(x[at.x], y[at.y]);
  }
};

struct Negate {
  const bool* in;
  bool* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const { out[index] = !in[index]; }
};

template <typename T>
struct CombineIntegers {
  char operation;
  BroadcastIndex loop;
  const T* x;
  const T* y;
  T* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const BroadcastIndex::Offsets at = loop.At(index);
    const T a = x[at.x];
    const T b = y[at.y];
    out[index] = operation == '+' ? Plus(a, b) : operation == '-' ? Minus(a, b) : Times(a, b);
  }
};

template <typename T>
struct Increment {
  T step;
  const T* in;
  T* out;

  SCULL_HOST_DEVICE void operator()(int64_t /*index*/) const { *out = Plus(*in, step); }
};

// Either source may be null, for zeros.
template <typename T>
struct Choose {
  const bool* condition;
  const T* if_so;
  const T* if_not;
  T* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const T* source = condition[index] ? if_so : if_not;
    out[index] = source != nullptr ? source[index] : T{};
  }
};

template <typename From>
struct Cast {
  DataType to;
  const From* in;
  void* out;

  template <typename To>
  SCULL_HOST_DEVICE void StoreIf(DataType dtype, int64_t index, From value) const {
    if (to == dtype) static_cast<To*>(out)[index] = Convert<To>(value);
  }
  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const From value = in[index];
    StoreIf<float>(DataType::kFloat32, index, value);
    StoreIf<double>(DataType::kFloat64, index, value);
    StoreIf<bool>(DataType::kBool, index, value);
    StoreIf<uint8_t>(DataType::kUint8, index, value);
    StoreIf<int8_t>(DataType::kInt8, index, value);
    StoreIf<int16_t>(DataType::kInt16, index, value);
    StoreIf<int32_t>(DataType::kInt32, index, value);
    StoreIf<int64_t>(DataType::kInt64, index, value);
  }
};

template <typename T, Relation kRelation>
void RelateGpu(const KernelContext& ctx) {
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(),
         Relate<T>{kRelation, ctx.params<elementwise::Params>().tolerance, BroadcastIndex(ctx.plan<Broadcast>()),
                   ctx.Input<T>(0), ctx.Input<T>(1), ctx.Output<bool>(0)});
}

void NegateGpu(const KernelContext& ctx) {
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(), Negate{ctx.Input<bool>(0), ctx.Output<bool>(0)});
}

template <typename T, char kOperation>
void CombineIntegersGpu(const KernelContext& ctx) {
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(),
         CombineIntegers<T>{kOperation, BroadcastIndex(ctx.plan<Broadcast>()), ctx.Input<T>(0), ctx.Input<T>(1),
                            ctx.Output<T>(0)});
}

template <typename T>
void IncrementGpu(const KernelContext& ctx) {
  Launch(GpuOf(ctx), 1, Increment<T>{static_cast<T>(ctx.params<double>()), ctx.Input<T>(0), ctx.Output<T>(0)});
}

template <typename T>
void WhereGpu(const KernelContext& ctx) {
  using namespace where;
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(),
         Choose<T>{ctx.Input<bool>(kCondition), ctx.Input<T>(kX), ctx.Input<T>(kY), ctx.Output<T>(0)});
}

void WhereGradientGpu(const KernelContext& ctx) {
  using namespace where;
  const float* gradient = ctx.Input(kOutGrad);
  for (const int operand : {kX, kY}) {
    if (!ctx.HasOutput(operand)) continue;
    Launch(GpuOf(ctx), ctx.InputShape(kX).numel(),
           Choose<float>{ctx.Input<bool>(kCondition), operand == kX ? gradient : nullptr,
                         operand == kY ? gradient : nullptr, ctx.Output(operand)});
  }
}

void CastGpu(const KernelContext& ctx) {
  const TensorType& from = ctx.InputType(0);
  const DataType to = ctx.OutputType(0).dtype;
  if (from.dtype == to) return GpuOf(ctx).Copy(ctx.Output<void>(0), ctx.Input<void>(0), from.bytes());
  VisitDataType(from.dtype, [&](auto zero) {
    using From = decltype(zero);
    Launch(GpuOf(ctx), from.shape.numel(), Cast<From>{to, ctx.Input<From>(0), ctx.Output<void>(0)});
  });
}

template <typename T>
void AddKernelsOf(OpRegistry& registry) {
  const auto add = [&](const char* type, KernelFunction run) {
    AddGpuKernel(registry, {type}, {.dtype = DataTypeOf<T>(), .run = run});
  };
  add("equal", RelateGpu<T, Relation::kEqual>);
  add("not_equal", RelateGpu<T, Relation::kUnequal>);
  add("less_than", RelateGpu<T, Relation::kLess>);
  add("less_equal", RelateGpu<T, Relation::kAtMost>);
  add("greater_than", RelateGpu<T, Relation::kGreater>);
  add("greater_equal", RelateGpu<T, Relation::kAtLeast>);
  add("logical_and", RelateGpu<T, Relation::kAnd>);
  add("logical_or", RelateGpu<T, Relation::kOr>);
  add("logical_xor", RelateGpu<T, Relation::kXor>);
  add("where", WhereGpu<T>);
  if constexpr (std::is_same_v<T, bool>) {
    add("logical_not", NegateGpu);
  } else {
    add("increment", IncrementGpu<T>);
  }
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    add("elementwise_add", CombineIntegersGpu<T, '+'>);
    add("elementwise_sub", CombineIntegersGpu<T, '-'>);
    add("elementwise_mul", CombineIntegersGpu<T, '*'>);
  }
}

}  // namespace
}  // namespace masks

void AddMaskKernels(OpRegistry& registry) {
  using namespace masks;
  AddKernelsOf<float>(registry);
  AddKernelsOf<int32_t>(registry);
  AddKernelsOf<int64_t>(registry);
  AddKernelsOf<bool>(registry);
  AddGpuKernel(registry, {"where_grad"}, {.run = WhereGradientGpu});
  AddGpuKernel(registry, {"cast"}, {.dtype = kEveryType, .run = CastGpu, .accepts = [](const OpContext& ctx) {
                                      return ctx.InputType(0).dtype != DataType::kFloat16 &&
                                             ctx.OutputType(0).dtype != DataType::kFloat16;
                                    }});
}

}  // namespace scull::core
