#include "report/events_report.h"
#include "tools/command.h"
#include "tools/shared_flags.h"

DEFINE_string(view, "events", "What to show.");

namespace scull::tools {
namespace {

void Report(const std::vector<std::string>& files) {
  RequireChoice("view", FLAGS_view, {"events"});
  RequireChoice("format", FLAGS_format, {"text", "json"});
  RequireNotAnInput("out", FLAGS_out, files);
  std::optional<core::profiler::SortKey> key;
  if (!FLAGS_sorted_key.empty()) CheckFlag("sorted_key", [&] { key = core::profiler::ParseSortKey(FLAGS_sorted_key); });
  WriteOutput(FLAGS_out, [&](core::TextSink sink) {
    const core::EventsReport report = core::AnalyseEvents(files, key);
    if (FLAGS_format == "json") {
      core::WriteEventsAsJson(report, sink);
    } else {
      sink(core::EventsAsText(report));
    }
  });
}

}  // namespace

Command ReportCommand() {
  return {"report",
          "FILE...",
          "Prints the report of a timeline, or of several summed.",
          {{"view", "events"},
           {"format", "text|json", "JSON has self times too."},
           {"sorted_key", "total|calls|max|min|ave|cpu|gpu|default",
            "The order of the rows. By default, as when recorded."},
           {"out", "FILE", "Writes there, not to standard output."}},
          Report};
}

}  // namespace scull::tools
