// Descriptions of a plan, for those who read a profile or an error.
#pragma once

#include "framework/plan/plan.h"
#include "platform/device.h"

namespace scull::proto {
class Plan;
}

namespace scull::core {

// Describes the plan in the running recording, once, and returns the id of its first instruction there, which a
// timeline calls a node. `notes` is asked only then.
uint32_t RecordPlan(const Plan& plan, const Device* device, FunctionRef<PlanNotes(bool compares_passes)> notes);

// The part of that about memory.
void DescribeBuffers(const Plan& plan, proto::Plan& record);

// The part about what each instruction would be spared, given the plan that all the passes make of the same step.
void DescribeSavings(const Plan& plan, const Plan& with_all_passes, proto::Plan& record);

// For a step that ran out of memory: lines on the largest tensors that are alive when it needs the most.
std::vector<std::string> DescribeLargestTensors(const Plan& plan);

}  // namespace scull::core
