#include <fmt/core.h>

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
  std::string text = timed.plan->program();
  if (!timed.plan->feeds().empty()) text += ", fed " + TensorsText(*timed.plan, timed.plan->feeds());
  text += fmt::format(", in {}", Count(timed.runs, timed.is_steady ? "steady step" : "step"));
  if (!timed.is_steady) text += " that also made the plan";
  if (analysis.plans.size() > 1) text += fmt::format(". It ran longest of {} plans", analysis.plans.size());
  return text + ".";
}

}  // namespace scull::core
