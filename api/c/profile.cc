// The profiler and its reports.
#include "api/c/boundary.h"
#include "api/profiling.h"
#include "platform/text.h"
#include "report/live/prometheus.h"
#include "report/report.h"

struct scull_profile {             // NOLINT(readability-identifier-naming): the name is C's.
  scull::core::OpenFile timeline;  // That of a recording, which may have no path.
  std::string path;
  // The analysis waits for the first report, so that stopping is quick.
  mutable std::mutex mutex;
  mutable std::unique_ptr<scull::core::Analysis> analysis;
};

namespace scull::c {
namespace {

ProfilerOptions ProfilerOptionsFrom(const scull_profiler_options* given) {
  const scull_profiler_options options = OptionsFrom(given);
  const ProfilerOptions usual;
  return {.state = TextOr(options.state, usual.state.c_str()),
          .tracer_option = TextOr(options.tracer_option, usual.tracer_option.c_str()),
          .path = TextOr(options.path, ""),
          .skip_steps = options.skip_steps,
          .record_steps = options.record_steps,
          .period_steps = options.period_steps,
          .ring_bytes =
              options.ring_bytes != 0 ? std::optional<size_t>(std::max<int64_t>(options.ring_bytes, 0)) : std::nullopt,
          .slow_step = std::chrono::nanoseconds(options.slow_step_ns)};
}

scull_profile* ProfileOf(core::OpenFile timeline) {
  std::string path = fmt::format("/proc/self/fd/{}", timeline.descriptor());
  return new scull_profile{std::move(timeline), std::move(path)};
}

const core::Analysis& Analyse(const scull_profile& profile) {
  if (!profile.analysis) profile.analysis.reset(new core::Analysis({&profile.path, 1}, {}));  // NOLINT(*-make-unique)
  return *profile.analysis;
}

std::string Render(const core::Analysis& analysis, std::string_view format, const std::string& view) {
  const std::vector<std::string> views = core::ViewNames();
  if (std::ranges::count(views, view) == 0) {
    throw Misuse(SCULL_INVALID_ARGUMENT,
                 fmt::format("{} is not a view; use one of {}", core::Quote(view), core::Join(views, ", ")));
  }
  if (format == "text") return core::ReportAsText(analysis, view);
  if (format == "csv") return core::ReportAsCsv(analysis, view);
  std::string text;
  const auto append = [&](std::string_view piece) { text += piece; };
  if (format == "json") {
    core::WriteReportAsJson(analysis, append);
  } else if (format == "html") {
    core::WriteReportAsHtml(analysis, append);
  } else if (format == "prometheus") {
    core::WritePrometheus(analysis, append);
  } else {
    throw Misuse(SCULL_INVALID_ARGUMENT,
                 fmt::format("{} is not a format; use text, csv, json, html or prometheus", core::Quote(format)));
  }
  return text;
}

}  // namespace
}  // namespace scull::c

scull_status scull_profiler_start(const scull_profiler_options* options, char** message) {
  return scull::c::Guarded(message, [&] { scull::StartProfiler(scull::c::ProfilerOptionsFrom(options)); });
}

void scull_profiler_pause() { scull::c::Guarded(nullptr, scull::PauseProfiler); }

void scull_profiler_resume() { scull::c::Guarded(nullptr, scull::ResumeProfiler); }

scull_status scull_profiler_reset(char** message) { return scull::c::Guarded(message, scull::ResetProfiler); }

scull_status scull_profiler_snapshot(scull_profile** profile, char** message) {
  using namespace scull;
  return c::Guarded(message, [&] {
    c::NotNull(profile, "profile") = nullptr;
    core::OpenFile timeline = core::HasOwnRecording() ? core::profiler::SnapshotRecording() : core::OpenFile();
    core::Require(static_cast<bool>(timeline), "the profiler is not running; call scull_profiler_start first");
    std::unique_ptr<scull_profile> taken(c::ProfileOf(std::move(timeline)));
    c::Analyse(*taken);  // At once, since the file goes on growing.
    *profile = taken.release();
  });
}

scull_status scull_profiler_stop(const char* path, scull_profile** profile, char** message) {
  using namespace scull;
  if (profile != nullptr) *profile = nullptr;
  return c::Guarded(message, [&] {
    const std::lock_guard lock(core::ProfilerSessionMutex());
    std::optional<core::profiler::FinishedRecording> finished = core::StopRecordingFor("default", c::TextOr(path, ""));
    if (!finished) core::Fail("the profiler is not running; call scull_profiler_start first");
    core::MoveTimeline(*finished, c::TextOr(path, ""));
    const std::string warning = core::CutShortMessage(*finished);
    core::Require(static_cast<bool>(finished->file), "{}", warning);
    if (!warning.empty()) std::fprintf(stderr, "warning: %s\n", warning.c_str());
    if (profile != nullptr) *profile = c::ProfileOf(std::move(finished->file));
  });
}

int32_t scull_range_begin(const char* name) {
  using namespace scull::core::profiler;
  try {
    return name != nullptr && recording.load(std::memory_order_relaxed) && BeginRange(name) ? 1 : 0;
  } catch (...) {
    return 0;  // There was no memory for its name.
  }
}

void scull_range_end(int32_t begun) {
  if (begun != 0) scull::core::profiler::EndEvent(0);
}

scull_status scull_profile_open(const char* path, scull_profile** profile, char** message) {
  using namespace scull::c;
  return Guarded(message, [&] {
    NotNull(profile, "profile") = nullptr;
    auto opened = std::make_unique<scull_profile>();
    opened->path = &NotNull(path, "path");
    Analyse(*opened);
    *profile = opened.release();
  });
}

scull_status scull_profile_report(const scull_profile* profile, const char* format, const char* view, char** report,
                                  char** message) {
  using namespace scull::c;
  return Guarded(message, [&] {
    NotNull(report, "report") = nullptr;
    const std::lock_guard lock(NotNull(profile, "profile").mutex);
    *report = CopyForCaller(Render(Analyse(*profile), &NotNull(format, "format"), TextOr(view, "summary")));
  });
}

void scull_profile_free(scull_profile* profile) { delete profile; }
