// The process's one recording. Every function here is safe from any thread, while others run and record.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "platform/os/open_file.h"
#include "platform/profiler/device_tracer.h"
#include "platform/profiler/options.h"

namespace scull::proto {
class Plan;
}

namespace scull::core::profiler {

struct RecordingOptions {
  State state = State::kCpu;
  TracerOption tracer_option = TracerOption::kDefault;
  std::string path;  // If empty, a file with no name.
  StepSchedule schedule;
  std::optional<size_t> ring_bytes;  // Without it, every event goes to the file, up to that one's limit.
  int64_t slow_step_ns = 0;          // A longer step has the ring dumped.
  int64_t load_ns = 0;               // What loading the model took, just before.
};

struct FinishedRecording {
  std::string path;  // Empty if it has none.
  OpenFile file;     // Read this, since by now another recording may have the path. Null if nothing could be written.
  std::string write_error;  // Why the file ends early, if it does.
};

// Does nothing while a recording runs. Throws if the path cannot be written, or another process is recording there.
void StartRecording(const RecordingOptions& options);

// Throws if another process is recording there.
void RequireNoOtherRecordingAt(const std::string& path);

// Forgets what has been recorded, and carries on.
void ResetRecording();

void SetRecordingPaused(bool paused);

// Nothing, if no recording runs.
std::optional<FinishedRecording> StopRecording(SortKey sorted_key);

// A timeline of all up to now, while the recording goes on. Null if none runs. Throws if it cannot be written.
OpenFile SnapshotRecording();

// Whether one runs, even if it is paused.
bool HasRecording();

// Call before each step begins, to move the schedule on.
void CountStep();

// Whether steps should record their three phases.
bool RecordsPhases();

// Changes at each start and reset, after which plans must be defined again.
uint32_t RecordingSerial();

// Adds a plan to the timeline, and returns the id given to its first node.
uint32_t DefinePlan(proto::Plan plan);
// Says that it will not run again.
void RetirePlan(uint32_t first_node_id);

// A line for the report. A recording keeps its first three.
void AddNotice(std::string text);

// One moment on this process's clock, as TicksToNanoseconds gives it, and on that of rank 0.
struct ClockReading {
  int64_t own_ns;
  int64_t job_ns;
  int64_t error_ns;
};
// A timeline keeps the last from before it began, or else its first, and the latest.
void AddClockReading(const ClockReading& reading);

// The tracer runs during recordings whose state counts device time, until it is removed.
void AddDeviceTracer(DeviceTracer& tracer);
void RemoveDeviceTracer(DeviceTracer& tracer);

}  // namespace scull::core::profiler
