// Ops that make a tensor by a rule: range, linspace, logspace and eye.
#include <cmath>
#include <cstring>

#include "framework/op/op_registry.h"
#include "operators/creation/literal.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace range {
namespace {

enum { kStart, kEnd, kStep, kCount = kStep, kBase };

// Far above any machine's memory, so that the shape is refused, and exact in a double.
constexpr double kTooMany = 0x1p52;

struct Params {
  std::optional<DataType> dtype;
  bool includes_end;  // As paddle.range does, unlike paddle.arange.
};

// In the output's type, as ElementBits gives them. `second` is the step of a range, and the end of a linspace.
struct Plan {
  uint64_t start;
  uint64_t second;
  std::optional<uint64_t> base;  // Of a logspace.
};

template <typename T>
T FromBits(uint64_t bits) {
  T value;
  std::memcpy(&value, &bits, sizeof(value));
  return value;
}

std::any Parse(const Attributes& attrs) {
  return Params{attrs.Has("dtype") ? std::optional(attrs.Dtype("dtype")) : std::nullopt,
                attrs.Bool("scull.includes_end", false)};
}

// Checks the three inputs, and returns the output's type.
DataType CheckOperands(const ShapeContext& ctx) {
  for (const int slot : {kStart, kEnd, kStep}) {
    Require(ctx.HasInput(slot), "one of its three inputs is missing; export the model again");
    ctx.RequireElements(slot, 1);
  }
  return ctx.params<Params>().dtype.value_or(ctx.InputType(kStart).dtype);
}

uint64_t OperandAs(const ShapeContext& ctx, int slot, DataType dtype) {
  return ElementBits(IsFloat(ctx.InputType(slot).dtype) ? Number(ctx.Doubles(slot)[0]) : Number(ctx.Ints(slot)[0]),
                     dtype);
}

template <typename T>
int64_t CountSteps(T start, T end, T step, bool includes_end) {
  Require(step != 0, "Step is 0; it must be positive or negative");
  if constexpr (std::is_floating_point_v<T>) {
    const double count = includes_end ? std::floor((end - start) / step) + 1 : std::ceil((end - start) / step);
    Require(!std::isnan(count), "Start, End or Step is not finite; check how they are computed");
    return static_cast<int64_t>(std::clamp(count, 0.0, kTooMany));
  } else {
    if (end == start) return includes_end ? 1 : 0;
    if ((end > start) != (step > 0)) return 0;
    const uint64_t distance = static_cast<uint64_t>(std::max(start, end)) - static_cast<uint64_t>(std::min(start, end));
    const uint64_t stride = step > 0 ? static_cast<uint64_t>(step) : -static_cast<uint64_t>(step);
    return static_cast<int64_t>(
               std::min((distance - (includes_end ? 0 : 1)) / stride, static_cast<uint64_t>(kTooMany))) +
           1;
  }
}

void InferRange(ShapeContext& ctx) {
  const DataType dtype = CheckOperands(ctx);
  const Plan plan{OperandAs(ctx, kStart, dtype), OperandAs(ctx, kStep, dtype)};
  const uint64_t end = OperandAs(ctx, kEnd, dtype);
  const int64_t count = VisitDataType(dtype, [&]<typename T>(T) {
    return CountSteps(FromBits<T>(plan.start), FromBits<T>(end), FromBits<T>(plan.second),
                      ctx.params<Params>().includes_end);
  });
  ctx.SetOutputType(0, {dtype, {count}});
  ctx.SetPlan(plan);
}

// Paddle adds the steps up, rounding each sum.
template <typename T>
void RangeCpu(const KernelContext& ctx) {
  const T start = FromBits<T>(ctx.plan<Plan>().start);
  const T step = FromBits<T>(ctx.plan<Plan>().second);
  T* out = ctx.Output<T>(0);
  for (int64_t i = 0; i < ctx.OutputShape(0)[0]; ++i) out[i] = i == 0 ? start : out[i - 1] + step;
}

void InferSpace(ShapeContext& ctx, bool has_base) {
  const DataType dtype = CheckOperands(ctx);
  ctx.SetOutputType(0, {dtype, {ctx.Ints(kCount)[0]}});
  Plan plan{OperandAs(ctx, kStart, dtype), OperandAs(ctx, kEnd, dtype)};
  if (has_base) {
    Require(ctx.HasInput(kBase), "Base is missing; export the model again");
    ctx.RequireElements(kBase, 1);
    plan.base = OperandAs(ctx, kBase, dtype);
  }
  ctx.SetPlan(plan);
}

// Each half is measured from its own end, so that both ends are exact.
template <typename T>
void LinspaceCpu(const KernelContext& ctx) {
  const auto start = static_cast<double>(FromBits<T>(ctx.plan<Plan>().start));
  const auto stop = static_cast<double>(FromBits<T>(ctx.plan<Plan>().second));
  const int64_t count = ctx.OutputShape(0)[0];
  const std::optional<uint64_t> base = ctx.plan<Plan>().base;
  const double step = count > 1 ? (stop - start) / static_cast<double>(count - 1) : 0;
  for (int64_t i = 0; i < count; ++i) {
    const double value = i < std::max<int64_t>(count / 2, 1) ? start + step * static_cast<double>(i)
                                                             : stop - step * static_cast<double>(count - 1 - i);
    const double result = base ? std::pow(static_cast<double>(FromBits<T>(*base)), value) : value;
    ctx.Output<T>(0)[i] = FromBits<T>(ElementBits(result, DataTypeOf<T>()));
  }
}

std::any ParseEye(const Attributes& attrs) {
  const int64_t rows = attrs.Int("num_rows", 0);
  const int64_t columns = attrs.Int("num_columns", -1);
  return TensorType{attrs.Dtype("dtype"), {rows, columns == -1 ? rows : columns}};
}

template <typename T>
void EyeCpu(const KernelContext& ctx) {
  FillOutput(ctx, 0);
  const Shape& shape = ctx.OutputShape(0);
  for (int64_t i = 0; i < std::min(shape[0], shape[1]); ++i) ctx.Output<T>(0)[i * shape[1] + i] = 1;
}

}  // namespace
}  // namespace range

void AddRangeOps(OpRegistry& registry) {
  using namespace range;
  registry.Add({.type = "range",
                .doc = "The numbers from Start up to End, a Step apart.",
                .inputs = {{"Start", kSizes}, {"End", kSizes}, {"Step", kSizes}},
                .outputs = {"Out"},
                .parse = Parse,
                .infer_shape = InferRange,
                .kernels = SCULL_NUMBER_KERNELS(RangeCpu)});
  registry.Add({.type = "linspace",
                .doc = "Num evenly spaced numbers from Start to Stop.",
                .inputs = {{"Start", kSizes}, {"Stop", kSizes}, {"Num", kSizes}},
                .outputs = {"Out"},
                .parse = Parse,
                .infer_shape = [](ShapeContext& ctx) { InferSpace(ctx, /*has_base=*/false); },
                .kernels = SCULL_NUMBER_KERNELS(LinspaceCpu)});
  registry.Add({.type = "logspace",
                .doc = "Base to the power of Num evenly spaced numbers from Start to Stop.",
                .inputs = {{"Start", kSizes}, {"Stop", kSizes}, {"Num", kSizes}, {"Base", kSizes}},
                .outputs = {"Out"},
                .parse = Parse,
                .infer_shape = [](ShapeContext& ctx) { InferSpace(ctx, /*has_base=*/true); },
                .kernels = SCULL_NUMBER_KERNELS(LinspaceCpu)});
  registry.Add({.type = "eye",
                .doc = "A matrix with ones on its diagonal.",
                .outputs = {"Out"},
                .parse = ParseEye,
                .infer_shape = [](ShapeContext& ctx) { ctx.SetOutputType(0, ctx.params<TensorType>()); },
                .flops = NoFlops,
                .kernels = SCULL_ALL_KERNELS(EyeCpu)});
}

}  // namespace scull::core
