// The ops that turn ids into rows.

#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/engines.h"
#include "operators/sequence/embedding.h"
#include "operators/tensor/one_hot.h"

namespace scull::core {
namespace {

using namespace embedding;

constexpr int64_t kNoRow = -1;

struct Rows {
  DeviceIntegers ids;
  int64_t padding_id;
  int64_t table_rows;
  Complaint bad_id;  // Without a format if any id will do.

  SCULL_HOST_DEVICE int64_t operator[](int64_t index) const {
    const int64_t id = ids[index];
    if (padding_id != kNoPadding && id == padding_id) return kNoRow;
    if (id >= 0 && id < table_rows) return id;
    if (bad_id.format != nullptr) bad_id.Raise(index, id, table_rows);
    return kNoRow;
  }
};

struct LookUp {
  Rows rows;
  int64_t width;
  const float* table;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t row = rows[index / width];
    out[index] = row != kNoRow ? table[row * width + index % width] : 0;
  }
};

// The places that hold one id form a chain, which one thread then sums, with no atomics.
struct Link {
  int64_t next;
  bool is_first;
};

struct LinkEqualIds {
  DeviceIntegers ids;
  int64_t count;
  Link* links;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    int64_t before = index - 1;
    while (before >= 0 && ids[before] != ids[index]) --before;
    int64_t after = index + 1;
    while (after < count && ids[after] != ids[index]) ++after;
    links[index] = {after, before < 0};
  }
};

struct SumChains {
  Rows rows;
  int64_t count;
  int64_t width;
  const Link* links;
  const float* gradient;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t row = rows[index / width];
    if (row == kNoRow || !links[index / width].is_first) return;
    float sum = 0;
    for (int64_t at = index / width; at < count; at = links[at].next) sum += gradient[at * width + index % width];
    out[row * width + index % width] = sum;
  }
};

struct OneHot {
  Rows classes;
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    out[index] = classes[index / classes.table_rows] == index % classes.table_rows ? 1 : 0;
  }
};

Rows RowsOf(const KernelContext& ctx) {
  return {DeviceIntegers(ctx, kIds), ctx.params<Params>().padding_id, ctx.InputShape(kTable)[0],
          GpuOf(ctx).ComplaintOf(
              "in a lookup_table or lookup_table_v2, id {} is {} but the table has {} rows; check the ids")};
}

void LookUpGpu(const KernelContext& ctx) {
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(),
         LookUp{RowsOf(ctx), ctx.InputShape(kTable)[1], ctx.Input(kTable), ctx.Output(0)});
}

void LookUpGradientGpu(const KernelContext& ctx) {
  CudaDevice& gpu = GpuOf(ctx);
  const Rows rows = RowsOf(ctx);
  const int64_t count = ctx.InputShape(kIds).numel();
  const int64_t width = ctx.InputShape(kTable)[1];
  const DeviceScratch<Link> links(gpu, count);
  Fill(gpu, ctx.OutputShape(0).numel(), sizeof(float), 0, ctx.Output(0));
  Launch(gpu, count, LinkEqualIds{rows.ids, count, links.data()});
  Launch(gpu, count * width, SumChains{rows, count, width, links.data(), ctx.Input(kOutGrad), ctx.Output(0)});
}

void OneHotGpu(const KernelContext& ctx) {
  const auto& params = ctx.params<one_hot::OneHotParams>();
  const char* bad_class = "in a one_hot or one_hot_v2, the class {1} is outside the depth of {2}; check element {0}";
  const Rows classes{DeviceIntegers(ctx, 0), kNoPadding, params.depth,
                     GpuOf(ctx).ComplaintOf(params.allows_outsiders ? nullptr : bad_class)};
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(), OneHot{classes, ctx.Output(0)});
}

}  // namespace

void AddEmbeddingKernels(OpRegistry& registry) {
  AddGpuKernel(registry, {"lookup_table", "lookup_table_v2"}, {.run = LookUpGpu});
  AddGpuKernel(registry, {"lookup_table_grad", "lookup_table_v2_grad"}, {.run = LookUpGradientGpu});
  AddGpuKernel(registry, {"one_hot", "one_hot_v2"}, {.dtype = kEveryType, .run = OneHotGpu, .accepts = GivesFloats});
}

}  // namespace scull::core
