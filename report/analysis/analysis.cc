#include "report/analysis/analysis.h"

#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {

Analysis::Analysis(std::span<const std::string> paths, std::optional<profiler::SortKey> sorted_key) {
  StepCollector steps;
  RankCollector ranks;
  std::vector<const profiler::Timeline*> timelines;
  for (const std::string& path : paths) {
    const profiler::Timeline& timeline = files.emplace_back(path).timeline();
    const profiler::State state = files.front().timeline().state();
    Require(timeline.state() == state, "{}: was recorded in the state {} and {} in {}; report them one at a time",
            Printable(path), Spelling(timeline.state()), Printable(paths[0]), Spelling(state));
    timelines.push_back(&timeline);
    UnusualSteps unusual = steps.Add(timeline);
    if (paths.size() > 1) unusual.slowest_steady = {};  // It would be a different step in each.
    slowest_step_ns = static_cast<double>(unusual.slowest_steady.length_ns());
    const Budget own = BudgetOf(timeline);
    budget.Add(own);
    ranks.Add(timeline, unusual, own);
    AddOpTimes(timeline, unusual, op_times);
    gpu.Add(timeline, unusual);
  }
  events = AnalyseEvents(timelines, sorted_key);
  events.steps = steps.Finish();
  job = ranks.Finish();
  ops = GroupOps(op_times);
  plans = TimePlans(op_times);
}

}  // namespace scull::core
