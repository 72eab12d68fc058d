#include "operators/cpu/parallel.h"
#include "operators/tensor/moves.h"

namespace scull::core {
namespace tril_triu {
namespace {

struct Params {
  int64_t diagonal;
  bool lower;
};

std::any Parse(const Attributes& attrs) { return Params{attrs.Int("diagonal", 0), attrs.Bool("lower", false)}; }

void InferShape(ShapeContext& ctx) {
  Require(ctx.InputShape(0).rank() >= 2, "X has the shape {}; it must have at least 2 dimensions", ctx.InputShape(0));
  InferSameShape(ctx);
}

void TriangleCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& shape = ctx.InputShape(0);
  if (shape.numel() == 0) return;
  const int64_t rows = shape[shape.rank() - 2];
  const int64_t columns = shape.back();
  const int64_t diagonal = std::clamp(params.diagonal, -rows, columns);
  const size_t size = SizeOf(ctx.InputType(0).dtype);
  ParallelCopy(ctx.team(), ctx.Output<void>(0), ctx.Input<void>(0), ctx.InputType(0).bytes());
  for (int64_t row = 0; row < shape.numel() / columns; ++row) {
    const int64_t border = std::clamp<int64_t>(row % rows + diagonal + (params.lower ? 1 : 0), 0, columns);
    char* start = ctx.Output<char>(0) + (row * columns + (params.lower ? border : 0)) * size;
    std::memset(start, 0, (params.lower ? columns - border : border) * size);
  }
}

}  // namespace
}  // namespace tril_triu

void AddTrilTriuOp(OpRegistry& registry) {
  using namespace tril_triu;
  registry.Add(MovingOp({.type = "tril_triu",
                         .doc = "Zeroes each matrix above or below a diagonal.",
                         .inputs = {"X"},
                         .outputs = {"Out"},
                         .parse = Parse,
                         .infer_shape = InferShape,
                         .in_place = {{0, 0}}},
                        TriangleCpu));
}

}  // namespace scull::core
