// One file that needs nothing else. Users' text is only ever in its JSON, and the scripts show that as text.
#include <algorithm>

#include "platform/text.h"
#include "report/analysis/memory_use.h"
#include "report/html/assets.h"
#include "report/html/timeline_data.h"
#include "report/report.h"
#include "report/views/views.h"

namespace scull::core {
namespace {

constexpr size_t kMostRows = 2000;

void WriteTable(const Table& table, JsonWriter& json) {
  json.BeginObject()
      .Key("key")
      .String(table.key)
      .Key("title")
      .String(table.title)
      .Key("count")
      .Count(table.rows.size())
      .Key("columns")
      .BeginArray();
  for (const Column& column : table.columns) {
    if (!column.heading.empty()) json.BeginArray().String(column.heading).Bool(column.unit != Unit::kText).EndArray();
  }
  json.EndArray().Key("rows").BeginArray();
  for (const std::vector<TableCell>& row : std::span(table.rows).first(std::min(table.rows.size(), kMostRows))) {
    json.BeginArray();
    for (size_t i = 0; i < row.size(); ++i) {
      if (table.columns[i].heading.empty()) continue;
      // What is shown, and for a number what it sorts by.
      json.BeginArray().String(Printable(CellText(row[i], table.columns[i].unit)));
      if (table.columns[i].unit != Unit::kText) WriteJson(row[i], table.columns[i].unit, json);
      json.EndArray();
    }
    json.EndArray();
  }
  json.EndArray().EndObject();
}

void WriteView(const View& view, JsonWriter& json) {
  json.BeginObject().Key("lines").BeginArray();
  for (const std::string& line : view.missing.empty() ? view.lines : std::vector{view.missing})
    json.String(Printable(line));
  json.EndArray().Key("tables").BeginArray();
  for (const Table& table : view.tables) {
    if (!table.rows.empty()) WriteTable(table, json);
  }
  json.EndArray().EndObject();
}

void WriteFindings(const Analysis& analysis, JsonWriter& json) {
  json.BeginArray();
  for (const Finding& finding : Diagnose(analysis)) {
    json.BeginObject().Key("kind").String(finding.kind).Key("time").String(FormatTime(finding.at_stake_ns));
    json.Key("share").String(PercentText(Share(finding.at_stake_ns, analysis.budget.wall_ns)));
    json.Key("evidence").String(Printable(finding.evidence)).Key("remedy").String(finding.remedy).EndObject();
  }
  json.EndArray();
}

View MemoryPlot(const Analysis& analysis) {
  const std::optional<MemoryUse> use = HighestMemoryUse(analysis);
  Table nodes{"nodes", "", {{"name"}, {"bytes", "", Unit::kBytes}}};
  for (int node = 0; use && node < use->plan->nodes_size(); ++node)
    nodes.rows.push_back({use->plan->nodes(node).name(), use->bytes[node]});
  return {.tables = {std::move(nodes)}};
}

View RooflinePlot(const Analysis& analysis) {
  Table ops{"ops",
            "",
            {{"name"}, {"intensity", "", Unit::kNumber}, {"gflops", "", Unit::kNumber}, {"total_us", "", Unit::kTime}}};
  int cores = 1;
  for (const OpGroup& group : analysis.ops) {
    if (!group.RooflineShare() || group.flops <= 0 || ops.rows.size() == kMostRows) continue;
    cores = std::max(cores, CoresOf(group.main()));
    ops.rows.push_back({LabelOf(group.main()), group.flops / group.bytes, group.flops / group.costed_ns, group.ns});
  }
  Table roofs{"bandwidths", "", {{"gbytes_per_s", "", Unit::kNumber}}};
  for (const auto& level : analysis.recording().bandwidths()) roofs.rows.push_back({cores * level.bytes_per_ns()});
  return {
      .facts = {{"cores", Unit::kCount, cores}, {"peak", Unit::kNumber, cores * analysis.recording().flops_per_ns()}},
      .tables = {std::move(ops), std::move(roofs)}};
}

}  // namespace

void WriteReportAsHtml(const Analysis& analysis, TextSink sink) {
  sink(kPageHead);
  // In JSON a "<" can only be within a string, where this spelling keeps it from ending the script.
  const auto escaping = [&](std::string_view text) {
    for (size_t at = 0; (at = text.find('<')) != std::string::npos; text.remove_prefix(at + 1)) {
      sink(text.substr(0, at));
      sink("\\u003c");
    }
    sink(text);
  };
  JsonWriter json(escaping);
  WriteFindings(analysis, json.BeginObject().Key("findings"));
  json.Key("views").BeginObject();
  for (const ViewMaker& view : kViews) WriteView(view.make(analysis), json.Key(view.name));
  WriteJson(MemoryPlot(analysis), json.EndObject().Key("memory"));
  WriteJson(RooflinePlot(analysis), json.Key("roofline"));
  WriteTimelineData(analysis, json.Key("timeline"));
  json.EndObject();
  sink(kPageTail);
}

}  // namespace scull::core
