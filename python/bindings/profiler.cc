#include <fcntl.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>

#include "api/exec/whole_run.h"
#include "api/profiling.h"
#include "platform/error.h"
#include "platform/os/file.h"
#include "platform/text.h"
#include "python/bindings/bindings.h"
#include "python/bindings/ranges.h"
#include "report/export/chrome_trace.h"
#include "report/live/prometheus.h"
#include "report/report.h"

namespace scull::python {
namespace {

namespace profiler = core::profiler;

bool Start(const std::string& state, const std::string& tracer_option, const nb::bytes& path,
           const std::array<int64_t, 3>& schedule, std::optional<size_t> ring_bytes, int64_t slow_step_ns) {
  if (core::HasOwnRecording()) return false;
  StartProfiler({state, tracer_option, StringOf(path), schedule[0], schedule[1], schedule[2], ring_bytes,
                 std::chrono::nanoseconds(slow_step_ns)});
  return true;
}

nb::object Stop(const std::string& sorted_key, const nb::bytes& path) {
  std::optional<profiler::FinishedRecording> finished;
  WithoutGil([&, file = StringOf(path)] {
    finished = core::StopRecordingFor(sorted_key, file);
    if (finished) core::MoveTimeline(*finished, file);
  });
  if (!finished) return nb::none();
  return nb::make_tuple(finished->file ? fcntl(finished->file.descriptor(), F_DUPFD_CLOEXEC, 0) : -1,
                        core::CutShortMessage(*finished));
}

// The descriptor of a timeline with all so far, or -1 if no recording runs.
int Snapshot() {
  core::OpenFile file;
  WithoutGil([&] { file = core::HasOwnRecording() ? profiler::SnapshotRecording() : core::OpenFile(); });
  return file ? fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0) : -1;
}

void ExportChromeTrace(const nb::bytes& timeline, const nb::bytes& label, const nb::bytes& path) {
  WithoutGil([profile = core::LabelledProfile{StringOf(label), StringOf(timeline)}, to = StringOf(path)] {
    core::RequireRoomForReport(to);
    core::AtomicFile file(to);
    core::WriteChromeTrace({&profile, 1}, [&](std::string_view text) { file.Write(text); });
    file.Commit();
  });
}

std::string Rendered(core::FunctionRef<std::string()> render) {
  std::string text;
  WithoutGil([&] { text = render(); });
  return text;
}

template <std::string (*Render)(const core::Analysis&, std::string_view)>
std::string OneView(const core::Analysis& analysis, const std::string& view) {
  const std::vector<std::string> views = core::ViewNames();
  if (std::ranges::count(views, view) == 0) {
    throw nb::value_error(
        fmt::format("{} is not a view; use one of {}", core::Quote(view), core::Join(views, ", ")).c_str());
  }
  return Rendered([&] { return Render(analysis, view); });
}

template <void (*Write)(const core::Analysis&, core::TextSink)>
std::string AllViews(const core::Analysis& analysis) {
  return Rendered([&] {
    std::string text;
    Write(analysis, [&](std::string_view piece) { text += piece; });
    return text;
  });
}

}  // namespace

void BindProfiler(nb::module_& module) {
  module.def("check_profiler_options", [](const std::string& state, const std::string& option, const std::string& key) {
    profiler::ParseState(state);
    profiler::ParseTracerOption(option);
    profiler::ParseSortKey(key);
  });
  module.def("start_profiler", Start, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def("stop_profiler", Stop);
  module.def("snapshot_profiler", Snapshot);
  module.def("reset_profiler", ResetProfiler);
  module.def("export_chrome_trace", ExportChromeTrace);
  module.attr("RECORDS_WHOLE_RUN") = core::whole_run::IsAsked();
  module.def("finish_whole_run", core::whole_run::Finish);
  // After Python's own exit handlers, which may run models, or stop the program's profile.
  if (core::whole_run::IsAsked()) Py_AtExit(core::whole_run::Finish);
  nb::class_<Range>(module, "Range")
      .def("__init__", [](Range* self, const nb::bytes& name) { new (self) Range(StringOf(name)); })
      .def("begin", &Range::Begin)
      .def("end", &Range::End);
  nb::class_<core::Analysis>(module, "Analysis")
      .def("__init__",
           [](core::Analysis* self, const nb::bytes& path, const std::string& sorted_key) {
             std::optional<profiler::SortKey> key;
             if (!sorted_key.empty()) key = profiler::ParseSortKey(sorted_key);
             WithoutGil([&, file = StringOf(path)] { new (self) core::Analysis({&file, 1}, {key}); });
           })
      .def("text", OneView<core::ReportAsText>)
      .def("csv", OneView<core::ReportAsCsv>)
      .def("json", AllViews<core::WriteReportAsJson>)
      .def("metrics", AllViews<core::WritePrometheus>)
      .def("html", AllViews<core::WriteReportAsHtml>);
}

}  // namespace scull::python
