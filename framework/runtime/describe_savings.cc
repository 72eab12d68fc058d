// What the passes that are off would save, found by matching a plan's calls with those of the plan that all passes
// make.
#include <map>
#include <unordered_map>

#include "framework/runtime/record_plan.h"
#include "proto/timeline.pb.h"

namespace scull::core {
namespace {

// Finds a call's counterpart by the op that it stands for, or, if the compiler added it, by what it writes.
class Counterparts {
 public:
  explicit Counterparts(const PlanTemplate& common) {
    for (int call = 0; call < std::ssize(common.calls); ++call) {
      const std::vector<int>& origins = common.provenance[call].origins;
      if (origins.empty()) added_[KeyOfAdded(common, call)] = call;
      for (const int origin : origins) by_origin_[origin] = call;
    }
  }

  // -1 if it has none.
  int Of(const PlanTemplate& other, int call) const {
    const auto find = [](const auto& calls, const auto& key) { return calls.contains(key) ? calls.at(key) : -1; };
    const std::vector<int>& origins = other.provenance[call].origins;
    return origins.empty() ? find(added_, KeyOfAdded(other, call)) : find(by_origin_, origins[0]);
  }

 private:
  using Key = std::pair<const OpDef*, std::string_view>;

  static Key KeyOfAdded(const PlanTemplate& common, int index) {
    const Call& call = common.calls[index];
    return {call.def, call.outputs.all().empty() ? std::string_view() : common.values[call.outputs.all()[0]].name};
  }

  std::unordered_map<int, int> by_origin_;
  std::map<Key, int> added_;
};

struct Saving {
  double work = 0;
  double traffic = 0;
};

double ShareLost(int64_t before, int64_t after) {
  return after < before ? 1 - static_cast<double>(after) / static_cast<double>(before) : 0;
}

Saving SavingOf(const Plan& plan, int index, const Plan& best, int counterpart) {
  const Call& call = plan.common->calls[index];
  // The other plan is of one place, which exchanges nothing.
  const bool was_added = plan.common->provenance[index].origins.empty();
  if (call.is_invariant || (plan.common->places > 0 && was_added)) return {};
  if (counterpart < 0 || best.common->calls[counterpart].is_invariant) return {.work = 1};
  const Call& other = best.common->calls[counterpart];
  if (other.def->epilogue != nullptr && other.def != call.def) return {.work = 1};

  const Cost before = plan.CostOf(index);
  const Cost after = best.CostOf(counterpart);
  const FusionGroup* group = best.GroupOf(best.instruction_of[counterpart]);
  const double bytes_lost = ShareLost(before.bytes, after.bytes);
  if (group != nullptr && group->kind != FusionGroup::kSideBySide) return {.traffic = bytes_lost};
  // Either a gradient that nothing needs is left out, or a copy is.
  return {.work = before.flops > 0 ? ShareLost(before.flops, after.flops) : bytes_lost};
}

}  // namespace

void DescribeSavings(const Plan& plan, const Plan& with_all_passes, proto::Plan& record) {
  const Counterparts counterparts(*with_all_passes.common);
  for (int index = 0; index < record.nodes_size(); ++index) {
    double total_ns = 0;
    for (const int call : plan.CallsOf(index)) total_ns += plan.call_ns[call];
    Saving sum;
    for (const int call : plan.CallsOf(index)) {
      const Saving saving = SavingOf(plan, call, with_all_passes, counterparts.Of(*plan.common, call));
      const double weight = plan.call_ns[call] / total_ns;
      sum = {sum.work + weight * saving.work, sum.traffic + weight * saving.traffic};
    }
    record.mutable_nodes(index)->set_spared_work(static_cast<float>(sum.work));
    record.mutable_nodes(index)->set_spared_traffic(static_cast<float>(sum.traffic));
  }
}

}  // namespace scull::core
