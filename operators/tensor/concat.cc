#include "framework/op_context.h"
#include "framework/op_registry.h"
#include "operators/cpu/parallel.h"

namespace scull::core {
namespace {

enum { kX, kAxisTensor };

// In memory the output is rows, each made of one run from each input in turn.
struct Rows {
  int64_t count;
};

void InferShape(ShapeContext& ctx) {
  ctx.RequireElements(kAxisTensor, 1);
  Shape out = ctx.InputShape(kX);
  const int axis = out.ResolveAxis(ctx.HasInput(kAxisTensor) ? ctx.Ints(kAxisTensor)[0] : ctx.params<int64_t>());
  for (int i = 1; i < ctx.InputCount(kX); ++i) {
    Shape other = ctx.InputShape(kX, i);
    const int64_t added = other.rank() == out.rank() ? std::exchange(other[axis], out[axis]) : 0;
    Require(other == out, "input {} is {} but input 0 is {}; they may differ only on axis {}", i, ctx.InputShape(kX, i),
            ctx.InputShape(kX), axis);
    out[axis] += added;
  }
  ctx.SetOutput(0, out);
  const int64_t row_elements = ctx.OutputType(0).Strides()[axis] * out[axis];
  ctx.SetPlan(Rows{row_elements == 0 ? 0 : out.numel() / row_elements});
}

void ConcatCpu(const KernelContext& ctx) {
  const int64_t rows = ctx.plan<Rows>().count;
  if (rows == 0) return;
  const size_t row_bytes = ctx.OutputType(0).bytes() / rows;
  if (rows == 1) {
    char* out = ctx.Output<char>(0);
    for (int i = 0; i < ctx.InputCount(kX); out += ctx.InputType(kX, i++).bytes()) {
      ParallelCopy(ctx.team(), out, ctx.Input<void>(kX, i), ctx.InputType(kX, i).bytes());
    }
    return;
  }
  const double row_ns = 3.0 * ctx.InputCount(kX) + static_cast<double>(row_bytes) / 32;
  ctx.team().ParallelFor(rows, row_ns, [&](int64_t begin, int64_t end) {
    constexpr int64_t kBlockRows = 32;  // Finished while they are in the cache.
    for (; begin < end; begin += kBlockRows) {
      char* out = ctx.Output<char>(0);
      for (int i = 0; i < ctx.InputCount(kX); ++i) {
        const size_t run = ctx.InputType(kX, i).bytes() / rows;
        const char* in = ctx.Input<char>(kX, i);
        for (int64_t row = begin; run > 0 && row < std::min(begin + kBlockRows, end); ++row) {
          std::memcpy(out + row * row_bytes, in + row * run, run);
        }
        out += run;
      }
    }
  });
}

}  // namespace

void AddConcatOp(OpRegistry& registry) {
  registry.Add({.type = "concat",
                .doc = "Joins tensors along an axis.",
                .inputs = {{"X", kList | kImage}, {"AxisTensor", kSizes}},
                .outputs = {{"Out", kImage}},
                .parse = [](const Attributes& attrs) { return std::any(attrs.Int("axis", 0)); },
                .infer_shape = InferShape,
                .flops = NoFlops,
                .kernels = {{.dtype = std::nullopt, .run = ConcatCpu}}});
}

}  // namespace scull::core
