#include "operators/cuda/gemm.h"

#include "operators/cuda/copies.h"

namespace scull::core {
namespace {

struct RoundToBfloat16 {
  const float* in;
  uint16_t* out;

  // To the nearest, and of two to the even one. A NaN must not be carried over into an infinity.
  SCULL_HOST_DEVICE static uint64_t Rounded(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof(bits));
    return std::isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
  template <int N>
  SCULL_HOST_DEVICE void At(int64_t index) const {
    const auto values = Pack<N>::Load(in + index);
    uint64_t halves = 0;
    SCULL_UNROLL
    for (int i = 0; i < N; ++i) halves |= Rounded(values[i]) << 16 * i;
    using Word = std::conditional_t<N == 1, uint16_t, uint64_t>;
    *reinterpret_cast<Word*>(out + index) = static_cast<Word>(halves);
  }
};

// Rounding takes a pass over both operands, which only a product of many rows and many columns repays.
Precision PrecisionFor(const CudaDevice& gpu, const DeviceGemm& product) {
  constexpr int64_t kFewestUses = 512;
  const bool repays = product.m * product.n >= kFewestUses * (product.m + product.n);
  return gpu.precision() == Precision::kBfloat16 && !repays ? Precision::kTf32 : gpu.precision();
}

// cuBLAS is column-major, and sees each of our matrices as its transpose. So it is asked for C' = B' * A'.
void CallLibrary(CudaDevice& gpu, const DeviceGemm& product, const Epilogue& epilogue, float* out) {
  const Precision precision = PrecisionFor(gpu, product);
  std::vector<DeviceScratch<uint16_t>> rounded;
  const auto operand = [&](const float* data, int64_t size, int64_t stride) -> const void* {
    if (precision != Precision::kBfloat16) return data;
    const int64_t count = size + (product.batch - 1) * stride;
    uint16_t* narrow = rounded.emplace_back(gpu, count).data();
    LaunchPacks(gpu, count, HoldQuads(data), RoundToBfloat16{data, narrow});
    return narrow;
  };
  gpu.Gemm({.transpose_a = product.b_transposed,
            .transpose_b = product.a_transposed,
            .m = Narrow(product.n),
            .n = Narrow(product.m),
            .k = Narrow(product.k),
            .batch = Narrow(product.batch),
            .a_stride = product.b_stride,
            .b_stride = product.a_stride,
            .has_c = epilogue.residual != nullptr,
            .has_bias = epilogue.bias != nullptr,
            .precision = precision},
           {product.alpha, operand(product.b, product.k * product.n, product.b_stride),
            operand(product.a, product.m * product.k, product.a_stride), epilogue.residual, epilogue.bias, out});
}

// cuBLASLt adds a bias and a residual. It has a ReLU too, but does not promise that a NaN passes through it.
bool LibraryHas(const Epilogue& epilogue) {
  return !epilogue.scale && !epilogue.shift && epilogue.activation.IsIdentity();
}

}  // namespace

void Multiply(CudaDevice& gpu, DeviceGemm product, float* out, const Epilogue& epilogue) {
  const int64_t count = product.batch * product.m * product.n;
  if (count == 0) return;
  if (product.b_stride == 0 && product.a_stride == product.m * product.k && !product.a_transposed)
    product.m *= std::exchange(product.batch, 1);
  if (product.k > 0 && LibraryHas(epilogue)) return CallLibrary(gpu, product, epilogue, out);
  ProduceWithEpilogue(gpu, count, {epilogue, product.n}, out, [&](float* sums) {
    product.k > 0 ? CallLibrary(gpu, product, {}, sums) : Clear(gpu, count, sums);
  });
}

}  // namespace scull::core
