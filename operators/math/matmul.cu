#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/gemm.h"
#include "operators/cuda/reductions.h"
#include "operators/math/matmul.h"

namespace scull::core {
namespace matmul {
namespace {

// From one of the operand's matrices to that of the next product, if that is always the same.
std::optional<int64_t> StrideOf(const Plan& plan, Operand operand) {
  if (operand == kOutGrad || plan.own_batch[operand] == plan.batch) return plan.MatrixSize(operand);
  return plan.own_batch[operand].numel() == 1 ? std::optional<int64_t>(0) : std::nullopt;
}

void MultiplyBatch(const KernelContext& ctx, const GemmShape& gemm, float* out, Epilogue epilogue = {}) {
  const auto& plan = ctx.plan<Plan>();
  const std::optional<int64_t> a_stride = StrideOf(plan, gemm.a);
  const std::optional<int64_t> b_stride = StrideOf(plan, gemm.b);
  const int64_t at_once = a_stride && b_stride ? plan.batch.numel() : 1;
  for (int64_t index = 0; index < plan.batch.numel(); index += at_once) {
    Multiply(GpuOf(ctx),
             {gemm.m, gemm.n, gemm.k, ctx.Input(gemm.a) + plan.Offset(gemm.a, index), gemm.a_transposed,
              ctx.Input(gemm.b) + plan.Offset(gemm.b, index), gemm.b_transposed, plan.alpha, at_once,
              a_stride.value_or(0), b_stride.value_or(0)},
             out + index * gemm.m * gemm.n, epilogue);
    if (epilogue.residual != nullptr) epilogue.residual += at_once * gemm.m * gemm.n;
  }
}

void MatmulGpu(const KernelContext& ctx) {
  MultiplyBatch(ctx, ctx.plan<Plan>().forward, ctx.Output(0), ctx.epilogue());
}

void MatmulGradGpu(const KernelContext& ctx) {
  const auto& plan = ctx.plan<Plan>();
  CudaDevice& gpu = GpuOf(ctx);
  const auto gradient_of = [&](Operand operand) {
    const std::optional<Reduction> sum = plan.GradientSum(operand);
    const DeviceScratch<> unsummed(gpu, sum ? sum->sizes.numel() : 0);
    MultiplyBatch(ctx, plan.Gradient(operand), sum ? unsummed.data() : ctx.Output(operand));
    if (sum) ReduceSum(gpu, *sum, 1, unsummed.data(), ctx.Output(operand));
  };
  if (ctx.HasOutput(kX) && ctx.HasOutput(kY)) return gpu.SideBySide([&] { gradient_of(kX); }, [&] { gradient_of(kY); });
  for (const Operand operand : {kX, kY}) {
    if (ctx.HasOutput(operand)) gradient_of(operand);
  }
}

}  // namespace
}  // namespace matmul

void AddMatmulKernels(OpRegistry& registry) {
  using namespace matmul;
  AddGpuKernel(registry, {"mul", "matmul", "matmul_v2", "bmm"}, {.run = MatmulGpu, .library = "cuBLAS"});
  AddGpuKernel(registry, {"mul_grad", "matmul_grad", "matmul_v2_grad", "bmm_grad"},
               {.run = MatmulGradGpu, .library = "cuBLAS"});
}

}  // namespace scull::core
