// Embeddings, and the ops on their sparse gradients.
#include "operators/sequence/embedding.h"
#include "framework/op/op_registry.h"
#include "operators/cpu/parallel.h"
#include "operators/rows.h"
#include "operators/sequence/merged_rows.h"
#include "operators/stored_elements.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace embedding {
namespace {

template <bool kReplacesLastAxis>
std::any Parse(const Attributes& attrs) {
  return Params{kReplacesLastAxis, attrs.Int("padding_idx", kNoPadding), attrs.Bool("is_sparse", false)};
}

Shape EmbeddedShape(const ShapeContext& ctx) {
  const int64_t width = ctx.InputOfRank(kTable, 2)[1];
  IntegerInput::Check(ctx, kIds, "Ids");
  Shape shape = ctx.InputShape(kIds);
  if (ctx.params<Params>().replaces_last_axis) {
    Require(shape.rank() > 0 && shape.back() == 1, "Ids has the shape {}; its last size must be 1", shape);
    shape = shape.Axes(0, shape.rank() - 1);
  }
  shape.push_back(width);
  return shape;
}

void InferShape(ShapeContext& ctx) { ctx.SetOutput(0, EmbeddedShape(ctx)); }

void InferGradShape(ShapeContext& ctx) {
  ctx.RequireElements(kOutGrad, EmbeddedShape(ctx).numel());
  TensorType type{ctx.InputType(kTable).dtype, ctx.InputShape(kTable)};
  if (ctx.params<Params>().sparse) {
    type.form = Form::kSparseRows;
    type.stored_rows = ctx.InputShape(kIds).numel();
  }
  ctx.SetOutputType(0, type);
}

class Ids {
 public:
  explicit Ids(const KernelContext& ctx)
      : ids_(ctx, kIds), padding_id_(ctx.params<Params>().padding_id), table_rows_(ctx.InputShape(kTable)[0]) {}

  bool IsPadding(int64_t index) const { return padding_id_ != kNoPadding && ids_[index] == padding_id_; }
  int64_t Row(int64_t index) const {
    Require(ids_[index] >= 0 && ids_[index] < table_rows_,
            "id {} is {} but the table has {} rows; it must be from 0 to {}", index, ids_[index], table_rows_,
            table_rows_ - 1);
    return ids_[index];
  }

 private:
  IntegerInput ids_;
  int64_t padding_id_;
  int64_t table_rows_;
};

void LookUpCpu(const KernelContext& ctx) {
  const Ids ids(ctx);
  const int64_t width = ctx.InputShape(kTable)[1];
  const size_t bytes = width * SizeOf(ctx.InputType(kTable).dtype);
  const double row_ns = 10 + static_cast<double>(width) * kStreamedElementNs;
  ctx.team().ParallelFor(ctx.InputShape(kIds).numel(), row_ns, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      char* out = ctx.Output<char>(0) + i * bytes;
      if (ids.IsPadding(i)) {
        std::fill_n(out, bytes, 0);
      } else {
        std::copy_n(ctx.Input<char>(kTable) + ids.Row(i) * bytes, bytes, out);
      }
    }
  });
}

template <typename T>
void LookUpGradCpu(const KernelContext& ctx) {
  const Ids ids(ctx);
  const int64_t count = ctx.InputShape(kIds).numel();
  const TensorType& type = ctx.OutputType(0);
  if (type.form == Form::kSparseRows) {
    // As in Paddle, only the dense gradient leaves the padding out.
    for (int64_t i = 0; i < count; ++i) ctx.Output<int64_t>(0)[i] = ids.Row(i);
    ParallelCopy(ctx.team(), ctx.Output<char>(0) + type.RowsOffset(), ctx.Input<T>(kOutGrad),
                 ctx.InputType(kOutGrad).bytes());
    return;
  }
  T* out = ctx.Output<T>(0);
  const int64_t width = type.shape[1];
  // Each thread sums into its own rows of the table, so the order of each sum is that of the ids.
  const int64_t shares = ctx.team().threads();
  const double total_ns = static_cast<double>(type.shape.numel() + count * width) * kStreamedElementNs;
  ctx.team().ParallelFor(shares, total_ns / static_cast<double>(shares), [&](int64_t begin, int64_t end) {
    const int64_t first_row = type.shape[0] * begin / shares;
    const int64_t end_row = type.shape[0] * end / shares;
    std::fill(out + first_row * width, out + end_row * width, T{0});
    // Listed first, since a branch on each id would be mispredicted half the time.
    const Scratch<int64_t> own(count + 1);
    int64_t owned = 0;
    for (int64_t i = 0; i < count; ++i) {
      own.data()[owned] = i;
      owned += !ids.IsPadding(i) &&
               static_cast<uint64_t>(ids.Row(i) - first_row) < static_cast<uint64_t>(end_row - first_row);
    }
    for (const int64_t i : std::span(own.data(), owned))
      AddRow(ctx.Input<T>(kOutGrad) + i * width, width, out + ids.Row(i) * width);
  });
}

void AddLookUp(OpRegistry& registry, const std::string& type, const char* doc, std::any (*parse)(const Attributes&)) {
  registry.Add({.type = type,
                .doc = doc,
                .inputs = {"W", {"Ids", kAnyType}},
                .outputs = {"Out"},
                .parse = parse,
                .infer_shape = InferShape,
                .flops = NoFlops,
                .touched = TouchesWhatItWrites,
                .gradient = type + "_grad",
                .role = Role::kLookUp,
                .kernels = {{.dtype = std::nullopt, .run = LookUpCpu}}});
  registry.Add({.type = type + "_grad",
                .doc = "The gradient of " + type + "; with is_sparse, only the rows that were looked up.",
                .inputs = {{"W", kShapeOnly}, {"Ids", kAnyType}, "Out@GRAD"},
                .outputs = {"W@GRAD"},
                .parse = parse,
                .infer_shape = InferGradShape,
                .flops = [](const OpContext& ctx) { return ctx.InputShape(kOutGrad).numel(); },
                .kernels = SCULL_FLOAT_KERNELS(LookUpGradCpu)});
}

void RequireSparse(ShapeContext& ctx) {
  Require(ctx.InputType(0).form == Form::kSparseRows,
          "X is dense; it must be the gradient of an embedding with is_sparse");
}

void MergeCpu(const KernelContext& ctx) {
  TensorType type = ctx.InputType(0);
  const MergedRows merged(type, ctx.Input<void>(0));
  // Paddle sorts the rows only if some repeat.
  if (std::ssize(merged.rows()) == type.stored_rows) {
    return ParallelCopy(ctx.team(), ctx.AllocateOutput<void>(0, type), ctx.Input<void>(0), type.bytes());
  }
  type.stored_rows = std::ssize(merged.rows());
  char* out = ctx.AllocateOutput<char>(0, type);
  std::ranges::copy(merged.rows(), reinterpret_cast<int64_t*>(out));
  std::copy(merged.Values(0), merged.Values(type.stored_rows), out + type.RowsOffset());
}

void InferStoredRows(ShapeContext& ctx) {
  RequireSparse(ctx);
  ctx.SetOutput(0, WithRows(ctx.InputShape(0), ctx.InputType(0).stored_rows));
}

void StoredRowsCpu(const KernelContext& ctx) {
  ParallelCopy(ctx.team(), ctx.Output<void>(0), ctx.Input<char>(0) + ctx.InputType(0).RowsOffset(),
               ctx.OutputType(0).bytes());
}

}  // namespace
}  // namespace embedding

void AddEmbeddingOps(OpRegistry& registry) {
  using namespace embedding;
  AddLookUp(registry, "lookup_table", "A row of the table for each id, in place of the ids' last axis.", Parse<true>);
  AddLookUp(registry, "lookup_table_v2", "A row of the table for each id, along a new axis.", Parse<false>);
  registry.Add(
      {.type = "merge_selected_rows",
       .doc = "Sums the repeated rows of a sparse tensor.",
       .inputs = {{"X", kSparse}},
       .outputs = {"Out"},
       .infer_shape = RequireSparse,
       .flops = [](const OpContext& ctx) { return StoredCount(ctx.InputType(0)); },
       .sizes_outputs = true,
       .kernels = {{.dtype = DataType::kFloat32, .run = MergeCpu}, {.dtype = DataType::kFloat64, .run = MergeCpu}}});
  registry.Add({.type = "get_tensor_from_selected_rows",
                .doc = "The rows that a sparse tensor stores.",
                .inputs = {{"X", kSparse}},
                .outputs = {"Out"},
                .infer_shape = InferStoredRows,
                .flops = NoFlops,
                .kernels = {{.dtype = std::nullopt, .run = StoredRowsCpu}}});
}

}  // namespace scull::core
