#include "report/report.h"

#include "tools/command.h"
#include "tools/output_paths.h"
#include "tools/shared_flags.h"

DEFINE_string(view, "summary", "What to show.");

namespace scull::tools {
namespace {

void Report(const std::vector<std::string>& files) {
  RequireChoice("view", FLAGS_view, core::ViewNames());
  const std::string extension = ExtensionOf(FLAGS_out);
  if (!IsGiven("format") && (extension == ".json" || extension == ".csv" || extension == ".html"))
    FLAGS_format = extension.substr(1);
  RequireChoice("format", FLAGS_format, {"text", "json", "csv", "html"});
  RequireHarmlessOutput("out", FLAGS_out, files);
  std::optional<core::profiler::SortKey> key;
  if (!FLAGS_sorted_key.empty()) CheckFlag("sorted_key", [&] { key = core::profiler::ParseSortKey(FLAGS_sorted_key); });
  WriteOutput(FLAGS_out, [&](core::TextSink sink) {
    const core::Analysis analysis(files, {key, FLAGS_model});
    if (FLAGS_format == "json") return core::WriteReportAsJson(analysis, sink);
    if (FLAGS_format == "html") return core::WriteReportAsHtml(analysis, sink);
    sink(FLAGS_format == "csv" ? core::ReportAsCsv(analysis, FLAGS_view) : core::ReportAsText(analysis, FLAGS_view));
  });
}

}  // namespace

Command ReportCommand() {
  return {"report",
          "FILE...",
          "Explains a timeline, or several summed.\nIt also reads Paddle's profiles and Chrome traces, gzipped or not.",
          {{"view", "summary|events|ops|gpu|instructions|memory|path"},
           {"model", "NAME"},
           {"format", "text|json|csv|html",
            "JSON and HTML hold every view. By default that of --out's extension, or text."},
           {"sorted_key", "total|calls|max|min|ave|cpu|gpu|default",
            "The order of the events. By default, as when recorded."},
           {"out", "FILE", "Writes there, not to standard output."}},
          Report};
}

}  // namespace scull::tools
