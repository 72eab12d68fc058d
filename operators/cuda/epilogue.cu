#include "operators/cuda/epilogue.h"

namespace scull::core {
namespace {

struct ApplyEpilogue {
  DeviceEpilogue epilogue;
  const float* in;
  float* out;

  template <int N>
  SCULL_HOST_DEVICE void At(int64_t index) const {
    epilogue.Of(Pack<N>::Load(in + index), index, epilogue.channels.Remainder(index)).Store(out + index);
  }
};

}  // namespace

void ProduceWithEpilogue(CudaDevice& gpu, int64_t count, const DeviceEpilogue& epilogue, float* out,
                         FunctionRef<void(float*)> produce) {
  if (count == 0) return;
  const DeviceScratch<> apart(gpu, epilogue.residual == out ? count : 0);
  float* produced = epilogue.residual == out ? apart.data() : out;
  produce(produced);
  if (!epilogue.HasWork()) return;
  LaunchPacks(gpu, count, epilogue.AllowsQuads() && HoldQuads(out), ApplyEpilogue{epilogue, produced, out});
}

}  // namespace scull::core
