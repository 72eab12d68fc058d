#include "framework/op/op_registry.h"
#include "operators/linalg/matrices.h"

namespace scull::core {
namespace spectral_norm {
namespace {

using namespace linalg;

enum { kMatrix, kLeft, kRight };

struct Params {
  int64_t axis;  // The weight is a matrix with a row for each index of this.
  int64_t iterations;
  double epsilon;
};

std::any Parse(const Attributes& attrs) {
  constexpr int64_t kMost = 1 << 12;
  const Params params{attrs.Int("dim", 0), attrs.Int("power_iters", 1), attrs.Float("eps", 1e-12F)};
  Require(params.iterations <= kMost, "power_iters is {}; it must be at most {}", params.iterations, kMost);
  return params;
}

void InferShape(ShapeContext& ctx) {
  const Shape& weight = ctx.InputShape(kMatrix);
  Matrices::In(ctx, kMatrix);
  const int64_t rows = weight[weight.ResolveAxis(ctx.params<Params>().axis)];
  ctx.RequireElements(kLeft, rows);
  ctx.RequireElements(kRight, weight.numel() / rows);
  InferSameShape(ctx);
}

// As in Paddle, the iteration starts from U and V at every run, and leaves them as they were.
void NormCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& shape = ctx.InputShape(kMatrix);
  const int axis = shape.ResolveAxis(params.axis);
  const int64_t rows = shape[axis];
  const int64_t inner = shape.Product(axis + 1, shape.rank());
  const Dense stacked = ReadMatrix(ctx, kMatrix, {{}, shape.numel() / inner, inner}, 0);
  Dense matrix(rows, shape.numel() / rows);
  for (int64_t outer = 0; outer < stacked.rows() / rows; ++outer)
    matrix.middleCols(outer * inner, inner) = stacked.middleRows(outer * rows, rows);
  Dense left = ReadMatrix(ctx, kLeft, {{}, 1, matrix.rows()}, 0);
  Dense right = ReadMatrix(ctx, kRight, {{}, matrix.cols(), 1}, 0);
  for (int64_t iteration = 0; iteration < params.iterations; ++iteration) {
    right = Dense(left * matrix).transpose();
    right /= right.norm() + params.epsilon;
    left = Dense(matrix * right).transpose();
    left /= left.norm() + params.epsilon;
  }
  WriteMatrix(ctx, 0, 0, stacked / Dense(Dense(left * matrix) * right)(0));
}

}  // namespace
}  // namespace spectral_norm

void AddSpectralNormOp(OpRegistry& registry) {
  using namespace spectral_norm;
  registry.Add({.type = "spectral_norm",
                .doc = "A weight over its largest singular value, as found by power iteration from U and V.",
                .inputs = {"Weight", "U", "V"},
                .outputs = {"Out"},
                .parse = Parse,
                .infer_shape = InferShape,
                .kernels = ForFloats(NormCpu)});
}

}  // namespace scull::core
