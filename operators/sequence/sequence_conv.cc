// A convolution along each sequence: every row's window is laid out as one long row, and those multiply the filter.
#include "framework/op/op_registry.h"
#include "operators/cpu/gemm/typed_gemm.h"
#include "operators/cpu/parallel.h"
#include "operators/packed_kernels.h"
#include "operators/rows.h"
#include "operators/sequence/packed_matrix.h"
#include "operators/typed_kernels.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace sequence_conv {
namespace {

// The first three are also the gradient's outputs.
enum { kX, kFilter, kPadding, kOutGrad };

struct Params {
  int64_t RowsBefore() const { return std::max<int64_t>(0, -start); }
  int64_t RowsAfter() const { return std::max<int64_t>(0, start + length - 1); }

  int64_t start;
  int64_t length;
};

void Resolve(OpDesc& op, Release /*release*/) {
  if (op.attrs.Bool("paddingTrainable", false)) {
    Require(op.inputs.contains("PaddingData"), "paddingTrainable is set, but its input PaddingData is missing");
  } else {
    op.inputs.erase("PaddingData");
    op.outputs.erase("PaddingData@GRAD");
  }
}

std::any Parse(const Attributes& attrs) {
  Require(attrs.Int("contextStride", 1) == 1, "contextStride must be 1");
  const Params params{attrs.Int("contextStart", 0), attrs.Int("contextLength", 0)};
  Require(params.length > 0 && params.length <= INT32_MAX && params.start >= INT32_MIN && params.start <= INT32_MAX,
          "the window has {} rows from {} on; it must have one at least, and both must fit in 32 bits", params.length,
          params.start);
  return params;
}

Shape ResultShape(const ShapeContext& ctx) {
  const auto& params = ctx.params<Params>();
  const Shape& x = ctx.InputOfRank(kX, 2);
  const Shape& filter = ctx.InputOfRank(kFilter, 2);
  ctx.Sequences(kX);
  const TensorType windows{.shape = {x[0], params.length, x[1]}};
  windows.RequireValid();
  ctx.RequireShape(kFilter, {RowWidth(windows.shape), filter[1]});
  ctx.RequireShape(kPadding, {params.RowsBefore() + params.RowsAfter(), x[1]});
  return {x[0], filter[1]};
}

void InferShape(ShapeContext& ctx) { ctx.SetOutput(0, ResultShape(ctx)); }

void InferGradShape(ShapeContext& ctx) {
  ctx.RequireShape(kOutGrad, ResultShape(ctx));
  for (const int slot : {kX, kFilter, kPadding}) SetOutputLike(ctx, slot, slot);
}

int64_t Flops(const OpContext& ctx) {
  return FlopsOf(2.0 * static_cast<double>(ctx.InputShape(kX)[0]) *
                 static_cast<double>(ctx.InputShape(kFilter).numel()));
}

// Calls visit(the offset in the windows, the input that it shows, the offset in that) for each row of each window.
void ForEachTap(const KernelContext& ctx, FunctionRef<void(int64_t, int, int64_t)> visit) {
  const auto& params = ctx.params<Params>();
  const Lod::Level& offsets = ctx.InputType(kX).lod.innermost();
  const int64_t width = ctx.InputShape(kX)[1];
  for (int64_t sequence = 0, to = 0; sequence < SequenceCount(offsets) && width > 0; ++sequence) {
    const int64_t begin = offsets[sequence];
    const int64_t end = offsets[sequence + 1];
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t from = row + params.start; from < row + params.start + params.length; ++from, to += width) {
        if (from >= begin && from < end) {
          visit(to, kX, from * width);
        } else {
          visit(to, kPadding, (params.RowsBefore() + from - (from < begin ? begin : end)) * width);
        }
      }
    }
  }
}

template <typename T>
void FillWindows(const KernelContext& ctx, T* windows) {
  const int64_t width = ctx.InputShape(kX)[1];
  ForEachTap(ctx, [&](int64_t to, int slot, int64_t from) {
    if (ctx.HasInput(slot)) {
      std::copy_n(ctx.Input<T>(slot) + from, width, windows + to);
    } else {
      std::fill_n(windows + to, width, T{0});
    }
  });
}

template <typename T>
PackedMatrix<T> Filter(const KernelContext& ctx) {
  return {ctx.InputShape(kFilter)[0], ctx.InputShape(kFilter)[1]};
}

template <typename T>
void PackCpu(const KernelContext& ctx, Memory& packed) {
  packed.Reserve(Filter<T>(ctx).Elements() * sizeof(T));
  Filter<T>(ctx).Pack(ctx.team(), ctx.Input<T>(kFilter), false, nullptr, packed.data<T>());
}

template <typename T>
void ForwardCpu(const KernelContext& ctx) {
  if (ctx.OutputShape(0).numel() == 0) return;
  const int64_t rows = ctx.InputShape(kX)[0];
  const Scratch<T> windows(rows * Filter<T>(ctx).depth);
  FillWindows(ctx, windows.data());
  Filter<T>(ctx).Multiply(ctx.team(), ctx.packed<T>(), rows, windows.data(), ctx.Output<T>(0));
}

template <typename T>
void BackwardCpu(const KernelContext& ctx) {
  const int64_t rows = ctx.InputShape(kX)[0];
  const auto [depth, columns] = Filter<T>(ctx);
  if (depth == 0) return;
  const T* out_grad = ctx.Input<T>(kOutGrad);
  const Scratch<T> windows(rows * depth);
  if (ctx.HasOutput(kFilter)) {
    FillWindows(ctx, windows.data());
    TypedGemm<T>(ctx.team(), depth, columns, rows, windows.data(), true, out_grad, false, ctx.Output<T>(kFilter));
  }
  if (!ctx.HasOutput(kX) && !ctx.HasOutput(kPadding)) return;
  TypedGemm<T>(ctx.team(), rows, depth, columns, out_grad, false, ctx.Input<T>(kFilter), true, windows.data());
  for (const int slot : {kX, kPadding}) {
    if (ctx.HasOutput(slot)) std::fill_n(ctx.Output<T>(slot), ctx.OutputShape(slot).numel(), T{0});
  }
  const int64_t width = ctx.InputShape(kX)[1];
  ForEachTap(ctx, [&](int64_t from, int slot, int64_t to) {
    if (ctx.HasOutput(slot)) AddRow(windows.data() + from, width, ctx.Output<T>(slot) + to);
  });
}

}  // namespace
}  // namespace sequence_conv

void AddSequenceConvOps(OpRegistry& registry) {
  using namespace sequence_conv;
  registry.Add({.type = "sequence_conv",
                .doc = "A convolution along each sequence, padded with zeros or with learned rows.",
                .inputs = {"X", {"Filter", kWeight}, {"PaddingData", kOptional}},
                .outputs = {"Out"},
                .resolve = Resolve,
                .parse = Parse,
                .infer_shape = InferShape,
                .flops = Flops,
                .algorithm = GemmAlgorithm,
                .gradient = "sequence_conv_grad",
                .kernels = SCULL_PACKED_FLOAT_KERNELS(ForwardCpu, PackCpu)});
  registry.Add({.type = "sequence_conv_grad",
                .doc = "The gradients of sequence_conv.",
                .inputs = {"X", "Filter", {"PaddingData", kOptional}, "Out@GRAD"},
                .outputs = {{"X@GRAD", kOptional}, {"Filter@GRAD", kOptional}, {"PaddingData@GRAD", kOptional}},
                .resolve = Resolve,
                .parse = Parse,
                .infer_shape = InferGradShape,
                .flops = [](const OpContext& ctx) { return 2 * Flops(ctx); },
                .algorithm = GemmAlgorithm,
                .kernels = SCULL_FLOAT_KERNELS(BackwardCpu)});
}

}  // namespace scull::core
