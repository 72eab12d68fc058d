#include "report/report.h"

#include <glog/logging.h>

#include <algorithm>

#include "platform/error.h"
#include "report/views/views.h"

namespace scull::core {
namespace {

View MakeView(const Analysis& analysis, std::string_view name) {
  const auto* view = std::ranges::find(kViews, name, &ViewMaker::name);
  CHECK(view != kViews.end()) << name;
  return view->make(analysis);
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

std::string ReportAsText(const Analysis& analysis, std::string_view view) {
  if (view == "summary") return SummaryAsText(analysis);
  return view == "events" ? EventsAsText(analysis.events) : AsText(MakeView(analysis, view));
}

std::string ReportAsCsv(const Analysis& analysis, std::string_view view) {
  const View made = MakeView(analysis, view);
  Require(made.missing.empty(), "{}", made.missing);  // CSV has no way to say it.
  return AsCsv(made);
}

void WriteReportAsJson(const Analysis& analysis, TextSink sink) {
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
  WriteEventsAsJson(analysis.events, json);
  for (const ViewMaker& view : kViews) {
    if (view.make != SummaryView && view.make != EventsView) WriteJson(view.make(analysis), json.Key(view.name));
  }
  json.EndObject();
}

}  // namespace scull::core
