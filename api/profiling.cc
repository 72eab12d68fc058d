#include "api/profiling.h"

#include <filesystem>

#include "platform/collective/ranks.h"
#include "platform/error.h"
#include "platform/file.h"
#include "platform/text.h"
#include "report/report.h"

namespace scull::core {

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

std::optional<profiler::FinishedRecording> StopRecordingFor(std::string_view sorted_key, const std::string& path) {
  if (!profiler::HasRecording()) return std::nullopt;
  const profiler::SortKey key = profiler::ParseSortKey(sorted_key);
  if (!path.empty()) RequireWritable(PathOfThisRank(path));
  return profiler::StopRecording(key);
}

void MoveTimeline(profiler::FinishedRecording& finished, const std::string& given_path) {
  const std::string path = PathOfThisRank(given_path);
  std::error_code ignored;
  if (path.empty() || std::filesystem::equivalent(path, finished.path, ignored)) return;
  try {
    MoveFile(finished.path, path);
  } catch (const Error& error) {
    // The path was good when the recording stopped, so the disk is full. That must not end the profiled program.
    std::fprintf(stderr, "warning: %s. The timeline is still at %s\n", error.what(), Printable(finished.path).c_str());
    finished.temporary = false;
    return;
  }
  finished.path = path;
  finished.temporary = false;
}

void PrintReport(const profiler::FinishedRecording& finished, std::vector<std::string> other_paths) {
  if (!finished.write_error.empty()) {
    std::fprintf(stderr, "warning: %s: the timeline is cut short: %s\n", Printable(finished.path).c_str(),
                 finished.write_error.c_str());
  }
  if (!IsFirstRank()) return;
  try {
    other_paths.insert(other_paths.begin(), finished.path);
    const Analysis analysis(other_paths);
    const std::string report = ReportAsText(analysis, "summary") + ReportAsText(analysis, "events");
    std::fwrite(report.data(), 1, report.size(), stdout);
    std::fflush(stdout);
  } catch (const Error&) {
    if (finished.write_error.empty()) throw;  // Otherwise not even the header fitted, and the warning has said why.
  }
}

}  // namespace scull::core
