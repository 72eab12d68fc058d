#include <climits>

#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/engines.h"
#include "operators/math/matmul_plan.h"

namespace scull::core {
namespace {

using namespace matmul;

struct Zero {
  float* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const { out[index] = 0; }
};

// cuBLAS is column-major, and sees each of our matrices as its transpose. So it is asked for C' = B' * A'.
void MultiplyBatch(const KernelContext& ctx, const Plan& plan, const Product& product, float* out) {
  const int64_t size = product.m * product.n;
  if (size == 0 || product.k == 0) return Launch(GpuOf(ctx), plan.batch.numel() * size, Zero{out});
  Require(std::max({product.m, product.n, product.k}) <= INT_MAX,
          "a size is beyond cuBLAS's 2^31; use a smaller batch");
  const int m = static_cast<int>(product.m);
  const int n = static_cast<int>(product.n);
  const int k = static_cast<int>(product.k);
  for (int64_t index = 0; index < plan.batch.numel(); ++index) {
    GpuOf(ctx).Sgemm({.transpose_a = product.b_transposed,
                      .transpose_b = product.a_transposed,
                      .m = n,
                      .n = m,
                      .k = k,
                      .alpha = plan.alpha,
                      .a = ctx.Input(product.b) + plan.Offset(product.b, index),
                      .lda = product.b_transposed ? k : n,
                      .b = ctx.Input(product.a) + plan.Offset(product.a, index),
                      .ldb = product.a_transposed ? m : k,
                      .c = out + index * size,
                      .ldc = n});
  }
}

void MatmulGpu(const KernelContext& ctx) {
  MultiplyBatch(ctx, ctx.plan<Plan>(), ctx.plan<Plan>().forward, ctx.Output(0));
}

void MatmulGradGpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  for (const Operand operand : {kX, kY}) {
    if (!ctx.HasOutput(operand)) continue;
    if (const std::optional<Reduction> sum = plan.GradientSum(operand)) {
      const Memory unsummed(sum->sizes.numel() * sizeof(float), ctx.device().allocator());
      MultiplyBatch(ctx, plan, plan.Gradient(operand), unsummed.data<float>());
      ReduceSum(GpuOf(ctx), *sum, 1, unsummed.data<float>(), ctx.Output(operand));
    } else {
      MultiplyBatch(ctx, plan, plan.Gradient(operand), ctx.Output(operand));
    }
  }
}

}  // namespace

void AddMatmulKernels(OpRegistry& registry) {
  for (const std::string type : {"mul", "matmul", "matmul_v2", "bmm"}) {
    registry.AddKernel(type, OnGpu(MatmulGpu));
    registry.AddKernel(type + "_grad", OnGpu(MatmulGradGpu));
  }
}

}  // namespace scull::core
