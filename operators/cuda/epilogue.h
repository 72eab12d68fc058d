#pragma once

#include "operators/cuda/activations.h"
#include "operators/cuda/packs.h"

namespace scull::core {

// What the fusing passes add to a product or a convolution, in this order. Any pointer may be null.
struct Epilogue {
  Divider channels;  // The innermost axis.
  const float* biases = nullptr;
  const float* residual = nullptr;
  Activation activation;
  const float* last_scale = nullptr;  // These two are one number each.
  const float* last_shift = nullptr;

  bool HasWork() const { return biases || residual || last_scale || last_shift || !activation.IsIdentity(); }
  bool AllowsQuads() const { return channels.size() % kQuad == 0 && HoldQuads(biases, residual); }

  template <int N>
  SCULL_HOST_DEVICE Pack<N> Of(Pack<N> sums, int64_t index, int64_t channel) const {
    const auto bias = Pack<N>::LoadOr(0, biases, channel);
    const auto added = Pack<N>::LoadOr(0, residual, index);
    const float factor = last_scale != nullptr ? *last_scale : 1;
    const float shift = last_shift != nullptr ? *last_shift : 0;
    return Pack<N>::Of([&](int i) { return ActivationAt(activation, sums[i] + bias[i] + added[i]) * factor + shift; });
  }
};

// Calls produce(memory), and leaves in `out` the epilogue of what that wrote. The residual may lie in `out`.
void ProduceWithEpilogue(CudaDevice& gpu, int64_t count, const Epilogue& epilogue, float* out,
                         FunctionRef<void(float*)> produce);

}  // namespace scull::core
