#include <fmt/core.h>

#include <algorithm>

#include "platform/text.h"
#include "report/node_source.h"
#include "report/views/views.h"

namespace scull::core {

std::string NoPlanText(const Analysis& analysis, std::string_view view) {
  return fmt::format(
      "The {} view needs the graph of a program, and this profile has none: {}.", view,
      analysis.is_native() ? "no step ran while it was recorded" : "only scull's own timelines hold one");
}

std::string WhichPlanText(const Analysis& analysis, const TimedPlan& timed) {
  const ModelTimes* model = analysis.ModelOf(*timed.timeline, *timed.plan);
  const std::string& program = timed.plan->program();
  std::string text = model == nullptr || model->name.empty() ? program
                     : program.empty()                       ? model->name
                                                             : fmt::format("{} ({})", model->name, program);
  if (!timed.plan->feeds().empty()) text += ", fed " + TensorsText(*timed.plan, timed.plan->feeds());
  text += fmt::format(", in {}", Count(timed.runs, timed.is_steady ? "steady step" : "step"));
  if (!timed.is_steady) text += " that also made the plan";
  const auto plans = std::ranges::count_if(
      analysis.plans, [&](const TimedPlan& other) { return analysis.ModelOf(*other.timeline, *other.plan) == model; });
  if (plans > 1) text += fmt::format(". It ran longest of the model's {} plans", plans);
  return text + ".";
}

}  // namespace scull::core
