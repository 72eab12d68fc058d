#include "operators/creation/fill_constant.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/launch.h"

namespace scull::core {
namespace {

template <typename T>
struct Fill {
  T value;
  const T* value_tensor;
  T* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    out[index] = value_tensor != nullptr ? *value_tensor : value;
  }
};

// Only the elements' size matters.
template <typename T>
void FillAs(const KernelContext& ctx) {
  const auto value = static_cast<T>(ctx.params<fill_constant::Params>().value_bits);
  Launch(GpuOf(ctx), ctx.OutputShape(0).numel(),
         Fill<T>{value, ctx.Input<T>(fill_constant::kValueTensor), ctx.Output<T>(0)});
}

void FillGpu(const KernelContext& ctx) {
  using fill_constant::kValueTensor;
  Require(!ctx.HasInput(kValueTensor) || ctx.InputType(kValueTensor).dtype == ctx.OutputType(0).dtype,
          "on the GPU, ValueTensor must be {}; cast it first", NameOf(ctx.OutputType(0).dtype));
  const size_t size = SizeOf(ctx.OutputType(0).dtype);
  (size == 8 ? FillAs<uint64_t> : size == 4 ? FillAs<uint32_t> : size == 2 ? FillAs<uint16_t> : FillAs<uint8_t>)(ctx);
}

}  // namespace

void AddFillConstantKernel(OpRegistry& registry) { registry.AddKernel("fill_constant", OnGpu(FillGpu, std::nullopt)); }

}  // namespace scull::core
