// Events name themselves by a number, so that recording one copies no string. This is the table behind the numbers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace scull::core::profiler {

using NameId = uint32_t;

// Numbered as EventName.Kind in timeline.proto.
enum class EventKind { kRange = 0, kOp = 1, kStep = 2, kGpuApi = 3, kDetail = 4, kModel = 5 };

struct Name {
  std::string text;
  EventKind kind;
};

// Ids below this mark records that begin no event.
inline constexpr NameId kFirstNameId = 2;

// The outcome of a kStep event: the run failed, found its plan ready, bound new shapes, or compiled a graph.
enum class StepKind : uint32_t { kFailed = 0, kSteady = 1, kNewShape = 2, kCold = 3 };

// An id that lasts as long as the process. Once the table holds 64 MiB, new ranges all get one name that says so.
NameId Intern(std::string_view text, EventKind kind = EventKind::kRange);

// The same for a range whose name may be made anew for each request. Each recording has 64 MiB of its own for these,
// and the id is good until the recording after the next one begins.
NameId InternForRecording(std::string_view text);
// Call as a recording begins.
void RenewRecordingNames();

// A step's detail is its model's id.
NameId StepName();
NameId CpuWaitName();
// In the table, a model's text is its name, a null character and its path.
NameId InternModel(std::string_view name, std::string_view path);

Name LookUpName(NameId id);

}  // namespace scull::core::profiler
