#include "framework/compiler/specialize/specialize.h"
#include "platform/threads/team.h"

namespace scull::core {

void FuseUpdates(Plan& plan) {
  const PlanTemplate& common = *plan.common;
  if (!common.writes_state) return;
  const std::vector<Call>& calls = common.calls;
  std::vector<int> latest_predecessor(calls.size(), -1);
  for (const Edge& edge : common.edges) latest_predecessor[edge.to] = std::max(latest_predecessor[edge.to], edge.from);
  const auto is_state = [&](ValueId value) { return common.values[value].kind == ValueKind::kState; };
  const auto can_join = [&](int call, int first) {
    return calls[call].def == calls[first].def && calls[call].placement == calls[first].placement &&
           !calls[call].is_dynamic && latest_predecessor[call] < first &&
           std::ranges::all_of(calls[call].outputs.all(), is_state);
  };
  for (int first = 0; first < std::ssize(calls); ++first) {
    if (calls[first].def->role != Role::kUpdate) continue;
    const Placement placement = calls[first].placement;
    FusionGroup group{.kind = placement == Placement::kDevice ? FusionGroup::kOneLaunch : FusionGroup::kSideBySide,
                      .name = "merged_" + common.provenance[first].name};  // As Paddle calls its own.
    double short_ns = 0;
    for (int call = first; call < std::ssize(calls) && can_join(call, first); ++call) {
      group.calls.push_back(call);
      short_ns += IsShort(plan.call_ns[call]) ? plan.call_ns[call] : 0;
    }
    if (!group.calls.empty()) first = group.calls.back();
    if (placement == Placement::kDevice ? group.calls.size() > 1 : placement == Placement::kHost && !IsShort(short_ns))
      plan.groups.push_back(std::move(group));
  }
}

}  // namespace scull::core
