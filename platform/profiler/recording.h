// The process's one recording. Every function here is safe from any thread, while others run and record.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "platform/profiler/device_tracer.h"
#include "platform/profiler/options.h"

namespace scull::proto {
class Plan;
}

namespace scull::core::profiler {

struct FinishedRecording {
  std::string path;
  bool temporary;           // Whether the file is ours, to move or delete.
  std::string write_error;  // Why the file ends early, if it does.
};

// Chunks go to `path`, or to a temporary file if it is empty. Does nothing while a recording runs.
void StartRecording(State state, TracerOption option, const std::string& path);

// Forgets what has been recorded, and carries on.
void ResetRecording();

// Nothing, if no recording runs.
std::optional<FinishedRecording> StopRecording(SortKey sorted_key);

// Whether steps should record their three phases.
bool RecordsPhases();

// Changes at each start and reset, after which plans must be defined again.
uint32_t RecordingSerial();

// Adds a plan to the timeline, and returns the id given to its first node.
uint32_t DefinePlan(proto::Plan plan);

// The tracer runs during recordings whose state counts device time, until it is removed.
void AddDeviceTracer(DeviceTracer& tracer);
void RemoveDeviceTracer(DeviceTracer& tracer);

}  // namespace scull::core::profiler
