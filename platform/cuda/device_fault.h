// A kernel cannot throw. The first thread to meet bad data fills this in, and the next wait throws. It lies in the
// host's memory.
#pragma once

#include <cstdint>

#include "platform/host_device.h"

namespace scull::core {

struct DeviceFault {
  const char* format = nullptr;  // The host's, with {} for some of the values. It lives for ever.
  int64_t values[3] = {};
};

// A fault that a kernel may raise.
struct Complaint {
  unsigned* is_raised;  // In the device's memory, where later kernels can afford to look.
  DeviceFault* fault;
  const char* format;

  SCULL_HOST_DEVICE void Raise(int64_t first, int64_t second, int64_t third) const {
#if defined(__CUDA_ARCH__)
    if (atomicExch(is_raised, 1U) != 0) return;
#else
    if (__atomic_exchange_n(is_raised, 1U, __ATOMIC_RELAXED) != 0) return;
#endif
    fault->format = format;
    fault->values[0] = first;
    fault->values[1] = second;
    fault->values[2] = third;
  }
};

}  // namespace scull::core
