// A view turns an analysis into tables, from which every format is written.
#pragma once

#include "report/analysis/findings.h"
#include "report/analysis/model_ops.h"
#include "report/formats/view.h"

namespace scull::core {

View SummaryView(const Analysis& analysis);
// Its rows merged over threads. Its text has a layout of its own: see EventsAsText.
View EventsView(const Analysis& analysis);
View OpsView(const Analysis& analysis);
View LayersView(const Analysis& analysis);
View GpuView(const Analysis& analysis);
View InstructionsView(const Analysis& analysis);
View MemoryView(const Analysis& analysis);
View PathView(const Analysis& analysis);

struct ViewMaker {
  const char* name;
  View (*make)(const Analysis& analysis);
};

inline constexpr std::array kViews = {ViewMaker{"summary", SummaryView}, ViewMaker{"events", EventsView},
                                      ViewMaker{"ops", OpsView},         ViewMaker{"layers", LayersView},
                                      ViewMaker{"gpu", GpuView},         ViewMaker{"instructions", InstructionsView},
                                      ViewMaker{"memory", MemoryView},   ViewMaker{"path", PathView}};

// The same of one model.
View OpsOfModel(const Analysis& analysis, const ModelOps& own);
View LayersOfModel(const Analysis& analysis, const ModelOps& own);
View InstructionsOfPlan(const Analysis& analysis, const TimedPlan& timed);
View PathOfPlan(const Analysis& analysis, const TimedPlan& timed);

// A view with a part for each model. If there are several, text shows fewer of their rows.
View ViewByModel(const Analysis& analysis, View (*make)(const Analysis&, const ModelOps&));

// Whether the events have the models as a level. A program that is fed nothing, as a startup program is, does not
// count.
bool HasEventsByModel(const Analysis& analysis);
// The analysis's events, by model if that is so.
EventsReport ShownEvents(const Analysis& analysis);
Table EventsTable(const EventTable& events);

// The summary's parts, which JSON has at its top level.
Table FindingsTable(const Findings& findings);
Table ModelsTable(const Analysis& analysis);
// The same for people, with the caller's own ranges. It has no rows if there is only one model and nothing around it.
Table ModelsAndRangesTable(const Analysis& analysis);
// By model, and by kind or where shapes vary by size.
Table StepsTable(const Analysis& analysis);
// "" unless there are several.
std::string LongestModelText(const Analysis& analysis);
std::string NameOf(const ModelTimes& model);
Table OneOffsTable(const Analysis& analysis);
Table RanksTable(const JobTimes& job);
void NoteRanks(const JobTimes& job, std::vector<std::string>& notes);
std::string SummaryAsText(const Analysis& analysis, const TextLayout& layout);

// Why a view that needs a plan has none.
std::string NoPlanText(const Analysis& analysis, std::string_view view);
// Whose plan a view shows, for which shapes, and from which runs.
std::string WhichPlanText(const Analysis& analysis, const TimedPlan& timed);
// The view of the longest model's longest plan, which says how to choose another model.
View ViewOfMainPlan(const Analysis& analysis, std::string_view view, View (*make)(const Analysis&, const TimedPlan&));
// "--model=NAME", as a shell would take it.
std::string ModelFlag(const ModelTimes& model);

}  // namespace scull::core
