// Time that the compiler's passes would save, were they on. A plan says what they would spare each of its nodes.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "platform/text.h"
#include "report/analysis/suspects.h"

namespace scull::core {
namespace {

// A stage of a fusion group still computes, and still loads and stores in the nearest cache.
constexpr double kMostSparedOfAStage = 0.5;

double SparedNs(const Suspect& suspect) {
  if (suspect.node() == nullptr) return 0;
  // A GEMM or a convolution is bound by its arithmetic, and gains little from less traffic.
  const double traffic = suspect.node()->method().empty() ? suspect.node()->spared_traffic() : 0;
  return suspect.ns * (suspect.node()->spared_work() + traffic * kMostSparedOfAStage);
}

bool PlansMemory(const proto::Plan& plan) {
  return plan.passes().empty() || plan.passes() == "all" || plan.passes().find("plan_memory") != std::string::npos;
}

// Without plan_memory, each step frees its temporaries one by one.
double FreeingNs(const Analysis& analysis, std::set<const ModelTimes*>& models) {
  std::set<const ModelTimes*> unplanned;
  for (const TimedPlan& timed : analysis.plans) {
    if (!PlansMemory(*timed.plan)) unplanned.insert(analysis.ModelOf(*timed.timeline, *timed.plan));
  }
  unplanned.erase(nullptr);
  double ns = 0;
  for (const ModelTimes* model : unplanned) ns += model->parts[static_cast<size_t>(Part::kMemory)];
  models.merge(unplanned);
  return std::min(ns, analysis.budget[Part::kMemory]);
}

std::string LongestTypes(const Culprits& culprits) {
  std::map<std::string, double> by_type;
  for (const Suspect* suspect : culprits.ops) by_type[suspect->op().type()] += SparedNs(*suspect);
  std::vector<std::string> longest;
  for (; longest.size() < 2 && !by_type.empty(); by_type.erase(longest.back()))
    longest.push_back(std::ranges::max_element(by_type, {}, [](const auto& type) { return type.second; })->first);
  return Join(longest, " and ");
}

}  // namespace

void FindPassesOff(const Suspects& suspects, Findings& findings) {
  const Analysis& analysis = suspects.analysis();
  Culprits culprits = Suspects::Weigh(suspects.all(), [](const Suspect& suspect) { return SparedNs(suspect); });
  std::set<const ModelTimes*> models;
  const double freeing_ns = FreeingNs(analysis, models);
  for (const Suspect* suspect : culprits.ops) models.insert(suspect->model);
  const auto longest = std::ranges::find_if(analysis.plans, [&](const TimedPlan& timed) {
    return timed.plan->passes() != "all" && models.contains(analysis.ModelOf(*timed.timeline, *timed.plan));
  });
  if (longest == analysis.plans.end()) return;

  const std::string& passes = longest->plan->passes();
  std::string evidence = fmt::format("{} off{}", passes == "none" ? "The passes are" : "Some passes are",
                                     suspects.InModel(analysis.ModelOf(*longest->timeline, *longest->plan)));
  if (models.size() > 1) evidence += " and " + Count(models.size() - 1, "more model");
  evidence += passes == "none" ? ", so ops run one to one." : ".";
  if (!culprits.ops.empty()) {
    evidence += fmt::format(" They would fuse, fold or drop {}, and save about {} there, most of all in {}.",
                            Count(culprits.ops.size(), "op"), FormatTime(culprits.at_stake_ns), LongestTypes(culprits));
  }
  if (freeing_ns > culprits.at_stake_ns / 10)
    evidence += fmt::format(" Freeing temporaries one by one took {}.", FormatTime(freeing_ns));

  culprits.at_stake_ns += freeing_ns;
  // An op that would keep most of its time may have another fault too.
  std::erase_if(culprits.ops, [](const Suspect* suspect) { return SparedNs(*suspect) < suspect->ns / 4; });
  if (!suspects.Blame(culprits)) return;
  findings.push_back({"passes_off", "passes", culprits.at_stake_ns, evidence,
                      "Turn them all on. In fluid, run a CompiledProgram whose BuildStrategy has enable_auto_fusion = "
                      "True. Elsewhere, leave out --passes, passes= or switch_ir_optim(False)."});
}

}  // namespace scull::core
