// Paddle's CPU engine draws its numbers one after another. Here each element's number is a hash of its position and of
// a key, as in Steele, Lea and Flood's SplitMix, so all threads can draw at once.

#include "operators/creation/dropout.h"
#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/element_chain.h"

namespace scull::core {
namespace dropout {
namespace {

constexpr uint64_t kGoldenStep = 0x9e3779b97f4a7c15;

SCULL_HOST_DEVICE uint64_t Mix(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// The mask has a byte for each element.
template <int N>
using MaskBytes = std::conditional_t<N == 1, uint8_t, uint32_t>;

bool HoldsQuadsOfBytes(const uint8_t* mask) { return reinterpret_cast<uintptr_t>(mask) % kQuad == 0; }

// The key comes from the op's seed, or else from one word of the global engine's state, which is then stepped. So
// seeding, saving and restoring the engine work as they do on the CPU.
struct ChooseKey {
  static constexpr int kWord = 1;  // Of the first word, a Mersenne twister keeps only some bits.

  int64_t fixed_seed;
  const int32_t* seed_input;
  uint64_t* engine;
  uint64_t* key;

  SCULL_HOST_DEVICE void operator()(int64_t /*index*/) const {
    const int64_t seed = seed_input != nullptr ? *seed_input : fixed_seed;
    *key = Mix(engine != nullptr && seed == 0 ? engine[kWord] += kGoldenStep : seed);
  }
};

struct Drop {
  const uint64_t* key;
  uint64_t dropped_below;  // Of 32 random bits.
  float factor;
  const float* in;
  float* out;
  uint8_t* mask;

  template <int N>
  SCULL_HOST_DEVICE void At(int64_t index) const {
    Pack<N> values = Pack<N>::Load(in + index);
    uint32_t kept = 0;
    uint64_t bits = 0;
    SCULL_UNROLL
    for (int i = 0; i < N; ++i) {
      if (i % 2 == 0) bits = Mix(*key + (index + i) / 2 * kGoldenStep);
      const bool is_odd = (N == 1 ? index : i) % 2 != 0;
      const bool keeps = static_cast<uint32_t>(is_odd ? bits >> 32 : bits) >= dropped_below;
      values[i] = keeps ? values[i] * factor : 0;
      kept |= (keeps ? 1U : 0U) << 8 * i;
    }
    values.Store(out + index);
    if (mask != nullptr) *reinterpret_cast<MaskBytes<N>*>(mask + index) = kept;
  }
};

struct ApplyMask {
  float factor;
  const float* in;
  const uint8_t* mask;
  float* out;

  template <int N>
  SCULL_HOST_DEVICE void At(int64_t index) const {
    const auto values = Pack<N>::Load(in + index);
    const uint32_t kept = *reinterpret_cast<const MaskBytes<N>*>(mask + index);
    Pack<N>::Of([&](int i) {
      return values[i] * static_cast<float>(kept >> 8 * i & 0xff) * factor;
    }).Store(out + index);
  }
};

ElementOp DescribeInference(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  return {.activation = {.slope = params.upscales ? 1 : 1 - params.probability}};
}

float FactorOf(const Params& params) { return params.Divisor() > 0 ? 1 / params.Divisor() : 0; }

void DropoutGpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  if (params.is_test) return RunElementOp(ctx, DescribeInference(ctx));
  CudaDevice& gpu = GpuOf(ctx);
  auto* engine = ctx.Output<uint64_t>(kEngineOut);
  if (engine != nullptr) gpu.Copy(engine, ctx.Input<void>(kEngine), ctx.InputType(kEngine).bytes());
  const DeviceScratch<uint64_t> key(gpu, 1);
  Launch(gpu, 1, ChooseKey{params.seed, ctx.Input<int32_t>(kSeed), engine, key.data()});
  const Drop body{key.data(),       static_cast<uint64_t>(params.probability * 0x1p32),
                  FactorOf(params), ctx.Input(kX),
                  ctx.Output(kOut), ctx.Output<uint8_t>(kMask)};
  LaunchPacks(gpu, ctx.OutputShape(kOut).numel(), HoldQuads(body.in, body.out) && HoldsQuadsOfBytes(body.mask), body);
}

void GradientGpu(const KernelContext& ctx) {
  const auto& params = ctx.params<Params>();
  if (params.is_test) return RunElementOp(ctx, DescribeInference(ctx));
  const ApplyMask body{FactorOf(params), ctx.Input(kOutGrad), ctx.Input<uint8_t>(kMaskInput), ctx.Output(0)};
  LaunchPacks(GpuOf(ctx), ctx.OutputShape(0).numel(), HoldQuads(body.in, body.out) && HoldsQuadsOfBytes(body.mask),
              body);
}

}  // namespace
}  // namespace dropout

void AddDropoutKernels(OpRegistry& registry) {
  using namespace dropout;
  AddGpuKernel(registry, {"dropout"}, {.run = DropoutGpu});
  AddGpuKernel(registry, {"dropout_grad"}, {.run = GradientGpu});
}

}  // namespace scull::core
