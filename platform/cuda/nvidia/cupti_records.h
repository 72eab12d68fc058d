#pragma once

#include <cupti_activity.h>

#include "platform/cuda/cuda_api.h"

namespace scull::core::cupti {

inline constexpr CUpti_ExternalCorrelationKind kOurCorrelationKind = CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0;

// Adds what `record` says to `out`, if it is of a kind that we keep.
void Decode(const CUpti_Activity& record, TraceRecords& out);

}  // namespace scull::core::cupti
