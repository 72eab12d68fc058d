// The signs of singular vectors and eigenvectors are a free choice, and need not be Paddle's.
#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <Eigen/SVD>

#include "framework/op/op_registry.h"
#include "operators/linalg/matrices.h"

namespace scull::core {
namespace decompositions {
namespace {

using namespace linalg;

// Iterating on these might never end.
Dense Finite(Dense x, int64_t index) {
  Require(x.allFinite(), "matrix {} holds a NaN or an infinity; it must be finite", index);
  return x;
}

void InferQr(ShapeContext& ctx) {
  const Matrices x = Matrices::In(ctx, 0);
  const auto& mode = ctx.params<std::string>();
  Require(mode == "reduced" || mode == "complete" || mode == "r",
          "its mode is unknown; it must be reduced, complete or r");
  const int64_t inner = mode == "complete" ? x.rows : x.shorter();
  ctx.SetOutput(0, mode == "r" ? Shape{0} : Joined(x.batch, {x.rows, inner}));
  ctx.SetOutput(1, Joined(x.batch, {inner, x.columns}));
  ctx.SetPlan(inner);
}

void QrCpu(const KernelContext& ctx) {
  const int64_t inner = ctx.plan<int64_t>();
  ForEachMatrix(ctx, [&](int64_t index, const Dense& x) {
    const Eigen::HouseholderQR<Dense> qr(x);
    Dense q = Dense::Identity(x.rows(), inner);
    qr.householderQ().applyThisOnTheLeft(q);
    WriteMatrix(ctx, 0, index, q);
    WriteMatrix(ctx, 1, index, qr.matrixQR().topRows(inner).triangularView<Eigen::Upper>());
  });
}

using Svd = Eigen::JacobiSVD<Dense, Eigen::HouseholderQRPreconditioner>;

void InferSvd(ShapeContext& ctx) {
  const Matrices x = Matrices::In(ctx, 0);
  const bool is_full = ctx.params<bool>();
  ctx.SetOutput(0, Joined(x.batch, {x.rows, is_full ? x.rows : x.shorter()}));
  ctx.SetOutput(1, Joined(x.batch, {x.shorter()}));
  ctx.SetOutput(2, Joined(x.batch, {is_full ? x.columns : x.shorter(), x.columns}));
}

void SvdCpu(const KernelContext& ctx) {
  const bool wants_vectors = ctx.HasOutput(0) || ctx.HasOutput(2);
  const unsigned vectors =
      ctx.params<bool>() ? Eigen::ComputeFullU | Eigen::ComputeFullV : Eigen::ComputeThinU | Eigen::ComputeThinV;
  ForEachMatrix(ctx, [&](int64_t index, const Dense& x) {
    const Svd svd(Finite(x, index), wants_vectors ? vectors : 0);
    WriteMatrix(ctx, 1, index, svd.singularValues());
    if (!wants_vectors) return;
    WriteMatrix(ctx, 0, index, svd.matrixU());
    WriteMatrix(ctx, 2, index, svd.matrixV().transpose());
  });
}

using Symmetric = Eigen::SelfAdjointEigenSolver<Dense>;

void InferEigen(ShapeContext& ctx) {
  const Matrices x = Matrices::SquareIn(ctx, 0);
  ctx.SetOutput(0, Joined(x.batch, {x.rows}));
  ctx.SetOutput(1, ctx.InputShape(0));
}

void EigenCpu(const KernelContext& ctx) {
  ForEachMatrix(ctx, [&](int64_t index, const Dense& x) {
    const Dense lower = (ctx.params<bool>() ? Dense(x.transpose()) : x).triangularView<Eigen::Lower>();
    const Symmetric solver(Finite(lower, index),
                           ctx.HasOutput(1) ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
    WriteMatrix(ctx, 0, index, solver.eigenvalues());
    if (ctx.HasOutput(1)) WriteMatrix(ctx, 1, index, solver.eigenvectors());
  });
}

struct RankParams {
  std::optional<double> tolerance;
  bool is_symmetric;
  bool is_wide;  // Paddle 3 counts in int64, and Paddle 2 in int32.
};

void InferRank(ShapeContext& ctx) {
  const Matrices x = ctx.params<RankParams>().is_symmetric ? Matrices::SquareIn(ctx, 0) : Matrices::In(ctx, 0);
  if (ctx.HasInput(1) && ctx.InputShape(1).numel() != 1) ctx.RequireShape(1, x.batch);
  ctx.SetOutput(0, x.batch, ctx.params<RankParams>().is_wide ? DataType::kInt64 : DataType::kInt32);
}

void RankCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<RankParams>();
  const double epsilon = ctx.KernelDtype() == DataType::kFloat32 ? std::numeric_limits<float>::epsilon()
                                                                 : std::numeric_limits<double>::epsilon();
  ForEachMatrix(ctx, [&](int64_t index, const Dense& x) {
    const Eigen::ArrayXd sizes =
        Svd(Finite(params.is_symmetric ? Dense(x.selfadjointView<Eigen::Lower>()) : x, index)).singularValues();
    const double tolerance =
        ctx.HasInput(1)
            ? ReadMatrix(ctx, 1, {{}, 1, 1}, ctx.InputShape(1).numel() == 1 ? 0 : index)(0)
            : params.tolerance.value_or(epsilon * static_cast<double>(std::max(x.rows(), x.cols())) * sizes(0));
    const int64_t rank = (sizes > tolerance).count();
    if (params.is_wide) {
      ctx.Output<int64_t>(0)[index] = rank;
    } else {
      ctx.Output<int32_t>(0)[index] = static_cast<int32_t>(rank);
    }
  });
}

enum { kSolution, kResiduals, kRank, kSingularValues };

// Some of LAPACK's drivers leave some results empty.
struct LeastSquares {
  double threshold;
  bool has_residuals;
  bool has_rank;
  bool has_singular_values;
};

std::any ParseLeastSquares(const Attributes& attrs) {
  const std::string driver = attrs.String("driver", "gels");
  return LeastSquares{std::max(attrs.Double("rcond", 0), 0.0),
                      driver != "gelsy" || attrs.Bool("scull.gelsy_has_residuals", false), driver != "gels",
                      driver != "gels" && driver != "gelsy"};
}

void InferLeastSquares(ShapeContext& ctx) {
  const auto& params = ctx.params<LeastSquares>();
  const Matrices x = Matrices::In(ctx, 0);
  const Matrices y = Matrices::In(ctx, 1);
  ctx.RequireShape(1, Joined(x.batch, {x.rows, y.columns}));
  ctx.SetOutput(kSolution, Joined(x.batch, {x.columns, y.columns}));
  ctx.SetOutput(kResiduals, params.has_residuals && x.rows > x.columns ? Joined(x.batch, {y.columns}) : Shape{0});
  ctx.SetOutput(kRank, params.has_rank ? x.batch : Shape{0}, DataType::kInt32);
  ctx.SetOutput(kSingularValues, params.has_singular_values ? Joined(x.batch, {x.shorter()}) : Shape{0});
}

// The shortest solution, whichever of LAPACK's drivers is named.
void LeastSquaresCpu(const KernelContext& ctx) {
  const Matrices targets = Matrices::In(ctx, 1);
  ForEachMatrix(ctx, [&](int64_t index, const Dense& x) {
    Svd svd(Finite(x, index), Eigen::ComputeThinU | Eigen::ComputeThinV);
    svd.setThreshold(ctx.params<LeastSquares>().threshold);
    const Dense y = ReadMatrix(ctx, 1, targets, index);
    const Dense solution = svd.solve(y);
    WriteMatrix(ctx, kSolution, index, solution);
    WriteMatrix(ctx, kResiduals, index, (x * solution - y).colwise().squaredNorm());
    WriteNumber(ctx, kRank, index, static_cast<double>(svd.rank()));
    WriteMatrix(ctx, kSingularValues, index, svd.singularValues());
  });
}

}  // namespace
}  // namespace decompositions

void AddDecompositionOps(OpRegistry& registry) {
  using namespace decompositions;
  registry.Add({.type = "qr",
                .doc = "An orthogonal matrix and a triangle whose product is X.",
                .inputs = {"X"},
                .outputs = {{"Q", kOptional}, {"R", kOptional}},
                .parse = [](const Attributes& attrs) { return std::any(attrs.String("mode", "reduced")); },
                .infer_shape = InferQr,
                .flops = CubicFlops,
                .kernels = ForFloats(QrCpu)});
  registry.Add({.type = "svd",
                .doc = "The singular values, the largest first, and their vectors.",
                .inputs = {"X"},
                .outputs = {{"U", kOptional}, {"S", kOptional}, {"VH", kOptional}},
                .parse = [](const Attributes& attrs) { return std::any(attrs.Bool("full_matrices", false)); },
                .infer_shape = InferSvd,
                .flops = CubicFlops,
                .kernels = ForFloats(SvdCpu)});
  registry.Add(
      {.type = "lstsq",
       .doc = "The Out that brings X * Out nearest to Y, its squared errors, and X's rank and singular values.",
       .inputs = {"X", "Y"},
       .outputs =
           {{"Solution", kOptional}, {"Residuals", kOptional}, {"Rank", kOptional}, {"SingularValues", kOptional}},
       .resolve = [](OpDesc& op,
                     Release release) { op.attrs.Set("scull.gelsy_has_residuals", int64_t{release != Release::k3_3}); },
       .parse = ParseLeastSquares,
       .infer_shape = InferLeastSquares,
       .flops = CubicFlops,
       .kernels = ForFloats(LeastSquaresCpu)});
  for (const char* type : {"eigh", "eigvalsh"}) {
    registry.Add({.type = type,
                  .doc = "The eigenvalues of a symmetric matrix, the least first, and their vectors.",
                  .inputs = {"X"},
                  .outputs = {{"Eigenvalues", kOptional}, {"Eigenvectors", kOptional}},
                  .parse =
                      [](const Attributes& attrs) {
                        return std::any(attrs.Choice("UPLO", {"L", "U"}) == 1);
                      },
                  .infer_shape = InferEigen,
                  .flops = CubicFlops,
                  .kernels = ForFloats(EigenCpu)});
  }
  registry.Add(
      {.type = "matrix_rank",
       .doc = "How many singular values are above a tolerance.",
       .inputs = {"X", {"TolTensor", kOptional | kAnyType}},
       .outputs = {"Out"},
       .resolve = [](OpDesc& op,
                     Release release) { op.attrs.Set("scull.is_wide", int64_t{release == Release::k3_3 ? 1 : 0}); },
       .parse =
           [](const Attributes& attrs) {
             return std::any(
                 RankParams{attrs.Bool("use_default_tol", true) ? std::nullopt : std::optional(attrs.Double("tol", 0)),
                            attrs.Bool("hermitian", false), attrs.Bool("scull.is_wide", true)});
           },
       .infer_shape = InferRank,
       .flops = CubicFlops,
       .kernels = ForFloats(RankCpu)});
}

}  // namespace scull::core
