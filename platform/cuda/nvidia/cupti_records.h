#pragma once

#include <cupti_activity.h>

#include <map>

#include "platform/cuda/cuda_api.h"

namespace scull::core::cupti {

// CUPTI fills only its newest version of each record.
#if CUDA_VERSION >= 13000
using KernelRecord = CUpti_ActivityKernel10;
using CopyRecord = CUpti_ActivityMemcpy6;
#else
using KernelRecord = CUpti_ActivityKernel9;
using CopyRecord = CUpti_ActivityMemcpy5;
#endif

inline constexpr CUpti_ExternalCorrelationKind kOurCorrelationKind = CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0;

// By mangled name, the short one that a timeline holds. A process has only so many kernels.
using KernelNames = std::map<std::string, std::string, std::less<>>;

// Adds what `record` says to `out`, if it is of a kind that we keep.
void Decode(const CUpti_Activity& record, KernelNames& names, TraceRecords& out);

}  // namespace scull::core::cupti
