// The ops by which data-parallel replicas share their gradients. The pass AddAllReduces places them.
#include "operators/control/all_reduce.h"

#include <cstring>

#include "framework/op/op_registry.h"
#include "operators/cpu/parallel.h"
#include "operators/stored_elements.h"
#include "operators/typed_kernels.h"

namespace scull::core {
namespace all_reduce {
namespace {

enum { kOut, kDone };
enum { kLike = 1 };
enum { kGradient = 1 };

TensorType TokenType() { return {DataType::kFloat32, {1}}; }

void InferSeed(ShapeContext& ctx) {
  ctx.SetOutputType(kOut, ctx.params<LossSeed>().type);
  ctx.SetOutputType(kDone, TokenType());
}

void SeedCpu(const KernelContext& ctx) {
  const double seed = WeightedSeed(ctx);
  if (ctx.OutputType(kOut).dtype == DataType::kFloat64) {
    *ctx.Output<double>(kOut) = seed;
  } else {
    Require(ctx.OutputType(kOut).dtype == DataType::kFloat32, "the loss is not float32 or float64; cast it to either");
    *ctx.Output(kOut) = static_cast<float>(seed);
  }
}

void InferBucket(ShapeContext& ctx) {
  int64_t elements = 0;
  for (int i = 0; i < ctx.InputCount(0); ++i) elements += ctx.InputShape(0, i).numel();
  ctx.SetOutputType(kOut, ctx.InputCount(0) == 1 ? ctx.InputType(0) : TensorType{ctx.InputType(0).dtype, {elements}});
  ctx.SetOutputType(kDone, TokenType());
}

template <typename T>
void BeginSumOfOutput(const KernelContext& ctx) {
  const auto add = [](const std::byte* from, size_t count, std::byte* to) {
    AddRow(reinterpret_cast<const T*>(from), static_cast<int64_t>(count), reinterpret_cast<T*>(to));
  };
  ReplicaOf(ctx).BeginSum(
      {ctx.Output<std::byte>(kOut), static_cast<size_t>(ctx.OutputShape(kOut).numel()), sizeof(T), add});
}

template <typename T>
void BeginCpu(const KernelContext& ctx) {
  Pack(ctx, [&](void* to, const void* from, size_t bytes) { ParallelCopy(ctx.team(), to, from, bytes); });
  BeginSumOfOutput<T>(ctx);
}

// A replica that only repeats another's sample adds nothing. It takes no part of the others' gradient either, since it
// would pass that on to the parameters a second time.
void SumStatisticsCpu(const KernelContext& ctx) {
  const bool is_spare = ReplicaOf(ctx).share == 0;
  const int64_t count = ctx.OutputShape(kOut).numel();
  auto* totals = ctx.Output<double>(kOut);
  for (int64_t i = 0; i < count; ++i) totals[i] = is_spare ? 0 : ctx.Input<double>(0)[i];
  BeginSumOfOutput<double>(ctx);
  ReplicaOf(ctx).FinishSums();
  if (ctx.HasInput(kGradient) && is_spare) std::fill_n(totals, count, 0.0);
}

void InferSums(ShapeContext& ctx) {
  for (int i = 0; i < ctx.InputCount(kLike); ++i) ctx.SetOutputType(kOut, ctx.InputType(kLike, i), i);
  ctx.SetOutputType(kDone, TokenType());
}

void WaitCpu(const KernelContext& ctx) {
  ReplicaOf(ctx).FinishSums();
  Unpack(ctx, [&](void* to, const void* from, size_t bytes) { ParallelCopy(ctx.team(), to, from, bytes); });
}

// In the replicas' order, the rows are those that the whole batch would have given.
void GatherRowsCpu(const KernelContext& ctx) {
  TensorType type = ctx.InputType(0);
  const size_t row_bytes = RowWidth(type.shape) * SizeOf(type.dtype);
  std::string own(ctx.Input<char>(0), type.stored_rows * sizeof(int64_t));
  own.append(ctx.Input<char>(0) + type.RowsOffset(), type.stored_rows * row_bytes);
  const std::vector<std::string> parts = ReplicaOf(ctx).AllGather(own);
  const auto rows_in = [&](const std::string& part) { return part.size() / (sizeof(int64_t) + row_bytes); };
  type.stored_rows = 0;
  for (const std::string& part : parts) type.stored_rows += static_cast<int64_t>(rows_in(part));

  ctx.AllocateOutput(kDone, TokenType());
  char* numbers = ctx.AllocateOutput<char>(kOut, type);
  char* rows = numbers + type.RowsOffset();
  for (const std::string& part : parts) {
    const size_t number_bytes = rows_in(part) * sizeof(int64_t);
    numbers += part.copy(numbers, number_bytes);
    rows += part.copy(rows, part.size(), number_bytes);
  }
}

void Add(OpRegistry& registry, OpDef op) {
  op.doc += " Inserted by scull.";
  op.inputs.emplace_back("After", kOptional | kAnyType);
  op.outputs.emplace_back("Done");
  op.resolve = [](OpDesc& /*op*/, Release /*release*/) { Fail("no such op"); };
  op.flops = NoFlops;
  op.role = Role::kCollective;
  registry.Add(std::move(op));
}

}  // namespace
}  // namespace all_reduce

void AddAllReduceOps(OpRegistry& registry) {
  using namespace all_reduce;
  Add(registry, {.type = "scale_loss_grad",
                 .doc = "The gradient of a place's loss, weighted by its part of the batch.",
                 .inputs = {{"Averaged", kOptional | kAnyType | kShapeOnly}},
                 .outputs = {"Out"},
                 .infer_shape = InferSeed,
                 .kernels = {{.dtype = std::nullopt, .run = SeedCpu}}});
  Add(registry, {.type = "all_reduce",
                 .doc = "Lays gradients end to end, and begins to sum them over the places and ranks.",
                 .inputs = {{"X", kList}},
                 .outputs = {"Bucket"},
                 .infer_shape = InferBucket,
                 .in_place = {{0, kOut, /*broadcasts=*/true}},
                 .kernels = SCULL_FLOAT_KERNELS(BeginCpu)});
  Add(registry, {.type = "all_reduce_wait",
                 .doc = "Waits for that sum, and takes it apart.",
                 .inputs = {"Bucket", {"Like", kList | kShapeOnly}},
                 .outputs = {{"Out", kList}},
                 .infer_shape = InferSums,
                 .in_place = {{0, kOut, /*broadcasts=*/true}},
                 .kernels = {{.dtype = std::nullopt, .run = WaitCpu}}});
  Add(registry, {.type = "all_reduce_statistics",
                 .doc = "Sums a batch norm's statistics over the places and ranks, and waits for that.",
                 .inputs = {"Sums", {"Y@GRAD", kOptional | kAnyType | kShapeOnly}},
                 .outputs = {"Totals"},
                 .infer_shape = InferBucket,
                 .kernels = {{.dtype = DataType::kFloat64, .run = SumStatisticsCpu}}});
  Add(registry, {.type = "all_gather_rows",
                 .doc = "Joins the rows of a sparse gradient from all places and ranks.",
                 .inputs = {{"X", kSparse}},
                 .outputs = {"Out"},
                 .sizes_outputs = true,
                 .kernels = {{.dtype = std::nullopt, .run = GatherRowsCpu}}});
}

}  // namespace scull::core
