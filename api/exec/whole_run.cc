#include "api/exec/whole_run.h"

#include <atomic>
#include <cstdio>
#include <mutex>

#include "api/exec/profile_parts.h"
#include "api/exec/settings.h"
#include "api/profiling.h"
#include "framework/program/io/model_files.h"
#include "platform/os/fork.h"
#include "platform/os/last_words.h"

namespace scull::core::whole_run {
namespace {

struct ProcessState {
  std::mutex mutex;
  std::atomic<bool> is_recording = false;
  std::atomic<bool> is_over = false;
  std::atomic<int64_t> load_ns = 0;  // Of the models that were loaded before the recording.
  std::atomic<bool> has_loaded = false;
  std::atomic<bool> has_stepped = false;  // Since the program last started a profile of its own.
};

ProcessState& ThisProcess() {
  static ProcessState* const state = [] {
    auto* const made = new ProcessState;
    WatchForks(made, [made] { ReplaceWithoutDestroying(*made); });
    return made;
  }();
  return *state;
}

void WarnOnFailure(FunctionRef<void()> work) {
  try {
    work();
  } catch (const std::exception& error) {
    ThisProcess().is_over = true;
    std::fprintf(stderr, "scull: warning: this process is not profiled from here on: %s\n", error.what());
  }
}

std::string NextPart() {
  std::string path = TakeProfilePart(InheritedExecSettings().profiler.path);
  RequireNoModelAt(path);
  return path;
}

void StartUnlessRecording() {
  ProcessState& state = ThisProcess();
  if (state.is_over || profiler::HasRecording()) return;
  const LibraryCall call;
  const std::lock_guard lock(state.mutex);
  if (state.is_over || profiler::HasRecording()) return;
  WarnOnFailure([&] {
    profiler::RecordingOptions options = RecordingOptionsFrom(InheritedExecSettings().profiler);
    options.path = NextPart();
    options.load_ns = state.load_ns.exchange(0);
    FinishBeforeTermination(Finish);
    state.is_recording = true;  // First, so that no other thread takes the recording for the program's own.
    profiler::StartRecording(options);
  });
  state.is_recording = profiler::HasRecording();
}

// Needs the mutex.
void StopIfRecording() {
  if (!ThisProcess().is_recording) return;
  WarnOnFailure([] {
    const auto finished = profiler::StopRecording(profiler::ParseSortKey(InheritedExecSettings().sorted_key));
    if (finished && !finished->write_error.empty())
      std::fprintf(stderr, "scull: warning: %s\n", CutShortMessage(*finished).c_str());
  });
  ThisProcess().is_recording = false;
}

}  // namespace

bool IsAsked() { return !InheritedExecSettings().profiler.path.empty(); }
bool IsRecording() { return IsAsked() && ThisProcess().is_recording; }

void NoteLoad(int64_t nanoseconds) {
  if (!IsAsked()) return;
  ThisProcess().has_loaded = true;
  if (!profiler::HasRecording()) ThisProcess().load_ns += nanoseconds;
}

void BeforeStep() {
  if (!IsAsked()) return;
  ThisProcess().has_stepped = true;
  StartUnlessRecording();
}

void BeforeRange() {
  if (IsAsked() && ThisProcess().has_loaded) StartUnlessRecording();
}

void StartOwn(const profiler::RecordingOptions& options) {
  if (!IsAsked()) return profiler::StartRecording(options);
  const std::lock_guard lock(ThisProcess().mutex);  // No other thread's step may start a part in between.
  StopIfRecording();
  ThisProcess().has_stepped = false;
  FinishBeforeTermination(Finish);
  profiler::StartRecording(options);
}

void Include(const profiler::FinishedRecording& own) {
  if (!IsAsked() || !own.file || !ThisProcess().has_stepped || ThisProcess().is_over) return;
  const std::lock_guard lock(ThisProcess().mutex);
  WarnOnFailure([&] { own.file.CopyTo(NextPart()); });
}

void Finish() {
  if (!IsAsked()) return;
  // A profile that the program never stopped has the last steps.
  WarnOnFailure([] { StopRecordingFor(InheritedExecSettings().sorted_key, ""); });
  const std::lock_guard lock(ThisProcess().mutex);
  ThisProcess().is_over = true;
  StopIfRecording();
}

}  // namespace scull::core::whole_run
