// The ops that turn ids into rows.

#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/packs.h"
#include "operators/cuda/scatter_sum.h"
#include "operators/sequence/embedding.h"
#include "operators/tensor/one_hot.h"

namespace scull::core {
namespace embedding {
namespace {

struct Rows {
  DeviceIntegers ids;
  int64_t padding_id;
  int64_t table_rows;
  Complaint bad_id;  // Without a format if any id will do.

  SCULL_HOST_DEVICE int64_t Target(int64_t index) const {
    const int64_t id = ids[index];
    if (padding_id != kNoPadding && id == padding_id) return kNoTarget;
    if (id >= 0 && id < table_rows) return id;
    if (bad_id.format != nullptr) bad_id.Raise(index, id, table_rows);
    return kNoTarget;
  }
};

struct LookUp : Rows {
  Divider width;
  const float* table;
  float* out;

  template <int N>
  SCULL_HOST_DEVICE void At(int64_t index) const {
    const auto [entry, column] = width.Split(index);
    const int64_t row = Target(entry);
    (row != kNoTarget ? Pack<N>::Load(table + row * width.size() + column) : Pack<N>{}).Store(out + index);
  }
};

struct RowGradients : Rows {
  int64_t width;
  const float* gradient;

  SCULL_HOST_DEVICE float Term(int64_t /*block*/, int64_t entry, int64_t column) const {
    return gradient[entry * width + column];
  }
};

struct OneHot : Rows {
  float* out;
  Divider depth = table_rows;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    out[index] = Target(depth.Quotient(index)) == depth.Remainder(index) ? 1 : 0;
  }
};

Rows RowsOf(const KernelContext& ctx) {
  return {DeviceIntegers(ctx, kIds), ctx.params<Params>().padding_id, ctx.InputShape(kTable)[0],
          GpuOf(ctx).ComplaintOf(
              "in a lookup_table or lookup_table_v2, id {} is {} but the table has {} rows; check the ids")};
}

void LookUpGpu(const KernelContext& ctx) {
  const LookUp body{RowsOf(ctx), ctx.InputShape(kTable)[1], ctx.Input(kTable), ctx.Output(0)};
  LaunchPacks(GpuOf(ctx), ctx.OutputShape(0).numel(), body.width.size() % kQuad == 0 && HoldQuads(body.table, body.out),
              body);
}

void LookUpGradientGpu(const KernelContext& ctx) {
  const Shape& table = ctx.InputShape(kTable);
  ScatterSum(GpuOf(ctx), {1, ctx.InputShape(kIds).numel(), table[0], table[1]},
             RowGradients{RowsOf(ctx), table[1], ctx.Input(kOutGrad)}, ctx.Output(0));
}

void OneHotGpu(const KernelContext& ctx) {
  const auto& params = ctx.params<one_hot::OneHotParams>();
  const char* bad_class = "in a one_hot or one_hot_v2, the class {1} is outside the depth of {2}; check element {0}";
  const Rows classes{DeviceIntegers(ctx, 0), kNoPadding, params.depth,
                     GpuOf(ctx).ComplaintOf(params.allows_outsiders ? nullptr : bad_class)};
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(), OneHot{classes, ctx.Output(0)});
}

}  // namespace
}  // namespace embedding

void AddEmbeddingKernels(OpRegistry& registry) {
  using namespace embedding;
  AddGpuKernel(registry, {"lookup_table", "lookup_table_v2"}, {.run = LookUpGpu});
  AddGpuKernel(registry, {"lookup_table_grad", "lookup_table_v2_grad"}, {.run = LookUpGradientGpu});
  AddGpuKernel(registry, {"one_hot", "one_hot_v2"},
               {.dtype = kEveryType, .output_dtype = DataType::kFloat32, .run = OneHotGpu});
}

}  // namespace scull::core
