#include "report/report.h"

#include "report/live/prometheus.h"
#include "tools/command.h"
#include "tools/output_paths.h"
#include "tools/shared_flags.h"

DEFINE_string(view, "summary", "");
DEFINE_int32(top, 0, "");
DEFINE_string(match, "",
              "Keeps the rows that have this in a name, in either case. A fused row has all its ops' names.");
DEFINE_bool(wide, false, "Cuts no text to fit the terminal, and lists all the ops of each fused row.");

namespace scull::tools {
namespace {

core::RowChoice RowChoiceFromFlags() {
  if (IsGiven("top")) RequireRange("top", FLAGS_top, 1, INT32_MAX);
  core::RowChoice rows{static_cast<size_t>(FLAGS_top), FLAGS_match};
  if (!rows.is_all() && FLAGS_format == "html")
    throw UsageError("--top and --match are not for the page, whose tables have a search box; leave them out");
  if (!rows.is_all() && FLAGS_format == "prometheus")
    throw UsageError("--top and --match are not for metrics; choose a model with --model, or leave them out");
  return rows;
}

void Report(const std::vector<std::string>& files) {
  RequireChoice("view", FLAGS_view, core::ViewNames());
  const std::string extension = ExtensionOf(FLAGS_out);
  if (!IsGiven("format") && (extension == ".json" || extension == ".csv" || extension == ".html"))
    FLAGS_format = extension.substr(1);
  if (!IsGiven("format") && extension == ".prom") FLAGS_format = "prometheus";
  RequireChoice("format", FLAGS_format, {"text", "json", "csv", "html", "prometheus"});
  RequireHarmlessOutput("out", FLAGS_out, files);
  const core::RowChoice rows = RowChoiceFromFlags();
  if (!rows.is_all() && !IsGiven("view")) FLAGS_view = "ops";
  std::optional<core::profiler::SortKey> key;
  if (!FLAGS_sorted_key.empty()) CheckFlag("sorted_key", [&] { key = core::profiler::ParseSortKey(FLAGS_sorted_key); });
  WriteOutput(FLAGS_out, [&](core::TextSink sink) {
    const core::Analysis analysis(files, {key, FLAGS_model});
    if (FLAGS_format == "json") return core::WriteReportAsJson(analysis, sink, rows);
    if (FLAGS_format == "html") return core::WriteReportAsHtml(analysis, sink);
    if (FLAGS_format == "prometheus") return core::WritePrometheus(analysis, sink);
    if (FLAGS_format == "csv") return sink(core::ReportAsCsv(analysis, FLAGS_view, rows));
    core::TextLayout layout = core::LayoutFor(analysis, FLAGS_out.empty() ? stdout : nullptr);
    layout.is_wide = FLAGS_wide;
    sink(core::ReportAsText(analysis, FLAGS_view, layout, rows));
  });
}

}  // namespace

Command ReportCommand() {
  return {"report",
          "FILE...",
          "Explains a timeline, or several summed.\nIt also reads Paddle's profiles and Chrome traces, gzipped or not.",
          {{"view", "summary|events|ops|layers|gpu|instructions|memory|path",
            "What to show. By default the summary, or with --top or --match the ops."},
           {"model", "NAME"},
           {"top", "N", "Keeps the N rows of each table that matter most. By default, text has a screenful."},
           {"match", "TEXT"},
           {"wide"},
           {"format", "text|json|csv|html|prometheus",
            "JSON and HTML hold every view. By default that of --out's extension, or text."},
           {"sorted_key", "total|calls|max|min|ave|cpu|gpu|default",
            "The order of the events. By default, as when recorded."},
           {"out", "FILE", "Writes there, not to standard output."}},
          Report};
}

}  // namespace scull::tools
