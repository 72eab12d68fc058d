#include "api/profiling.h"

#include <filesystem>

#include "api/exec/whole_run.h"
#include "framework/program/io/model_files.h"
#include "platform/collective/ranks.h"
#include "platform/error.h"
#include "platform/os/file.h"
#include "platform/text.h"
#include "report/report.h"

namespace scull::core {
namespace {

// Returns "" if there is no room there either.
std::string KeptInTemporaryFolder(const OpenFile& file) {
  std::string path;
  try {
    path = CreateTemporaryFile();
    file.CopyTo(path);
    return path;
  } catch (const Error&) {
    std::remove(path.c_str());
    return "";
  }
}

}  // namespace

profiler::RecordingOptions RecordingOptionsFrom(const ProfilerOptions& options) {
  constexpr size_t kDefaultRingBytes = size_t{16} << 20;
  const profiler::StepSchedule schedule{options.skip_steps, options.record_steps, options.period_steps};
  Require(schedule.skip >= 0 && schedule.record >= 0 && schedule.period >= 0,
          "skip_steps, record_steps and period_steps must be 0 or more");
  Require(schedule.period == 0 || (schedule.record > 0 && schedule.record <= schedule.period),
          "period_steps is {} and record_steps {}; record from 1 step to all of each period", schedule.period,
          schedule.record);
  const int64_t slow_step_ns = options.slow_step.count();
  Require(slow_step_ns >= 0, "the limit for a slow step is negative; use 0 for none");
  Require(slow_step_ns == 0 || !options.path.empty(),
          "a limit for slow steps needs a path for the profile, beside which they are dumped");
  Require(slow_step_ns == 0 || options.ring_bytes != 0,
          "a limit for slow steps needs a ring to dump; give it a size above 0");
  return {profiler::ParseState(options.state),
          profiler::ParseTracerOption(options.tracer_option),
          PathOfThisRank(options.path),
          schedule,
          slow_step_ns > 0 ? options.ring_bytes.value_or(kDefaultRingBytes) : options.ring_bytes,
          slow_step_ns};
}

void RequireRoomForReport(const std::string& path) {
  RequireNoModelAt(path);
  RequireWritable(path);
  profiler::RequireNoOtherRecordingAt(path);
}

std::mutex& ProfilerSessionMutex() {
  static std::mutex mutex;
  return mutex;
}

bool HasOwnRecording() { return profiler::HasRecording() && !whole_run::IsRecording(); }

std::optional<profiler::FinishedRecording> StopRecordingFor(std::string_view sorted_key, const std::string& path) {
  if (!HasOwnRecording()) return std::nullopt;
  const profiler::SortKey key = profiler::ParseSortKey(sorted_key);
  if (!path.empty()) RequireRoomForReport(PathOfThisRank(path));
  std::optional<profiler::FinishedRecording> finished = profiler::StopRecording(key);
  if (finished) whole_run::Include(*finished);
  return finished;
}

void MoveTimeline(profiler::FinishedRecording& finished, const std::string& given_path) {
  const std::string path = PathOfThisRank(given_path);
  std::error_code ignored;
  if (path.empty() || !finished.file || std::filesystem::equivalent(path, finished.path, ignored)) return;
  try {
    finished.file.CopyTo(path);
  } catch (const Error& error) {
    // The path was good when the recording stopped, so the disk is full. That must not end the profiled program.
    if (finished.path.empty()) finished.path = KeptInTemporaryFolder(finished.file);
    const std::string fate = finished.path.empty() ? "not kept" : "still at " + Printable(finished.path);
    std::fprintf(stderr, "warning: %s. The timeline is %s\n", error.what(), fate.c_str());
    return;
  }
  if (std::filesystem::equivalent(finished.path, finished.file.Path(), ignored))
    std::filesystem::remove(finished.path, ignored);
  finished.path = path;
}

std::string CutShortMessage(const profiler::FinishedRecording& finished) {
  if (finished.write_error.empty()) return "";
  return fmt::format("{}: the timeline is cut short: {}",
                     finished.path.empty() ? "the temporary folder" : Printable(finished.path), finished.write_error);
}

void PrintReport(const profiler::FinishedRecording& finished, std::vector<std::string> other_paths) {
  if (!finished.write_error.empty()) {
    std::fprintf(stderr, "warning: %s\n", CutShortMessage(finished).c_str());
  }
  if (!IsFirstRank() || !finished.file) return;
  try {
    other_paths.insert(other_paths.begin(), finished.file.Path());
    const Analysis analysis(other_paths);
    const TextLayout layout = LayoutFor(analysis, stdout);
    const std::string report = ReportAsText(analysis, "summary", layout) + ReportAsText(analysis, "events", layout);
    std::fwrite(report.data(), 1, report.size(), stdout);
    std::fflush(stdout);
  } catch (const Error&) {
    if (finished.write_error.empty()) throw;  // Otherwise not even the header fitted, and the warning has said why.
  }
}

}  // namespace scull::core
