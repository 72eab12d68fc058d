#include "report/report.h"

#include <glog/logging.h>

#include <algorithm>

#include "platform/error.h"
#include "platform/os/terminal.h"
#include "report/views/views.h"

namespace scull::core {
namespace {

View MakeView(const Analysis& analysis, std::string_view name, const RowChoice& rows) {
  if (name == "events") return {.tables = {EventsTable(ChooseRows(ShownEvents(analysis), rows).merged)}};
  const auto* view = std::ranges::find(kViews, name, &ViewMaker::name);
  CHECK(view != kViews.end()) << name;
  return ChooseRows(view->make(analysis), rows);
}

void WriteSteps(const Analysis& analysis, JsonWriter& json) {
  using profiler::StepKind;
  const StepTimes& steps = analysis.events.steps;
  const StepGroup& steady = steps.steady();
  Table by_model = StepsTable(analysis);
  by_model.key = "by_model";
  const auto time = [&](double ns) { return steady.count > 0 ? TableCell(ns) : TableCell(); };
  WriteJson(View{.facts = {{"count", Unit::kCount, steps.count()},
                           {"steady", Unit::kCount, steady.count},
                           {"cold", Unit::kCount, steps.of(StepKind::kCold).count},
                           {"new_shape", Unit::kCount, steps.of(StepKind::kNewShape).count},
                           {"failed", Unit::kCount, steps.of(StepKind::kFailed).count},
                           {"running", Unit::kCount, steps.of(kRunningStep).count},
                           {"p50_us", Unit::kTime, time(steady.p50_ns)},
                           {"p99_us", Unit::kTime, time(steady.p99_ns)},
                           {"max_us", Unit::kTime, time(steady.max_ns)},
                           {"corrected_p50_us", Unit::kTime,
                            analysis.is_native() ? time(steady.corrected_p50_ns) : TableCell()}},
                 .tables = {by_model}},
            json);
}

void WriteUsage(const proto::Totals::Usage& usage, JsonWriter& json) {
  WriteJson(View{.missing = usage.cpu_ns() == 0 ? "The profile does not say." : "",
                 .facts = {{"cpu_us", Unit::kTime, usage.cpu_ns()},
                           {"voluntary_switches", Unit::kCount, usage.voluntary_switches()},
                           {"involuntary_switches", Unit::kCount, usage.involuntary_switches()},
                           {"minor_faults", Unit::kCount, usage.minor_faults()},
                           {"major_faults", Unit::kCount, usage.major_faults()},
                           {"throttled_periods", Unit::kCount, usage.throttled_periods()},
                           {"throttled_us", Unit::kTime, usage.throttled_ns()}}},
            json);
}

void WriteBudget(const Budget& budget, JsonWriter& json) {
  WriteJson(budget.wall_ns, Unit::kTime, json.BeginObject().Key("wall_us"));
  json.Key("parts").BeginObject();
  for (size_t part = 0; part < budget.parts.size(); ++part)
    WriteJson(budget.parts[part], Unit::kTime, json.Key(kPartTexts[part].key));
  json.EndObject().EndObject();
}

}  // namespace

std::vector<std::string> ViewNames() {
  std::vector<std::string> names;
  names.reserve(kViews.size());
  for (const ViewMaker& view : kViews) names.emplace_back(view.name);
  return names;
}

TextLayout LayoutFor(const Analysis& analysis, std::FILE* stream) {
  TextLayout layout;
  if (stream != nullptr) layout.columns = TerminalColumns(stream).value_or(kColumnsOfAPipe);
  const auto add = [&](const proto::Plan::Node& node) { layout.fused.Add(node.name(), node.type()); };
  // The longest come first, since nodes of one name may differ in which op does most of their work.
  for (const OpGroup& group : analysis.ops) {
    if (group.main().planned.node != nullptr) add(*group.main().planned.node);
  }
  for (const ProfileFile& file : analysis.files) {
    for (const auto& [id, plan] : file.timeline().plans()) std::ranges::for_each(plan.nodes(), add);
  }
  return layout;
}

std::string ReportAsText(const Analysis& analysis, std::string_view view) {
  return ReportAsText(analysis, view, LayoutFor(analysis));
}

std::string ReportAsText(const Analysis& analysis, std::string_view view, const TextLayout& layout,
                         const RowChoice& rows) {
  if (view == "summary" && rows.is_all()) return SummaryAsText(analysis, layout);
  if (view != "events") return AsText(MakeView(analysis, view, rows), layout);
  const EventsReport events = ChooseRows(ShownEvents(analysis), rows);
  if (events.merged.rows.empty() && !rows.match.empty()) return layout.Paragraph(rows.NoMatchText());
  return EventsAsText(events, layout);
}

std::string ReportAsCsv(const Analysis& analysis, std::string_view view) { return ReportAsCsv(analysis, view, {}); }

std::string ReportAsCsv(const Analysis& analysis, std::string_view view, const RowChoice& rows) {
  const View made = MakeView(analysis, view, rows);
  Require(made.missing.empty(), "{}", made.missing);  // CSV has no way to say it.
  return AsCsv(made);
}

void WriteReportAsJson(const Analysis& analysis, TextSink sink) { WriteReportAsJson(analysis, sink, {}); }

void WriteReportAsJson(const Analysis& analysis, TextSink sink, const RowChoice& rows) {
  JsonWriter json(sink);
  WriteJson(FindingsTable(Diagnose(analysis)), json.BeginObject().Key("findings"));
  WriteJson(ModelsTable(analysis), json.Key("models"));
  WriteSteps(analysis, json.Key("steps"));
  WriteUsage(analysis.usage, json.Key("usage"));
  WriteBudget(analysis.budget, json.Key("budget"));
  if (analysis.job.ranks.empty()) {
    json.Key("ranks").Null();
  } else {
    WriteJson(RanksTable(analysis.job), json.Key("ranks"));
  }
  WriteJson(OneOffsTable(analysis), json.Key("one_offs"));
  WriteJson(analysis.is_native() ? TableCell(analysis.recording().event_cost_ns()) : TableCell(), Unit::kTime,
            json.Key("event_cost_us"));
  WriteEventsAsJson(ChooseRows(analysis.events, rows), json);
  if (HasEventsByModel(analysis)) {
    WriteJson(MakeView(analysis, "events", rows).tables[0], json.Key("events_by_model"));
  } else {
    json.Key("events_by_model").Null();
  }
  for (const ViewMaker& view : kViews) {
    if (view.make != SummaryView && view.make != EventsView)
      WriteJson(ChooseRows(view.make(analysis), rows), json.Key(view.name));
  }
  json.EndObject();
}

}  // namespace scull::core
