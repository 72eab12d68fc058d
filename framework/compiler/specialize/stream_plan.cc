#include <algorithm>
#include <array>

#include "framework/compiler/specialize/specialize.h"
#include "platform/device.h"

namespace scull::core {
namespace {

constexpr int kNothing = -1;

// For each stream, the last of its instructions that is known to have finished.
using Finished = std::array<int, Device::kStreams>;

// Goes on with the stream of a predecessor if nothing has followed that, and otherwise takes the longest unused.
int ChooseStream(std::span<const int> predecessors, std::span<const int> last_on) {
  for (const int from : predecessors) {
    if (const auto found = std::ranges::find(last_on, from); found != last_on.end()) {
      return static_cast<int>(found - last_on.begin());
    }
  }
  return static_cast<int>(std::ranges::min_element(last_on) - last_on.begin());
}

}  // namespace

StreamPlan PlanStreams(const Plan& plan, int streams) {
  StreamPlan result;
  auto& [body_begin, body_end, entries, end_marks] = result;
  entries.resize(plan.instructions.size());
  const auto uploads_a_feed = [&](const Call& call) {
    return call.def->role == Role::kUpload && plan.common->values[call.inputs[0][0]].kind == ValueKind::kFeed;
  };
  const auto serves_a_fetch = [](const Call& call) { return call.def->role == Role::kFetch || call.prepares_next; };
  body_end = static_cast<int>(entries.size());
  while (body_begin < body_end && uploads_a_feed(plan.LastCallOf(body_begin))) ++body_begin;
  while (body_end > body_begin && serves_a_fetch(plan.LastCallOf(body_end - 1))) --body_end;
  if (streams == 1) return result;

  // A copy goes with the instruction that it prepares.
  std::vector<int> runs_at(entries.size());
  for (int index = body_end - 1; index >= body_begin; --index)
    runs_at[index] = plan.LastCallOf(index).prepares_next ? runs_at[index + 1] : index;
  std::vector<std::vector<int>> predecessors(entries.size());
  for (const Edge& edge : plan.edges) {
    if (edge.from < body_begin || edge.to >= body_end || runs_at[edge.from] == runs_at[edge.to]) continue;
    predecessors[runs_at[edge.to]].push_back(runs_at[edge.from]);
  }

  int marks = StreamPlan::kStartMark + 1;
  const auto mark_of = [&](int index) {
    int& mark = result.entries[index].mark;
    return mark < 0 ? mark = marks++ : mark;
  };
  std::vector<int> last_on(streams, kNothing);
  std::vector<Finished> finished_after(entries.size());
  // Instructions on the host take part too, or an order that passes through one would be lost.
  for (int index = body_begin; index < body_end; ++index) {
    if (runs_at[index] != index) continue;
    std::ranges::sort(predecessors[index], std::greater());
    StreamPlan::Entry& entry = entries[index];
    entry.stream = ChooseStream(predecessors[index], last_on);
    Finished& finished = finished_after[index];
    finished.fill(kNothing);
    if (last_on[entry.stream] != kNothing) {
      finished = finished_after[last_on[entry.stream]];
    } else if (entry.stream != 0) {
      entry.awaits.push_back(StreamPlan::kStartMark);
    }
    for (const int from : predecessors[index]) {
      if (finished[entries[from].stream] >= from) continue;
      entry.awaits.push_back(mark_of(from));
      std::ranges::transform(finished, finished_after[from], finished.begin(),
                             [](int a, int b) { return std::max(a, b); });
    }
    finished[entry.stream] = last_on[entry.stream] = index;
  }
  for (int stream = 1; stream < streams; ++stream) {
    if (last_on[stream] != kNothing) end_marks.push_back(mark_of(last_on[stream]));
  }
  return result;
}

}  // namespace scull::core
