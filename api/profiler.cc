#include "scull/profiler.h"

#include <mutex>

#include "api/exec/whole_run.h"
#include "api/profiling.h"
#include "framework/program/io/model_files.h"
#include "platform/os/fork.h"
#include "platform/profiler/names.h"

namespace scull {
namespace profiler = core::profiler;

void StartProfiler(std::string_view state, std::string_view tracer_option, const std::string& path) {
  StartProfiler(ProfilerOptions{std::string(state), std::string(tracer_option), path});
}

void StartProfiler(const ProfilerOptions& options) {
  const core::LibraryCall call;
  const std::lock_guard lock(core::ProfilerSessionMutex());
  if (core::HasOwnRecording()) return;
  const profiler::RecordingOptions recording = core::RecordingOptionsFrom(options);
  core::RequireNoModelAt(recording.path);
  core::whole_run::StartOwn(recording);
}

void PauseProfiler() { profiler::SetRecordingPaused(true); }
void ResumeProfiler() { profiler::SetRecordingPaused(false); }

void StopProfiler(std::string_view sorted_key, const std::string& path) {
  const core::LibraryCall call;
  const std::lock_guard lock(core::ProfilerSessionMutex());
  std::optional<profiler::FinishedRecording> finished = core::StopRecordingFor(sorted_key, path);
  if (!finished) return;
  core::MoveTimeline(*finished, path);
  core::PrintReport(*finished);
}

void ResetProfiler() {
  const core::LibraryCall call;
  const std::lock_guard lock(core::ProfilerSessionMutex());
  if (core::HasOwnRecording()) profiler::ResetRecording();
}

bool core::profiler::BeginRange(std::string_view name) {
  return !name.empty() && BeginEvent(InternForRecording(name), 0);
}

EventName::EventName(std::string_view name) : id_(name.empty() ? 0 : profiler::Intern(name)) {}

}  // namespace scull
