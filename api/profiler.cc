#include "scull/profiler.h"

#include <filesystem>
#include <mutex>

#include "api/profiling.h"
#include "platform/fork.h"
#include "platform/profiler/names.h"

namespace scull {
namespace {

namespace profiler = core::profiler;

// Keeps a new recording from replacing a file that the last one's report is still reading.
std::mutex session_mutex;

}  // namespace

void StartProfiler(std::string_view state, std::string_view tracer_option, const std::string& path) {
  StartProfiler(ProfilerOptions{std::string(state), std::string(tracer_option), path});
}

void StartProfiler(const ProfilerOptions& options) {
  const core::LibraryCall call;
  const std::lock_guard lock(session_mutex);
  if (!profiler::HasRecording()) profiler::StartRecording(core::RecordingOptionsFrom(options));
}

void PauseProfiler() { profiler::SetRecordingPaused(true); }
void ResumeProfiler() { profiler::SetRecordingPaused(false); }

void StopProfiler(std::string_view sorted_key, const std::string& path) {
  const core::LibraryCall call;
  const std::lock_guard lock(session_mutex);
  std::optional<profiler::FinishedRecording> finished = core::StopRecordingFor(sorted_key, path);
  if (!finished) return;
  core::MoveTimeline(*finished, path);
  core::PrintReport(*finished);
  std::error_code ignored;
  if (finished->temporary) std::filesystem::remove(finished->path, ignored);
}

void ResetProfiler() {
  const core::LibraryCall call;
  const std::lock_guard lock(session_mutex);
  profiler::ResetRecording();
}

EventName::EventName(std::string_view name) : id_(name.empty() ? 0 : profiler::Intern(name)) {}

}  // namespace scull
