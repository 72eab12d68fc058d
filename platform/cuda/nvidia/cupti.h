// CUPTI's activity tracing, which belongs to the whole process. The library is loaded at the first Start, so that
// programs run without it, and so that other tools can have it while scull is not recording.
#pragma once

#include "platform/cuda/cuda_api.h"

namespace scull::core::cupti {

void Start();
TraceRecords Flush(bool stop);
// Only after a Start has succeeded.
void PushLaunch(uint32_t launch) noexcept;
void PopLaunch() noexcept;

}  // namespace scull::core::cupti
