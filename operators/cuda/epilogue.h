#pragma once

#include "operators/cuda/activations.h"
#include "operators/cuda/packs.h"

namespace scull::core {

// An epilogue as a kernel applies it.
struct DeviceEpilogue : Epilogue {
  Divider channels;  // The innermost axis.

  bool HasWork() const { return bias || residual || scale || shift || !activation.IsIdentity(); }
  bool AllowsQuads() const { return channels.size() % kQuad == 0 && HoldQuads(bias, residual); }

  template <int N>
  SCULL_HOST_DEVICE Pack<N> Of(Pack<N> sums, int64_t index, int64_t channel) const {
    const auto biases = Pack<N>::LoadOr(0, bias, channel);
    const auto added = Pack<N>::LoadOr(0, residual, index);
    const float factor = scale != nullptr ? *scale : 1;
    const float offset = shift != nullptr ? *shift : 0;
    return Pack<N>::Of(
        [&](int i) { return ActivationAt(activation, sums[i] + biases[i] + added[i]) * factor + offset; });
  }
};

// Calls produce(memory), and leaves in `out` the epilogue of what that wrote. The residual may lie in `out`.
void ProduceWithEpilogue(CudaDevice& gpu, int64_t count, const DeviceEpilogue& epilogue, float* out,
                         FunctionRef<void(float*)> produce);

}  // namespace scull::core
