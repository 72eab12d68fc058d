// Making complex numbers, taking them apart, and their arithmetic.

#include "framework/op/op_registry.h"
#include "operators/complex/complex.h"
#include "operators/cpu/parallel.h"
#include "operators/index_walk.h"

namespace scull::core {
namespace complex_numbers {
namespace {

Number Same(Number z) { return z; }
Number Imaginary(Number z) { return z.imag(); }
// std::abs is several times slower, and needed only where the square is out of range.
Number Magnitude(Number z) {
  const double square = z.real() * z.real() + z.imag() * z.imag();
  return std::isnormal(square) ? std::sqrt(square) : std::abs(z);
}
Number Angle(Number z) { return std::arg(z); }
Number Conjugate(Number z) { return std::conj(z); }

struct FromParts {
  Number operator()(Number real, Number imaginary) const { return {real.real(), imaginary.real()}; }
};

template <Number (*Function)(Number)>
void MapCpu(const KernelContext& ctx) {
  constexpr double kElementNs = 10;
  ParallelForElements(ctx.team(), ctx.OutputShape(0).numel(), kElementNs, [&](int64_t at, int64_t end) {
    for (; at < end; ++at) Write(ctx, at, Function(Read(ctx, 0, at)));
  });
}

template <typename Function>
void CombineCpu(const KernelContext& ctx) {
  ForEachIndex(ctx.OutputShape(0), [&](const Shape& index, int64_t at) {
    Write(ctx, at,
          Function()(Read(ctx, 0, BroadcastPosition(ctx.InputShape(0), index)),
                     Read(ctx, 1, BroadcastPosition(ctx.InputShape(1), index))));
  });
}

// Paddle's arithmetic can also line its operands up at an axis, which only fluid's programs did.
template <typename Function>
void ArithmeticCpu(const KernelContext& ctx) {
  Require(ctx.OutputShape(0) == BroadcastTogether(ctx.InputShape(0), ctx.InputShape(1)),
          "complex operands must line up at their last axes");
  CombineCpu<Function>(ctx);
}

void CopyCpu(const KernelContext& ctx) {
  ParallelCopy(ctx.team(), ctx.Output<void>(0), ctx.Input<void>(0), ctx.OutputType(0).bytes());
}

void InferReal(ShapeContext& ctx) { ctx.SetOutput(0, ctx.InputShape(0), RealOf(ctx.InputType(0).dtype)); }

void InferPairs(ShapeContext& ctx) {
  Require(ctx.InputShape(0).rank() < kMaxRank, "X has {} dimensions; there is no room for another", kMaxRank);
  ctx.SetOutput(0, Joined(ctx.InputShape(0), {2}), RealOf(ctx.InputType(0).dtype));
}

void InferFromPairs(ShapeContext& ctx) {
  const Shape& x = ctx.InputShape(0);
  Require(x.rank() > 0 && x.back() == 2, "X has the shape {}; its last size must be 2", x);
  ctx.SetOutput(0, x.Axes(0, x.rank() - 1), ComplexOf(ctx.InputType(0).dtype));
}

void InferFromParts(ShapeContext& ctx) {
  ctx.SetOutput(0, BroadcastTogether(ctx.InputShape(0), ctx.InputShape(1)), ComplexOf(ctx.InputType(0).dtype));
}

// They go first, since an op may have a kernel for every type.
OpDef& Extend(OpRegistry& registry, const char* type, const std::vector<Kernel>& kernels = {}) {
  OpDef& op = registry.ToAmend(type);
  op.takes_complex = true;
  op.kernels.insert(op.kernels.begin(), kernels.begin(), kernels.end());
  return op;
}

void ExtendRealOps(OpRegistry& registry) {
  for (const char* type : {"assign", "concat", "flip", "reshape2", "roll", "shape", "slice", "squeeze2", "stack",
                           "strided_slice", "transpose2", "unsqueeze2"})
    Extend(registry, type);
  Extend(registry, "elementwise_add", ForComplex(ArithmeticCpu<std::plus<>>));
  Extend(registry, "elementwise_sub", ForComplex(ArithmeticCpu<std::minus<>>));
  Extend(registry, "elementwise_mul", ForComplex(ArithmeticCpu<std::multiplies<>>));
  Extend(registry, "elementwise_div", ForComplex(ArithmeticCpu<std::divides<>>));

  std::vector<Kernel> casts = ForEither(MapCpu<Same>);
  for (const DataType to : {DataType::kComplex64, DataType::kComplex128}) {
    for (Kernel& cast : casts) cast.output_dtype = to;
    Extend(registry, "cast", casts);
  }

  OpDef& magnitude = Extend(registry, "abs", ForComplex(MapCpu<Magnitude>));
  magnitude.in_place = {{0, 0, /*broadcasts=*/true}};
  magnitude.infer_shape = [](ShapeContext& ctx) {
    (IsComplex(ctx.InputType(0).dtype) ? InferReal : InferSameShape)(ctx);
  };
}

}  // namespace
}  // namespace complex_numbers

void AddComplexOps(OpRegistry& registry) {
  using namespace complex_numbers;
  const auto add = [&](const char* type, const char* doc, void (*infer)(ShapeContext&), std::vector<Kernel> kernels) {
    registry.Add({.type = type,
                  .doc = doc,
                  .inputs = {"X"},
                  .outputs = {"Out"},
                  .infer_shape = infer,
                  .takes_complex = true,
                  .kernels = std::move(kernels)});
  };
  add("as_complex", "Each pair on the last axis as a complex number.", InferFromPairs, ForFloats(CopyCpu));
  add("as_real", "Each complex number as a pair on a new last axis.", InferPairs, ForComplex(CopyCpu));
  add("real", "The real part.", InferReal, ForEither(MapCpu<Same>));
  add("imag", "The imaginary part.", InferReal, ForEither(MapCpu<Imaginary>));
  add("angle", "The angle to the positive real axis.", InferReal, ForEither(MapCpu<Angle>));
  add("conj", "The complex conjugate.", InferSameShape, ForEither(MapCpu<Conjugate>));
  registry.Add({.type = "complex",
                .doc = "X + Y * i.",
                .inputs = {"X", "Y"},
                .outputs = {"Out"},
                .infer_shape = InferFromParts,
                .takes_complex = true,
                .kernels = ForFloats(CombineCpu<FromParts>)});
  ExtendRealOps(registry);
}

}  // namespace scull::core
