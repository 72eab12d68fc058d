#include <cmath>

#include "framework/op/op_registry.h"
#include "operators/cpu/parallel.h"
#include "operators/cpu/reduce.h"
#include "operators/rows.h"
#include "operators/scalar_math.h"
#include "operators/sequence/sequence_pool.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace sequence_pool {
namespace {

std::any Parse(const Attributes& attrs) {
  return Params{static_cast<Pool>(attrs.Choice("pooltype", {"AVERAGE", "SUM", "SQRT", "MAX", "FIRST", "LAST"})),
                attrs.Float("pad_value", 0)};
}

void Resolve(OpDesc& op, Release /*release*/) {
  if (op.attrs.String("pooltype", "") == "MAX") return;
  op.inputs.erase("MaxIndex");
  op.outputs.erase("MaxIndex");
}

Shape PooledShape(const ShapeContext& ctx) { return WithRows(ctx.InputShape(kX), SequenceCount(ctx.Sequences(kX))); }

void InferShape(ShapeContext& ctx) {
  const Shape shape = PooledShape(ctx);
  const TensorType& x = ctx.InputType(kX);
  const std::vector<Lod::Level>& levels = x.lod.levels();
  ctx.SetOutputType(kOut, {.dtype = x.dtype, .shape = shape, .lod = Lod({levels.begin(), levels.end() - 1})});
  ctx.SetOutputType(kMaxIndex, {DataType::kInt32, shape});
}

void InferGradShape(ShapeContext& ctx) {
  ctx.RequireElements(kOutGrad, PooledShape(ctx).numel());
  if (ctx.params<Params>().pool == Pool::kMax) {
    Require(ctx.HasInput(kSavedMaxIndex) && ctx.InputType(kSavedMaxIndex).dtype == DataType::kInt32,
            "the gradient of MAX needs an int32 MaxIndex");
    ctx.RequireShape(kSavedMaxIndex, PooledShape(ctx));
  }
  SetOutputLike(ctx, 0, kX);
}

int64_t PooledElements(const OpContext& ctx) {
  const Pool pool = ctx.params<Params>().pool;
  return (pool == Pool::kFirst || pool == Pool::kLast ? ctx.OutputShape(kOut) : ctx.InputShape(kX)).numel();
}

void ForEachSequence(const KernelContext& ctx, FunctionRef<void(int64_t sequence, int64_t begin, int64_t end)> body) {
  const Lod::Level& offsets = ctx.InputType(kX).lod.innermost();
  const int64_t sequences = SequenceCount(offsets);
  if (sequences == 0 || RowWidth(ctx.InputShape(kX)) == 0) return;
  const double sequence_ns =
      10 + 0.5 * static_cast<double>(ctx.InputShape(kX).numel()) / static_cast<double>(sequences);
  ctx.team().ParallelFor(sequences, sequence_ns, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) body(i, offsets[i], offsets[i + 1]);
  });
}

// The first of equals wins. `where` may be null.
template <typename T>
void FindLargest(const T* x, int64_t begin, int64_t end, int64_t width, T* largest, int32_t* where) {
  std::copy_n(x + begin * width, width, largest);
  if (where != nullptr) std::fill_n(where, width, static_cast<int32_t>(begin));
  if constexpr (std::is_same_v<T, float>) {
    if (where == nullptr) return RaiseToRows(end - begin - 1, width, x + (begin + 1) * width, largest);
  }
  for (int64_t row = begin + 1; row < end; ++row) {
    const T* values = x + row * width;
    for (int64_t i = 0; where != nullptr && i < width; ++i) {
      where[i] = Beats(values[i], largest[i]) ? static_cast<int32_t>(row) : where[i];
    }
    if constexpr (std::is_same_v<T, float>) {
      RaiseToRows(1, width, values, largest);
    } else {
      std::transform(largest, largest + width, values, largest, Larger<T>);
    }
  }
}

template <typename T>
void PoolCpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  const int64_t width = RowWidth(ctx.InputShape(kX));
  ForEachSequence(ctx, [&](int64_t sequence, int64_t begin, int64_t end) {
    T* out = ctx.Output<T>(kOut) + sequence * width;
    int32_t* where = Advance(ctx.Output<int32_t>(kMaxIndex), sequence * width);
    if (begin == end) {
      std::fill_n(out, width, T{params.pad_value});
      if (where != nullptr) std::fill_n(where, width, -1);
    } else if (params.pool == Pool::kMax) {
      FindLargest(ctx.Input<T>(kX), begin, end, width, out, where);
    } else {
      const WeightedRows rows(params.pool, begin, end);
      SumRows(ctx.Input<T>(kX) + rows.first * width, rows.count, width, out);
      for (int64_t i = 0; i < width; ++i) out[i] /= static_cast<T>(rows.divisor);
    }
  });
}

template <typename T>
void PoolGradCpu(const KernelContext& ctx) {
  const Pool pool = ctx.params<Params>().pool;
  const int64_t width = RowWidth(ctx.InputShape(kX));
  T* out = ctx.Output<T>(0);
  ForEachSequence(ctx, [&](int64_t sequence, int64_t begin, int64_t end) {
    if (begin == end) return;
    const T* gradient = ctx.Input<T>(kOutGrad) + sequence * width;
    std::fill(out + begin * width, out + end * width, T{0});
    if (pool == Pool::kMax) {
      const int32_t* where = ctx.Input<int32_t>(kSavedMaxIndex) + sequence * width;
      for (int64_t i = 0; i < width; ++i) {
        Require(where[i] >= begin && where[i] < end,
                "MaxIndex names row {}, which is outside sequence {}; it must come from sequence_pool", where[i],
                sequence);
        out[where[i] * width + i] = gradient[i];
      }
      return;
    }
    const WeightedRows rows(pool, begin, end);
    T* first = out + rows.first * width;
    for (int64_t i = 0; i < width; ++i) first[i] = gradient[i] / static_cast<T>(rows.divisor);
    for (int64_t row = 1; row < rows.count; ++row) std::copy_n(first, width, first + row * width);
  });
}

}  // namespace
}  // namespace sequence_pool

void AddSequencePoolOps(OpRegistry& registry) {
  using namespace sequence_pool;
  registry.Add(
      {.type = "sequence_pool",
       .doc = "One row for each sequence: its mean, sum, sum over the root of its length, maximum, first or last.",
       .inputs = {"X"},
       .outputs = {"Out", {"MaxIndex", kOptional}},
       .resolve = Resolve,
       .parse = Parse,
       .infer_shape = InferShape,
       .flops = PooledElements,
       .touched = [](const OpContext& ctx, int /*slot*/) { return PooledElements(ctx); },
       .gradient = "sequence_pool_grad",
       .kernels = SCULL_FLOAT_KERNELS(PoolCpu)});
  registry.Add({.type = "sequence_pool_grad",
                .doc = "The gradient of sequence_pool.",
                .inputs = {{"X", kShapeOnly}, "Out@GRAD", {"MaxIndex", kOptional | kAnyType}},
                .outputs = {"X@GRAD"},
                .resolve = Resolve,
                .parse = Parse,
                .infer_shape = InferGradShape,
                .kernels = SCULL_FLOAT_KERNELS(PoolGradCpu)});
}

}  // namespace scull::core
