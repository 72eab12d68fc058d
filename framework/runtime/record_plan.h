#pragma once

#include "framework/compiler/lower.h"
#include "platform/function_ref.h"

namespace scull::proto {
class Plan;
}

namespace scull::core {

// Describes the binding in the running recording, once, and returns the id of its first node there. `cache_bytes` is
// asked only then.
uint32_t RecordPlan(const Binding& binding, const Device* device, FunctionRef<size_t()> cache_bytes);

void DescribeBuffers(const Binding& binding, proto::Plan& plan);

}  // namespace scull::core
