#include <fmt/core.h>

#include <set>

#include "platform/text.h"
#include "report/views/views.h"

namespace scull::core {
namespace {

// "" if all the steps that count are alike.
std::string MediansText(const Analysis& analysis) {
  constexpr size_t kMostMedians = 6;
  std::vector<std::string> medians;
  bool has_sizes = false;
  for (const ModelTimes& model : analysis.models) {
    if (model.steps.steady().count + model.steps.of(profiler::StepKind::kNewShape).count == 0) continue;
    has_sizes |= !model.sizes.empty();
    if (medians.size() == kMostMedians) break;
    medians.push_back(fmt::format("{:g} ms for {}{}", model.all.p50_ns / 1e6, NameOf(model),
                                  model.sizes.empty() ? "" : " (of several sizes)"));
  }
  return medians.size() > 1 || has_sizes ? "the median is " + Join(medians, ", ") : "";
}

}  // namespace

bool HasEventsByModel(const Analysis& analysis) {
  std::set<const ModelTimes*> fed;
  for (const TimedPlan& timed : analysis.plans) {
    if (!timed.plan->feeds().empty()) fed.insert(analysis.ModelOf(*timed.timeline, *timed.plan));
  }
  return fed.size() > 1;
}

EventsReport ShownEvents(const Analysis& analysis) {
  EventsReport events = analysis.events;
  events.medians = MediansText(analysis);
  if (!HasEventsByModel(analysis)) return events;
  std::vector<std::string> names;
  for (const auto& [timeline, index] : analysis.events.models) {
    const ModelTimes* model = analysis.ModelAt(*timeline, index);
    names.push_back(model != nullptr ? model->name : timeline->models()[index].name);
  }
  return ByModel(std::move(events), names);
}

Table EventsTable(const EventTable& events) {
  const bool has_gpu_time = std::ranges::any_of(events.rows, [](const EventRow& row) { return row.gpu_ns > 0; });
  Table table{"events",
              "",
              {{"name", "Event"},
               {"depth", "", Unit::kCount},
               {"calls", "Calls", Unit::kCount},
               {"total_us", "Total", Unit::kTime},
               {"self_us", "Self", Unit::kTime},
               {"gpu_us", has_gpu_time ? "GPU" : "", Unit::kTime},
               {"source"},
               {"model"}}};
  for (const EventRow& row : events.rows) {
    table.rows.push_back({row.name, row.depth, row.calls, row.host_ns, row.self_ns, row.gpu_ns, row.source,
                          row.model.empty() ? TableCell() : TableCell(row.model)});
  }
  return table;
}

View EventsView(const Analysis& analysis) { return {.tables = {EventsTable(ShownEvents(analysis).merged)}}; }

}  // namespace scull::core
