#pragma once

#include "framework/executor/binding.h"

namespace scull::core {

// Describes the plan to the running recording, once. Returns the id that the timeline knows its first node by.
uint32_t RecordPlan(const Binding& binding, const Device* device, int threads);

}  // namespace scull::core
