#include "platform/cuda/nvidia/gemm.h"

#include <cublasLt.h>

#include "platform/error.h"

namespace scull::core {
namespace {

constexpr size_t kMostWorkspaceBytes = size_t{32} << 20;  // What NVIDIA advises for Hopper, and enough before it.

void Check(cublasStatus_t status, const char* doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  Fail("cuBLAS failed in {}: {}; check the GPU with nvidia-smi, or use --device=cpu", doing,
       cublasLtGetStatusString(status));
}

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

template <typename Handle, typename... Arguments>
Owned<Handle> Create(cublasStatus_t (*destroy)(Handle), cublasStatus_t (*create)(Handle*, Arguments...),
                     std::type_identity_t<Arguments>... arguments) {
  Handle made = nullptr;
  Check(create(&made, arguments...), "creating a handle or descriptor");
  return {made, destroy};
}

template <typename Handle, typename Name, typename Value>
void Set(cublasStatus_t (*set)(Handle, Name, const void*, size_t), const Owned<Handle>& handle, Name name,
         const Value& value) {
  Check(set(handle.get(), name, static_cast<const void*>(&value), sizeof(Value)), "describing a product");
}

Owned<cublasLtMatrixLayout_t> Layout(cudaDataType type, bool is_transposed, int rows, int columns, int batch,
                                     int64_t stride) {
  if (is_transposed) std::swap(rows, columns);
  auto layout = Create(cublasLtMatrixLayoutDestroy, cublasLtMatrixLayoutCreate, type, rows, columns, rows);
  if (batch == 1) return layout;
  Set(cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch);
  Set(cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, stride);
  return layout;
}

cudaDataType OperandType(const GemmProblem& problem) {
  return problem.precision == Precision::kBfloat16 ? CUDA_R_16BF : CUDA_R_32F;
}

class LtPlan final : public GemmPlan {
 public:
  LtPlan(cublasLtHandle_t handle, const GemmProblem& p)
      : handle_(handle),
        problem_(p),
        operation_(Create(cublasLtMatmulDescDestroy, cublasLtMatmulDescCreate,
                          p.precision == Precision::kTf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
                          CUDA_R_32F)),
        a_(Layout(OperandType(p), p.transpose_a, p.m, p.k, p.batch, p.a_stride)),
        b_(Layout(OperandType(p), p.transpose_b, p.k, p.n, p.batch, p.b_stride)),
        d_(Layout(CUDA_R_32F, false, p.m, p.n, p.batch, int64_t{p.m} * p.n)) {
    const auto set = cublasLtMatmulDescSetAttribute;
    Set(set, operation_, CUBLASLT_MATMUL_DESC_TRANSA, p.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N);
    Set(set, operation_, CUBLASLT_MATMUL_DESC_TRANSB, p.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N);
    Set(set, operation_, CUBLASLT_MATMUL_DESC_EPILOGUE,
        p.has_bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT);
    // The heuristics look at the bias's address, though only for its alignment.
    if (p.has_bias) Set(set, operation_, CUBLASLT_MATMUL_DESC_BIAS_POINTER, static_cast<uintptr_t>(p.alignment));
    Choose();
  }

  size_t workspace_bytes() const override { return chosen_.workspaceSize; }

  void Run(const GemmOperands& operands, void* workspace, Stream stream) const override {
    if (problem_.has_bias) {
      Set(cublasLtMatmulDescSetAttribute, operation_, CUBLASLT_MATMUL_DESC_BIAS_POINTER, operands.bias);
    }
    const float beta = problem_.has_c ? 1 : 0;
    Check(cublasLtMatmul(handle_, operation_.get(), &operands.alpha, operands.a, a_.get(), operands.b, b_.get(), &beta,
                         problem_.has_c ? operands.c : operands.d, d_.get(), operands.d, d_.get(), &chosen_.algo,
                         workspace, chosen_.workspaceSize, static_cast<cudaStream_t>(stream)),
          "cublasLtMatmul");
  }

 private:
  void Choose() {
    const auto preference = Create(cublasLtMatmulPreferenceDestroy, cublasLtMatmulPreferenceCreate);
    const auto set = cublasLtMatmulPreferenceSetAttribute;
    Set(set, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostWorkspaceBytes);
    for (const auto name : {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                            CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
      Set(set, preference, name, problem_.alignment);
    }
    int found = 0;
    Check(cublasLtMatmulAlgoGetHeuristic(handle_, operation_.get(), a_.get(), b_.get(), d_.get(), d_.get(),
                                         preference.get(), 1, &chosen_, &found),
          "choosing an algorithm");
    Require(found > 0, "cuBLAS has no algorithm for a product of {} x {} by {} x {}; use --device=cpu", problem_.n,
            problem_.k, problem_.k, problem_.m);
  }

  cublasLtHandle_t handle_;
  const GemmProblem problem_;
  const Owned<cublasLtMatmulDesc_t> operation_;
  const Owned<cublasLtMatrixLayout_t> a_;
  const Owned<cublasLtMatrixLayout_t> b_;
  const Owned<cublasLtMatrixLayout_t> d_;
  cublasLtMatmulHeuristicResult_t chosen_{};
};

class LtBlas final : public Blas {
 public:
  std::unique_ptr<GemmPlan> Plan(const GemmProblem& problem) override {
    return std::make_unique<LtPlan>(handle_.get(), problem);
  }

 private:
  const Owned<cublasLtHandle_t> handle_ = Create(cublasLtDestroy, cublasLtCreate);
};

}  // namespace

std::unique_ptr<Blas> OpenBlas() { return std::make_unique<LtBlas>(); }

}  // namespace scull::core
