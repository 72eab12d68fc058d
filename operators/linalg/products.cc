// The products of linear algebra, beyond matmul.
#include <cmath>

#include "framework/op/op_context.h"
#include "framework/op/op_registry.h"
#include "operators/cpu/gemm/typed_gemm.h"
#include "operators/cpu/lines.h"
#include "operators/index_walk.h"
#include "operators/scalar_math.h"
#include "operators/scalar_rank.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace products {
namespace {

void InferDot(ShapeContext& ctx) {
  const Shape& x = ctx.InputShape(0);
  Require(x.rank() == 1 || x.rank() == 2, "X has {} dimensions; it must have 1 or 2", x.rank());
  ctx.RequireShape(1, x);
  ctx.SetOutput(0, Joined(x.Axes(0, x.rank() - 1), ctx.params<Shape>()));
}

template <typename T>
void DotCpu(const KernelContext& ctx) {
  const int64_t length = ctx.InputShape(0).back();
  for (int64_t row = 0; row < ctx.OutputShape(0).numel(); ++row) {
    T sum = 0;
    for (int64_t i = row * length; i < (row + 1) * length; ++i)
      sum = Plus(sum, Times(ctx.Input<T>(0)[i], ctx.Input<T>(1)[i]));
    ctx.Output<T>(0)[row] = sum;
  }
}

template <typename T>
void Multiply(Team& team, int64_t m, int64_t n, int64_t k, const T* a, const T* b, T* out) {
  if (k == 0) std::fill_n(out, m * n, 0);
  if (m > 0 && n > 0 && k > 0) TypedGemm(team, m, n, k, a, false, b, false, out);
}

// The first may be a row and the last a column, as vectors. Returns the shape of their product.
Shape ChainShape(std::span<const Shape> factors) {
  Shape out;
  for (size_t i = 0; i < factors.size(); ++i) {
    const Shape& shape = factors[i];
    const bool is_end = i == 0 || i + 1 == factors.size();
    Require(shape.rank() == 2 || (is_end && shape.rank() == 1), "factor {} is {}; it must be a matrix", i, shape);
    Require(i == 0 || factors[i - 1].back() == shape[0],
            "factor {} has {} rows, and the one before {} columns; they must be equal", i, shape[0],
            factors[i > 0 ? i - 1 : 0].back());
    if (is_end && shape.rank() == 2) out.push_back(shape[i == 0 ? 0 : 1]);
  }
  return out;
}

// Its factors are all of its inputs, in order.
std::vector<std::pair<int, int>> Factors(const OpContext& ctx) {
  std::vector<std::pair<int, int>> factors;
  for (const int slot : {0, 1}) {
    for (int index = 0; index < ctx.InputCount(slot); ++index) factors.emplace_back(slot, index);
  }
  return factors;
}

void InferChain(ShapeContext& ctx) {
  std::vector<Shape> shapes;
  for (const auto& [slot, index] : Factors(ctx)) shapes.push_back(ctx.InputShape(slot, index));
  Require(shapes.size() >= 2, "it has one factor; it needs two at least");
  for (const Shape& shape : shapes) {
    if (shapes[0].rank() == 2 && shape.rank() == 2) TensorType{.shape = {shapes[0][0], shape[1]}}.RequireValid();
  }
  ctx.SetOutput(0, ChainShape(shapes));
}

template <typename T>
void ChainCpu(const KernelContext& ctx) {
  const int64_t rows = ctx.InputShape(0).rank() == 2 ? ctx.InputShape(0)[0] : 1;
  const T* left = ctx.Input<T>(0);
  const std::vector<std::pair<int, int>> factors = Factors(ctx);
  Memory held;
  for (size_t i = 1; i < factors.size(); ++i) {
    const auto [slot, index] = factors[i];
    const Shape& shape = ctx.InputShape(slot, index);
    const int64_t columns = shape.rank() == 2 ? shape[1] : 1;
    Memory next(i + 1 < factors.size() ? rows * columns * sizeof(T) : 0);
    Multiply(ctx.team(), rows, columns, shape[0], left, ctx.Input<T>(slot, index),
             i + 1 < factors.size() ? next.data<T>() : ctx.Output<T>(0));
    held = std::move(next);
    left = held.data<T>();
  }
}

struct Weighting {
  double of_product;
  double of_input;
};

void InferAddProduct(ShapeContext& ctx) {
  const Shape& x = ctx.InputShape(1);
  const int batch_axes = x.rank() - 2;
  Require(batch_axes == 0 || batch_axes == 1, "X is {}; it must be a matrix or a batch of them", x);
  const int64_t columns = ctx.InputOfRank(2, x.rank()).back();
  ctx.RequireShape(2, Joined(x.Axes(0, batch_axes), {x.back(), columns}));
  const Shape out = Joined(x.Axes(0, batch_axes + 1), {columns});
  Require(BroadcastTogether(ctx.InputShape(0), out) == out, "Input is {}; it must broadcast to the product's {}",
          ctx.InputShape(0), out);
  ctx.SetOutput(0, out);
}

template <typename T>
void AddProductCpu(const KernelContext& ctx) {
  const auto& weighting = ctx.params<Weighting>();
  const Shape& shape = ctx.OutputShape(0);
  const int64_t m = shape[shape.rank() - 2];
  const int64_t n = shape.back();
  const int64_t k = ctx.InputShape(1).back();
  T* out = ctx.Output<T>(0);
  for (int64_t i = 0; i * m * n < shape.numel(); ++i)
    Multiply(ctx.team(), m, n, k, ctx.Input<T>(1) + i * m * k, ctx.Input<T>(2) + i * k * n, out + i * m * n);
  ForEachIndex(shape, [&](const Shape& index, int64_t at) {
    out[at] = static_cast<T>(weighting.of_product * out[at] +
                             weighting.of_input * ctx.Input<T>(0)[BroadcastPosition(ctx.InputShape(0), index)]);
  });
}

void InferBilinear(ShapeContext& ctx) {
  const Shape& weight = ctx.InputOfRank(2, 3);
  const int64_t rows = ctx.InputOfRank(0, 2)[0];
  ctx.RequireShape(0, {rows, weight[1]});
  ctx.RequireShape(1, {rows, weight[2]});
  ctx.RequireElements(3, weight[0]);
  ctx.SetOutput(0, {rows, weight[0]});
}

template <typename T>
void BilinearCpu(const KernelContext& ctx) {
  const Shape& weight = ctx.InputShape(2);
  const int64_t rows = ctx.InputShape(0)[0];
  std::vector<T> left(rows * weight[2]);
  for (int64_t output = 0; output < weight[0] && rows > 0; ++output) {
    Multiply(ctx.team(), rows, weight[2], weight[1], ctx.Input<T>(0), ctx.Input<T>(2) + output * weight[1] * weight[2],
             left.data());
    for (int64_t row = 0; row < rows; ++row) {
      T sum = ctx.HasInput(3) ? ctx.Input<T>(3)[output] : 0;
      for (int64_t i = row * weight[2]; i < (row + 1) * weight[2]; ++i) sum += left[i] * ctx.Input<T>(1)[i];
      ctx.Output<T>(0)[row * weight[0] + output] = sum;
    }
  }
}

void InferKron(ShapeContext& ctx) {
  const int rank = std::max(ctx.InputShape(0).rank(), ctx.InputShape(1).rank());
  const Shape y = AlignShape(ctx.InputShape(1), rank, -1);
  Shape out = AlignShape(ctx.InputShape(0), rank, -1);
  for (int axis = 0; axis < rank; ++axis) {
    TensorType{.shape = {out[axis], y[axis]}}.RequireValid();
    out[axis] *= y[axis];
  }
  ctx.SetPlan(y);
  ctx.SetOutput(0, out);
}

template <typename T>
void KronCpu(const KernelContext& ctx) {
  const auto& y = ctx.plan<Shape>();
  ForEachIndex(ctx.OutputShape(0), [&](const Shape& index, int64_t at) {
    Shape block = index;
    Shape within = index;
    for (int axis = 0; axis < index.rank(); ++axis)
      std::tie(block[axis], within[axis]) = std::pair(index[axis] / y[axis], index[axis] % y[axis]);
    ctx.Output<T>(0)[at] = Times(ctx.Input<T>(0)[BroadcastPosition(ctx.InputShape(0), block)],
                                 ctx.Input<T>(1)[BroadcastPosition(y, within)]);
  });
}

constexpr int64_t kFirstAxisOfThree = 9;

void InferCross(ShapeContext& ctx) {
  const Shape& x = ctx.InputShape(0);
  ctx.RequireShape(1, x);
  const int64_t given = ctx.params<int64_t>();
  const int64_t axis = given == kFirstAxisOfThree ? std::ranges::find(x, 3) - x.begin() : x.ResolveAxis(given);
  Require(axis < x.rank() && x[static_cast<int>(axis)] == 3, "X is {}; its axis must have the size 3", x);
  ctx.SetPlan(Lines::Along(x, axis));
  InferSameShape(ctx);
}

template <typename T>
void CrossCpu(const KernelContext& ctx) {
  const auto& lines = ctx.plan<Lines>();
  ForEachLine(ctx.team(), lines, 2, [&](int64_t line) {
    const Line<const T> x = lines.Of(ctx.Input<T>(0), line);
    const Line<const T> y = lines.Of(ctx.Input<T>(1), line);
    for (const int i : {0, 1, 2})
      lines.Of(ctx.Output<T>(0), line)[i] =
          Minus(Times(x[(i + 1) % 3], y[(i + 2) % 3]), Times(x[(i + 2) % 3], y[(i + 1) % 3]));
  });
}

}  // namespace
}  // namespace products

void AddProductOps(OpRegistry& registry) {
  using namespace products;
  registry.Add({.type = "dot",
                .doc = "The dot product of each pair of rows.",
                .inputs = {"X", "Y"},
                .outputs = {"Out"},
                .resolve = ResolveScalarRank,
                .parse = [](const Attributes& attrs) { return std::any(ScalarShape(attrs)); },
                .infer_shape = InferDot,
                .flops = OneFlopAnElement<>,
                .kernels = SCULL_NUMBER_KERNELS(DotCpu)});
  registry.Add({.type = "mv",
                .doc = "A matrix times a vector.",
                .inputs = {"X", "Vec"},
                .outputs = {"Out"},
                .infer_shape = InferChain,
                .flops = OneFlopAnElement<2>,
                .kernels = SCULL_FLOAT_KERNELS(ChainCpu)});
  registry.Add({.type = "multi_dot",
                .doc = "The product of several matrices.",
                .inputs = {{"X", kList}},
                .outputs = {"Out"},
                .infer_shape = InferChain,
                .flops = OneFlopAnElement<2>,
                .kernels = SCULL_FLOAT_KERNELS(ChainCpu)});
  registry.Add({.type = "addmm",
                .doc = "Alpha * X * Y + Beta * Input, for matrices or a batch of them.",
                .inputs = {"Input", "X", "Y"},
                .outputs = {"Out"},
                .parse =
                    [](const Attributes& attrs) {
                      return std::any(Weighting{attrs.Double("Alpha", 1), attrs.Double("Beta", 1)});
                    },
                .infer_shape = InferAddProduct,
                .kernels = SCULL_FLOAT_KERNELS(AddProductCpu)});
  registry.Add({.type = "bilinear_tensor_product",
                .doc = "x * Weight[i] * y + Bias[i], for each pair of rows and each i.",
                .inputs = {"X", "Y", "Weight", {"Bias", kOptional}},
                .outputs = {"Out"},
                .infer_shape = InferBilinear,
                .flops = OneFlopAnElement<3>,
                .kernels = SCULL_FLOAT_KERNELS(BilinearCpu)});
  registry.Add({.type = "kron",
                .doc = "The Kronecker product.",
                .inputs = {"X", "Y"},
                .outputs = {"Out"},
                .infer_shape = InferKron,
                .kernels = SCULL_NUMBER_KERNELS(KronCpu)});
  registry.Add({.type = "cross",
                .doc = "The cross product along an axis of size 3.",
                .inputs = {"X", "Y"},
                .outputs = {"Out"},
                .parse = [](const Attributes& attrs) { return std::any(attrs.Int("dim", kFirstAxisOfThree)); },
                .infer_shape = InferCross,
                .kernels = SCULL_NUMBER_KERNELS(CrossCpu)});
}

}  // namespace scull::core
