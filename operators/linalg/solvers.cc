// Inverses, determinants and linear systems.
#include <Eigen/Cholesky>
#include <Eigen/LU>

#include "framework/op/op_registry.h"
#include "operators/linalg/matrices.h"

namespace scull::core {
namespace solvers {
namespace {

using namespace linalg;
using Lu = Eigen::PartialPivLU<Dense>;

Lu InvertibleLu(const Dense& matrix, int64_t index) {
  Lu lu(matrix);
  Require((lu.matrixLU().diagonal().array() != 0).all(), "matrix {} is singular; it must have an inverse", index);
  return lu;
}

Dense InverseOf(const Dense& matrix, int64_t index) {
  const Dense identity = Dense::Identity(matrix.rows(), matrix.rows());
  return InvertibleLu(matrix, index).solve(identity);
}

void InferSquare(ShapeContext& ctx) {
  Matrices::SquareIn(ctx, 0);
  InferSameShape(ctx);
}

void InverseCpu(const KernelContext& ctx) {
  ForEachMatrix(ctx, [&](int64_t index, const Dense& x) { WriteMatrix(ctx, 0, index, InverseOf(x, index)); });
}

void PowerCpu(const KernelContext& ctx) {
  const int64_t exponent = ctx.params<int64_t>();
  ForEachMatrix(ctx, [&](int64_t index, const Dense& x) {
    Dense square = exponent < 0 ? InverseOf(x, index) : x;
    Dense power = Dense::Identity(x.rows(), x.rows());
    for (int64_t left = exponent; left != 0; left /= 2) {
      if (left % 2 != 0) power = power * square;
      if (left / 2 != 0) square = square * square;
    }
    WriteMatrix(ctx, 0, index, power);
  });
}

void DeterminantCpu(const KernelContext& ctx) {
  ForEachMatrix(ctx, [&](int64_t index, const Dense& x) { WriteNumber(ctx, 0, index, Lu(x).determinant()); });
}

// The signs, and then the logarithms.
void LogDeterminantCpu(const KernelContext& ctx) {
  const int64_t count = Matrices::In(ctx, 0).batch.numel();
  ForEachMatrix(ctx, [&](int64_t index, const Dense& x) {
    const Lu lu(x);
    const Eigen::ArrayXd pivots = lu.matrixLU().diagonal();
    WriteNumber(ctx, 0, index, pivots.sign().prod() * static_cast<double>(lu.permutationP().determinant()));
    WriteNumber(ctx, 0, count + index, pivots.abs().log().sum());
  });
}

void InferLogDeterminant(ShapeContext& ctx) { ctx.SetOutput(0, Joined({2}, Matrices::SquareIn(ctx, 0).batch)); }

void CholeskyCpu(const KernelContext& ctx) {
  const bool is_upper = ctx.params<bool>();
  ForEachMatrix(ctx, [&](int64_t index, const Dense& x) {
    const Eigen::LLT<Dense> factors(is_upper ? Dense(x.transpose()) : x);
    Require(factors.info() == Eigen::Success, "matrix {} is not positive definite; it must be", index);
    const Dense lower = factors.matrixL();
    WriteMatrix(ctx, 0, index, is_upper ? Dense(lower.transpose()) : lower);
  });
}

struct System {
  enum Kind { kGeneral, kTriangular, kCholesky };

  Kind kind;
  bool is_upper = false;
  bool is_transposed = false;
  bool has_unit_diagonal = false;

  int matrix_slot() const { return kind == kCholesky ? 1 : 0; }
};

struct SystemPlan {
  Matrices matrices;
  Matrices sides;  // A vector is a column.
  Shape batch;
};

void InferSystem(ShapeContext& ctx) {
  const auto& system = ctx.params<System>();
  const int slot = 1 - system.matrix_slot();
  const Matrices matrices = Matrices::SquareIn(ctx, system.matrix_slot());
  const Shape& given = ctx.InputShape(slot);
  const bool is_vector =
      system.kind == System::kGeneral && (given.rank() == 1 || given == Joined(matrices.batch, {matrices.rows}));
  const Matrices sides =
      is_vector ? Matrices{given.Axes(0, given.rank() - 1), given.back(), 1} : Matrices::In(ctx, slot);
  Require(sides.rows == matrices.rows, "its matrix has {} rows and its right side {}; they must be equal",
          matrices.rows, sides.rows);
  const Shape batch = BroadcastTogether(matrices.batch, sides.batch);
  ctx.SetPlan(SystemPlan{matrices, sides, batch});
  ctx.SetOutput(0, Joined(batch, is_vector ? Shape{sides.rows} : Shape{sides.rows, sides.columns}));
}

Dense Solve(const System& system, Dense matrix, const Dense& sides, int64_t index) {
  if (system.kind == System::kGeneral) return InvertibleLu(matrix, index).solve(sides);
  if (system.has_unit_diagonal) matrix.diagonal().setOnes();
  // Cholesky's factors are a lower triangle and its transpose, in that order.
  const bool transposes = system.kind == System::kCholesky ? system.is_upper : system.is_transposed;
  if (transposes) matrix.transposeInPlace();
  const Dense solved = SolveTriangle(matrix, system.is_upper != transposes, sides);
  return system.kind == System::kCholesky ? SolveTriangle(matrix.transpose(), true, solved) : solved;
}

void SolveCpu(const KernelContext& ctx) {
  const auto& system = ctx.params<System>();
  const auto& plan = ctx.plan<SystemPlan>();
  ForEachIndex(plan.batch, [&](const Shape& index, int64_t at) {
    const auto read = [&](int slot, const Matrices& own) {
      return ReadMatrix(ctx, slot, own, BroadcastPosition(own.batch, index));
    };
    WriteMatrix(
        ctx, 0, at,
        Solve(system, read(system.matrix_slot(), plan.matrices), read(1 - system.matrix_slot(), plan.sides), at));
  });
}

template <System::Kind Kind>
std::any ParseSystem(const Attributes& attrs) {
  return System{Kind, attrs.Bool("upper", Kind == System::kTriangular), attrs.Bool("transpose", false),
                attrs.Bool("unitriangular", false)};
}

}  // namespace
}  // namespace solvers

void AddSolverOps(OpRegistry& registry) {
  using namespace solvers;
  registry.Add({.type = "inverse",
                .doc = "The inverse of each matrix.",
                .inputs = {"Input"},
                .outputs = {"Output"},
                .infer_shape = InferSquare,
                .flops = CubicFlops,
                .kernels = ForFloats(InverseCpu)});
  registry.Add({.type = "matrix_power",
                .doc = "Each matrix to a whole power.",
                .inputs = {"X"},
                .outputs = {"Out"},
                .parse = [](const Attributes& attrs) { return std::any(attrs.Int("n", 1)); },
                .infer_shape = InferSquare,
                .flops = CubicFlops,
                .kernels = ForFloats(PowerCpu)});
  registry.Add({.type = "determinant",
                .doc = "The determinant of each matrix.",
                .inputs = {"Input"},
                .outputs = {"Out"},
                .infer_shape = [](ShapeContext& ctx) { ctx.SetOutput(0, Matrices::SquareIn(ctx, 0).batch); },
                .flops = CubicFlops,
                .kernels = ForFloats(DeterminantCpu)});
  registry.Add({.type = "slogdeterminant",
                .doc = "The sign of each determinant, and the logarithm of its magnitude.",
                .inputs = {"Input"},
                .outputs = {"Out"},
                .infer_shape = InferLogDeterminant,
                .flops = CubicFlops,
                .kernels = ForFloats(LogDeterminantCpu)});
  registry.Add({.type = "cholesky",
                .doc = "The Cholesky factor of each matrix.",
                .inputs = {"X"},
                .outputs = {"Out"},
                .parse = [](const Attributes& attrs) { return std::any(attrs.Bool("upper", false)); },
                .infer_shape = InferSquare,
                .flops = CubicFlops,
                .kernels = ForFloats(CholeskyCpu)});
  const auto add_system = [&](const char* type, const char* doc, std::any (*parse)(const Attributes&)) {
    registry.Add({.type = type,
                  .doc = doc,
                  .inputs = {"X", "Y"},
                  .outputs = {"Out"},
                  .parse = parse,
                  .infer_shape = InferSystem,
                  .flops = OneFlopAnElement<2>,
                  .kernels = ForFloats(SolveCpu)});
  };
  add_system("solve", "Solves X * Out = Y.", ParseSystem<System::kGeneral>);
  add_system("triangular_solve", "Solves X * Out = Y, for a triangle of X.", ParseSystem<System::kTriangular>);
  add_system("cholesky_solve", "Solves A * Out = X, where Y is A's Cholesky factor.", ParseSystem<System::kCholesky>);
}

}  // namespace scull::core
