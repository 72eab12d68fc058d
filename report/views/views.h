// A view turns an analysis into tables, from which every format is written.
#pragma once

#include "report/analysis/findings.h"
#include "report/formats/view.h"

namespace scull::core {

View SummaryView(const Analysis& analysis);
// Its rows merged over threads. Its text has a layout of its own: see EventsAsText.
View EventsView(const Analysis& analysis);
View OpsView(const Analysis& analysis);
View GpuView(const Analysis& analysis);
View InstructionsView(const Analysis& analysis);
View MemoryView(const Analysis& analysis);
View PathView(const Analysis& analysis);

struct ViewMaker {
  const char* name;
  View (*make)(const Analysis& analysis);
};

inline constexpr std::array kViews = {ViewMaker{"summary", SummaryView},
                                      ViewMaker{"events", EventsView},
                                      ViewMaker{"ops", OpsView},
                                      ViewMaker{"gpu", GpuView},
                                      ViewMaker{"instructions", InstructionsView},
                                      ViewMaker{"memory", MemoryView},
                                      ViewMaker{"path", PathView}};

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
std::string SummaryAsText(const Analysis& analysis);

// Why a view that needs a plan has none.
std::string NoPlanText(const Analysis& analysis, std::string_view view);
// Which of the plans a view shows, and from which runs.
std::string WhichPlanText(const Analysis& analysis, const TimedPlan& timed);

}  // namespace scull::core
