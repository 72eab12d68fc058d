#include "report/analysis/input_wait.h"

#include <algorithm>

namespace scull::core {

void InputWait::Add(const InputWait& added) {
  ns += added.ns;
  loader_calls += added.loader_calls;
  if (added.longest.length_ns() > longest.length_ns()) longest = added.longest;
  for (const auto& [turn, turn_ns] : added.turns) turns[turn] += turn_ns;
  for (const auto& [name, range] : added.ranges) {
    Range& sum = ranges[name];
    sum = {sum.ns + range.ns, sum.holds_steps || range.holds_steps, range.is_loader};
  }
  steps_ns += added.steps_ns;
  stepping_ns += added.stepping_ns;
}

InputWait StepGaps::Finish(const profiler::Timeline& timeline) {
  const auto start_of = [](const Step& step) { return step.interval.start_ns; };
  if (!std::ranges::is_sorted(steps_, {}, start_of)) std::ranges::sort(steps_, {}, start_of);
  InputWait wait;
  if (steps_.empty()) return wait;
  const Step* last = &steps_.front();  // To end.
  auto turn = wait.turns.end();
  for (const Step& step : steps_) {
    wait.steps_ns += static_cast<double>(step.interval.length_ns());
    if (const Interval gap{last->interval.end_ns, step.interval.start_ns}; gap.start_ns < gap.end_ns) {
      if (turn == wait.turns.end() || turn->first.from != last->model || turn->first.to != step.model)
        turn = wait.turns.try_emplace({&timeline, last->model, step.model}).first;
      turn->second += static_cast<double>(gap.length_ns());
      wait.ns += static_cast<double>(gap.length_ns());
      if (gap.length_ns() > wait.longest.length_ns()) wait.longest = gap;
    }
    if (step.interval.end_ns > last->interval.end_ns) last = &step;
  }
  wait.stepping_ns = static_cast<double>(last->interval.end_ns - steps_.front().interval.start_ns) - wait.ns;
  return wait;
}

}  // namespace scull::core
