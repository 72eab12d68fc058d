#include "report/whatif.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "platform/error.h"
#include "platform/text.h"
#include "platform/threads/team.h"
#include "report/views/views.h"

namespace scull::core {
namespace {

// What each further thread adds to a loop's speed, and what handing a loop out costs, which is mostly that of moving
// its data between the cores' caches. Fitted to two cores; see docs/performance.md.
constexpr double kGainPerThread = 0.8;
constexpr double kHandOutNs = 5000;

double Gain(double threads) { return 1 + kGainPerThread * (std::max(threads, 1.0) - 1); }

double OpsNs(const PartTimes& parts) {
  double ns = 0;
  for (const Part part : {Part::kOps, Part::kLayoutMoves, Part::kTransfers, Part::kWaiting, Part::kWaitingForGpu})
    ns += parts[static_cast<size_t>(part)];
  return ns;
}

double SpeedupOf(const OpTime& op, const Scenario& scenario) {
  for (const std::string& name : {op.name->text(), op.type()}) {
    if (const auto found = scenario.speedups.find(name); found != scenario.speedups.end()) return found->second;
  }
  return 1;
}

// One call, if its loops had `threads`.
double CallNs(const OpTime& op, int threads) {
  const double median_ns = op.median_ns();
  const int had = op.planned.plan != nullptr && op.planned.plan->parallel() ? 1 : CoresOf(op);
  if (threads == had || op.typical_host_ns <= 0) return median_ns;
  double ns = median_ns;
  for (const auto& [lanes, loops] : op.loops) {
    const double loop_ns = median_ns * std::min(1.0, loops.ns / op.typical_host_ns);
    const double hand_out_ns = lanes > 1 ? kHandOutNs * loops.count / static_cast<double>(op.typical_calls) : 0;
    const double alone_ns = std::max(0.0, loop_ns - (had > 1 ? hand_out_ns : 0)) * Gain(std::min<double>(had, lanes));
    ns += alone_ns / Gain(std::min<double>(threads, lanes)) + (threads > 1 ? hand_out_ns : 0) - loop_ns;
  }
  return std::max(ns, 0.0);
}

// The executor runs ops in order and shares their loops, or runs them side by side, whichever should be faster.
double ReplayRun(const TimedPlan& timed, const Scenario& scenario) {
  const int recorded = std::max(1, std::min(timed.plan->threads(), timed.timeline->recording().cpu_count()));
  const int threads = scenario.threads.value_or(recorded);
  const auto node_ns = [&](int loop_threads) {
    return timed.NodeNs([&](const OpTime& op) { return CallNs(op, loop_threads) / SpeedupOf(op, scenario); });
  };
  const std::vector<double> shared_ns = node_ns(threads);
  const double in_order_ns = std::accumulate(shared_ns.begin(), shared_ns.end(), 0.0);
  if (threads == 1 || (threads == recorded && !timed.plan->parallel())) return in_order_ns;
  const double side_by_side_ns = ReplaySideBySide(*timed.plan, node_ns(1), threads) + kSmallestSharedNs;
  if (threads == recorded) return side_by_side_ns;
  return in_order_ns > kRequiredGainOverOrder * side_by_side_ns ? side_by_side_ns : in_order_ns;
}

struct ModelPrediction {
  const ModelTimes* model = nullptr;
  const proto::Plan* plan = nullptr;  // Its longest-running.
  double ops_ratio = 1;               // Of its ops' time in the scenario to that recorded.
  double measured_ns = 0;             // These two are of a typical step.
  double predicted_ns = 0;

  // Compiling, packing and planning stay as they are.
  double total_ns() const { return model->all.total_ns - OpsNs(model->parts) * (1 - ops_ratio); }
};

ModelPrediction PredictModel(const Analysis& analysis, const ModelTimes* model, const Scenario& scenario) {
  std::vector<const TimedPlan*> plans;
  for (const TimedPlan& timed : analysis.plans) {
    if (analysis.ModelOf(*timed.timeline, *timed.plan) == model) plans.push_back(&timed);
  }
  ModelPrediction prediction{model, plans.empty() ? nullptr : plans[0]->plan};
  // Of one shape, the cold run says little. Of many, those that came once are as much a part of the work.
  const bool has_one_size = model == nullptr || model->sizes.empty();
  if (has_one_size && std::ranges::any_of(plans, &TimedPlan::is_steady))
    std::erase_if(plans, [](const TimedPlan* timed) { return !timed->is_steady; });
  double recorded_ns = 0;
  double scenario_ns = 0;
  double runs = 0;
  for (const TimedPlan* timed : plans) {
    recorded_ns += static_cast<double>(timed->runs) * ReplayRun(*timed, {});
    scenario_ns += static_cast<double>(timed->runs) * ReplayRun(*timed, scenario);
    runs += static_cast<double>(timed->runs);
  }
  if (recorded_ns > 0) prediction.ops_ratio = scenario_ns / recorded_ns;
  const StepGroup& steady = (model != nullptr ? model->steps : analysis.events.steps).steady();
  prediction.measured_ns = !has_one_size      ? model->all.unhindered_p50_ns
                           : steady.count > 0 ? steady.unhindered_p50_ns
                                              : Share(recorded_ns, runs);
  // Medians do not add up to the median. Most of the difference is the ops' own spread, which changes as they do.
  prediction.predicted_ns = prediction.measured_ns * prediction.ops_ratio;
  return prediction;
}

std::string ThreadsText(std::span<const ModelPrediction> models, const Scenario& scenario) {
  std::set<int> counts;
  for (const ModelPrediction& model : models) {
    if (model.plan != nullptr) counts.insert(scenario.threads.value_or(model.plan->threads()));
  }
  return (counts.size() > 1 ? fmt::format("{} to ", *counts.begin()) : "") + Count(*counts.rbegin(), "thread");
}

Table ByModelTable(std::span<const ModelPrediction> models) {
  Table table{"models",
              "",
              {{"name", "Model"},
               {"calls", "Calls", Unit::kCount},
               {"measured_us", "Measured", Unit::kTime},
               {"predicted_us", "Predicted", Unit::kTime},
               {"speedup", "Times as fast", Unit::kNumber},
               {"measured_p50_us", "Measured p50", Unit::kTime},
               {"predicted_p50_us", "Predicted p50", Unit::kTime}}};
  for (const ModelPrediction& each : models) {
    const StepGroup& all = each.model->all;
    table.rows.push_back({NameOf(*each.model), all.count, all.total_ns, each.total_ns(),
                          Share(all.total_ns, each.total_ns()), each.measured_ns, each.predicted_ns});
  }
  return table;
}

// The caller's own code stays as it is, and so does any waiting for a CPU.
void AddWholeRun(const Analysis& analysis, std::span<const ModelPrediction> models, const Scenario& scenario,
                 View& view) {
  double ops_ns = 0;
  double saved_ns = 0;
  for (const ModelPrediction& each : models) {
    ops_ns += OpsNs(each.model->parts);
    saved_ns += each.model->all.total_ns - each.total_ns();
  }
  const double measured_ns = analysis.budget.wall_ns - analysis.budget[Part::kPaused];
  const double predicted_ns = measured_ns - OpsNs(analysis.budget.parts) * Share(saved_ns, ops_ns);
  view.facts.insert(view.facts.end(),
                    {{"measured_wall_us", Unit::kTime, measured_ns}, {"predicted_wall_us", Unit::kTime, predicted_ns}});
  if (models.size() == 1) {
    view.lines.push_back(
        fmt::format("The whole run would take {}, and took {}.", FormatTime(predicted_ns), FormatTime(measured_ns)));
    return;
  }
  view.lines = {fmt::format("Measured:  {} for the whole run, on {}", FormatTime(measured_ns), ThreadsText(models, {})),
                fmt::format("Predicted: {} for the whole run, on {}, which is {:.2f} times as fast",
                            FormatTime(predicted_ns), ThreadsText(models, scenario), Share(measured_ns, predicted_ns))};
  view.tables.push_back(ByModelTable(models));
}

void RequireKnownOps(const Analysis& analysis, const Scenario& scenario) {
  std::vector<std::string> types;
  std::set<std::string> known;
  for (const OpGroup& group : analysis.ops) {
    if (group.main().planned.node == nullptr) continue;
    if (std::ranges::count(types, group.main().type()) == 0) types.push_back(group.main().type());
    for (const OpTime* op : group.members) known.insert({op->type(), op->name->text()});
  }
  for (const auto& [name, factor] : scenario.speedups) {
    Require(known.contains(name),
            "no step of this profile is a {}, though one may be fused into another; the longest are {}", Quote(name),
            QuoteAll(types));
  }
}

void AddRanks(const Analysis& analysis, const Scenario& scenario, double& step_ns, View& view) {
  const TimedPlan& timed = analysis.plans[0];
  const ModelTimes* model = analysis.ModelOf(*timed.timeline, *timed.plan);
  const StepGroup& steady = (model != nullptr ? model->steps : analysis.events.steps).steady();
  Require(timed.plan->places() == 0,
          "it was recorded on several places or under mpirun; record one process on one place");
  Require(!timed.plan->gradients().empty(),
          "its program has no gradients for ranks to exchange; record a training step");
  const int ranks = scenario.ranks.value();
  std::vector<double> node_ns =
      timed.NodeNs([&](const OpTime& op) { return op.median_ns() / SpeedupOf(op, scenario); });
  const double total_ns = std::accumulate(node_ns.begin(), node_ns.end(), 0.0);
  for (double& ns : node_ns) ns *= Share(step_ns, total_ns);
  const Scaling scaling = PredictScaling(*timed.plan, node_ns, steady, ranks, scenario.network);
  const double alone_ns = step_ns;
  step_ns += scaling.exposed_ns + scaling.straggling_ns;
  const double speedup = ranks * Share(alone_ns, step_ns);
  const double hidden_ns = scaling.communication_ns - scaling.exposed_ns;
  view.lines.push_back(fmt::format(
      "Predicted: {1} a step, on {0} that each take the recorded batch, for {2:.2f} times the samples a second",
      Count(ranks, "rank"), FormatTime(step_ns), speedup));
  view.lines.push_back(fmt::format(
      "That is at {:g} Gbit/s and {}, with {} of gradients. {} is exposed and {} hidden; "
      "waiting for the slowest rank takes {}.",
      8 * scenario.network.bytes_per_ns, FormatTime(scenario.network.latency_ns), FormatBytes(scaling.gradient_bytes),
      FormatTime(scaling.exposed_ns), FormatTime(hidden_ns), FormatTime(scaling.straggling_ns)));
  view.facts.insert(view.facts.end(), {{"ranks", Unit::kCount, ranks},
                                       {"samples_speedup", Unit::kNumber, speedup},
                                       {"gradient_bytes", Unit::kBytes, scaling.gradient_bytes},
                                       {"hidden_us", Unit::kTime, hidden_ns},
                                       {"exposed_us", Unit::kTime, scaling.exposed_ns},
                                       {"waiting_us", Unit::kTime, scaling.straggling_ns}});
}

}  // namespace

View Predict(const Analysis& analysis, const Scenario& scenario) {
  Require(!analysis.plans.empty(), "{}", NoPlanText(analysis, "whatif"));
  const proto::Plan& plan = *analysis.plans[0].plan;
  Require(!scenario.threads || plan.device() == "cpu",
          "its ops ran on {}, where threads make no difference; leave out --threads", Printable(plan.device()));
  RequireKnownOps(analysis, scenario);

  const ModelPrediction longest = PredictModel(analysis, analysis.ModelOf(*analysis.plans[0].timeline, plan), scenario);
  std::vector<ModelPrediction> models;
  models.reserve(analysis.models.size());
  for (const ModelTimes& model : analysis.models) models.push_back(PredictModel(analysis, &model, scenario));
  const double measured_ns = longest.measured_ns;
  double predicted_ns = longest.predicted_ns;
  const int threads = scenario.threads.value_or(plan.threads());

  View view{
      .lines = {fmt::format("Measured:  {} a step, on {}", FormatTime(measured_ns), Count(plan.threads(), "thread"))}};
  if (!scenario.ranks || scenario.threads || !scenario.speedups.empty()) {
    view.lines.push_back(fmt::format("Predicted: {} a step, on {}, which is {:.2f} times as fast",
                                     FormatTime(predicted_ns), Count(threads, "thread"),
                                     Share(measured_ns, predicted_ns)));
  }
  if (scenario.ranks) {
    AddRanks(analysis, scenario, predicted_ns, view);
  } else if (longest.model != nullptr) {
    AddWholeRun(analysis, models, scenario, view);
  }
  view.facts.insert(view.facts.begin(), {{"measured_p50_us", Unit::kTime, measured_ns},
                                         {"predicted_p50_us", Unit::kTime, predicted_ns},
                                         {"threads", Unit::kCount, threads}});
  for (const auto& [name, factor] : scenario.speedups)
    view.lines.push_back(fmt::format("That is with {} {:g} times as fast.", name, factor));
  const StepTimes& steps = analysis.events.steps;
  if (steps.steady().count + steps.of(profiler::StepKind::kNewShape).count == 0)
    view.lines.emplace_back("No step was steady, so this rests on cold times. Record more steps.");
  if (const int cpus = analysis.recording().cpu_count(); scenario.threads > cpus) {
    view.lines.push_back(fmt::format("That is with a core for each thread; the recording had {}.", cpus));
  }
  return view;
}

}  // namespace scull::core
