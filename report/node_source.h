#pragma once

#include <string>

#include "platform/profiler/timeline.h"
#include "platform/profiler/well_known.h"

namespace scull::core {

// The variable that a planned step writes first, or "".
std::string OutputOf(const profiler::PlannedNode& planned);

// "block 0, ops 3, 4, writes relu_0.tmp_0", with the name scope and source line if the program had them.
std::string SourceOf(const profiler::PlannedNode& planned);

// "train.py:7", or "" if the program did not say.
std::string LineOf(const profiler::PlannedNode& planned);

// "[1,3,224,224]", or "[?]" if it depends on data.
std::string ShapeText(const proto::Plan::Value& value);
// Each takes indices into the plan's values. The second has their names too.
std::string ShapesText(const proto::Plan& plan, const google::protobuf::RepeatedField<uint32_t>& values);
std::string TensorsText(const proto::Plan& plan, const google::protobuf::RepeatedField<uint32_t>& values);

// These come and go with the machine's load, so they are not counted among the events.
inline bool IsCpuWait(const profiler::TimelineEvent& event) {
  return event.Is(proto::EventName::DETAIL) && event.name->text() == profiler::kCpuWaitName;
}

// Whether an event is work that only a profiled run does. `outer_node` is that of the event around it.
bool IsProfilersWork(const profiler::Timeline& timeline, const profiler::TimelineEvent& event, uint32_t outer_node);

}  // namespace scull::core
