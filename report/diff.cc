#include "report/diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>
#include <unordered_map>

#include "platform/text.h"
#include "report/node_source.h"

namespace scull::core {
namespace {

// Whatever else the machine does only adds time, so the faster calls are the steadier.
constexpr double kQuantile = 0.1;
// But waits for a CPU are taken off the calls, and now and then too much is.
constexpr double kQuantileAmongWaits = 0.5;
constexpr double kLeastShareOfWaits = 0.02;
constexpr int kStretches = 4;
// Where its data lies differs from process to process, which alone changes an op this much.
constexpr double kLeastNoise = 0.06;
constexpr double kLeastNoiseOfMemoryBound = 0.2;
// The waits themselves are in no op's time. But whatever ran meanwhile has emptied the caches, which some ops feel
// more.
constexpr double kLeastShareOfContention = 0.1;
constexpr double kLeastNoiseUnderContention = 0.4;
constexpr double kLeastFlopsPerByte = 2;
constexpr double kNoiseWithFewCalls = 0.5;
constexpr size_t kFewCalls = 8;
constexpr double kSpreads = 4;
constexpr double kLeastShareOfStep = 0.01;
constexpr double kLeastShareToCount = 0.002;
constexpr double kLeastChangeNs = 300;
constexpr size_t kLeastOpsForMachine = 3;
constexpr size_t kLeastOpsForTail = 10;
// Ops that scatter more have not moved together, so the program has changed, and the machine explains only so much.
constexpr double kMostScatter = 0.25;
constexpr double kMostOfMachine = std::numbers::ln2;

struct Side {
  const OpTime* op = nullptr;
  std::string model;  // If there are several.
  double call_ns = 0;
  double calls = 0;  // In a step of its model, or in all if there are no steps.
  std::vector<float> samples;
  double noise = 0;  // Of the logarithm of call_ns.

  double ns() const { return call_ns * calls; }
};

struct Pair {
  Side before;
  Side after;

  bool is_matched() const { return before.ns() > 0 && after.ns() > 0; }
  double log_ratio() const { return std::log(after.ns() / before.ns()); }
};

Side SideOf(const OpGroup& group, const Analysis& analysis, double quantile) {
  const ModelTimes* model = analysis.ModelOf(group.main());
  const StepTimes& steps = model != nullptr ? model->steps : analysis.events.steps;
  Side side{&group.main(), model != nullptr && analysis.models.size() > 1 ? model->name : ""};
  const bool has_steady = steps.steady().count > 0;
  double ns = 0;
  for (const OpTime* op : group.members) {
    if (has_steady &&
        (!op->is_steady || (op->planned.node != nullptr && op->planned.node->invariant() && op->parent == nullptr)))
      continue;
    const bool is_sampled = op->gpu_ns == 0 && !op->samples.empty();
    ns += static_cast<double>(op->typical_calls) * (is_sampled ? Quantile(op->samples, quantile) : op->median_ns());
    side.calls += static_cast<double>(op->typical_calls);
    if (is_sampled && side.samples.empty()) side.samples = op->samples;
  }
  side.call_ns = Share(ns, side.calls);
  side.calls /= static_cast<double>(std::max<uint64_t>(has_steady ? steps.steady().count : steps.count(), 1));
  return side;
}

// How far the op's time moves between stretches of the run, beyond how all the ops move together.
void EstimateNoise(const std::vector<Side*>& sides, double quantile) {
  std::vector<std::array<float, kStretches>> moves;
  std::vector<Side*> sampled;
  for (Side* side : sides) {
    side->noise = kNoiseWithFewCalls / kSpreads;
    const auto count = std::ssize(side->samples);
    if (side->samples.size() < kFewCalls || side->call_ns <= 0) continue;
    sampled.push_back(side);
    std::array<float, kStretches>& move = moves.emplace_back();
    for (int i = 0; i < kStretches; ++i) {
      const auto first = side->samples.begin();
      move[i] = static_cast<float>(
          std::log((1 + Quantile({first + count * i / kStretches, first + count * (i + 1) / kStretches}, quantile)) /
                   (1 + side->call_ns)));
    }
  }
  for (int i = 0; i < kStretches && moves.size() >= kLeastOpsForMachine; ++i) {
    std::vector<float> all;
    all.reserve(moves.size());
    for (const auto& move : moves) all.push_back(move[i]);
    const auto common = static_cast<float>(Quantile(all, 0.5));
    for (auto& move : moves) move[i] -= common;
  }
  for (size_t index = 0; index < sampled.size(); ++index) {
    std::ranges::sort(moves[index]);
    sampled[index]->noise = (moves[index][kStretches - 2] - moves[index][0]) / 2;  // One bad stretch does not count.
  }
}

double LeastNoiseOf(const OpTime& op) {
  const proto::Plan::Node* node = op.planned.node;
  const bool is_memory_bound =
      node != nullptr && static_cast<double>(node->flops()) < kLeastFlopsPerByte * static_cast<double>(node->bytes());
  return is_memory_bound ? kLeastNoiseOfMemoryBound : kLeastNoise;
}

std::vector<Pair> Match(const Analysis& before, const Analysis& after, double quantile) {
  std::vector<Pair> pairs;
  std::unordered_map<std::string_view, size_t> index_of;
  for (const auto& [analysis, side] : {std::pair(&before, &Pair::before), {&after, &Pair::after}}) {
    for (const OpGroup& group : analysis->ops) {
      const auto [entry, is_new] = index_of.try_emplace(group.identity, pairs.size());
      if (is_new) pairs.emplace_back();
      pairs[entry->second].*side = SideOf(group, *analysis, quantile);
    }
  }
  std::erase_if(pairs, [](const Pair& pair) { return !(pair.before.ns() > 0 || pair.after.ns() > 0); });
  for (const auto side : {&Pair::before, &Pair::after}) {
    std::vector<Side*> sides;
    sides.reserve(pairs.size());
    for (Pair& pair : pairs) sides.push_back(&(pair.*side));
    EstimateNoise(sides, quantile);
  }
  // Without steps, a longer recording must not look like a slower one.
  for (Pair& pair : pairs) {
    if (pair.is_matched() && (before.events.steps.count() == 0 || after.events.steps.count() == 0))
      pair.after.calls = pair.before.calls;
  }
  return pairs;
}

// Of a model whose shapes vary, the longest-running are a matter of chance.
std::string FeedsText(const proto::Plan& plan, const ModelTimes* model) {
  if (model == nullptr || model->sizes.empty()) return ShapesText(plan, plan.feeds());
  const proto::Plan& smallest = *model->sizes.front().smallest;
  const proto::Plan& largest = *model->sizes.back().largest;
  return ShapesText(smallest, smallest.feeds()) + " to " + ShapesText(largest, largest.feeds());
}

// Those of each model are from its longest-running plan.
std::vector<std::pair<std::string, std::string>> SettingsOf(const Analysis& analysis) {
  std::vector<std::pair<std::string, std::string>> settings;
  std::set<const ModelTimes*> seen;
  for (const TimedPlan& timed : analysis.plans) {
    const proto::Plan& plan = *timed.plan;
    const ModelTimes* model = analysis.ModelOf(*timed.timeline, plan);
    if (!seen.insert(model).second) continue;
    const std::string of = model != nullptr && analysis.models.size() > 1 ? " of " + model->name : "";
    settings.insert(settings.end(), {{"device" + of, plan.device()},
                                     {"threads" + of, std::to_string(plan.threads())},
                                     {"passes" + of, plan.passes()},
                                     {"feeds" + of, FeedsText(plan, model)}});
  }
  settings.emplace_back("tracer_option", analysis.recording().tracer_option());
  return settings;
}

std::vector<std::string> ChangedSettings(const Analysis& before, const Analysis& after) {
  const auto now = SettingsOf(after);
  std::vector<std::string> changed;
  for (const auto& [name, was] : SettingsOf(before)) {
    const auto is = std::ranges::find(now, name, &decltype(now)::value_type::first);
    if (is != now.end() && is->second != was)
      changed.push_back(fmt::format("{} went from {} to {}", name, Quote(was), Quote(is->second)));
  }
  return changed;
}

std::vector<float> LogRatios(const std::vector<Pair>& pairs, double least_ns) {
  std::vector<float> ratios;
  for (const Pair& pair : pairs) {
    if (pair.is_matched() && pair.before.ns() >= least_ns) ratios.push_back(static_cast<float>(pair.log_ratio()));
  }
  return ratios;
}

double CpuWaitShare(const Analysis& analysis) {
  return Share(analysis.budget[Part::kWaitingForCpu], analysis.budget.wall_ns);
}

}  // namespace

bool Diff::RegressesBy(double share) const {
  double net_ns = 0;
  bool has_slower_op = false;
  for (const Change& change : changes) {
    if (!change.is_significant) continue;
    net_ns += change.change_ns;
    has_slower_op |= change.before_ns > 0 && change.change_ns > share * change.before_ns;
  }
  return net_ns > 0 && (has_slower_op || net_ns > share * before_ns);
}

Diff Compare(const Analysis& before, const Analysis& after) {
  Diff diff{.changed_settings = ChangedSettings(before, after),
            .cpu_wait_before = CpuWaitShare(before),
            .cpu_wait_after = CpuWaitShare(after)};
  const double wait_share = std::max(diff.cpu_wait_before, diff.cpu_wait_after);
  const std::vector<Pair> pairs =
      Match(before, after, wait_share < kLeastShareOfWaits ? kQuantile : kQuantileAmongWaits);
  for (const Pair& pair : pairs) {
    diff.before_ns += pair.before.ns();
    diff.after_ns += pair.after.ns();
  }

  // Ops seldom change together unless the machine or a setting did. How far they scatter is noise too.
  std::vector<float> ratios = LogRatios(pairs, kLeastShareToCount * diff.before_ns);
  double common = 0;
  double scatter = 0;
  if (ratios.size() >= kLeastOpsForMachine && diff.changed_settings.empty()) {
    common = Quantile(ratios, 0.5);
    for (float& ratio : ratios) ratio = static_cast<float>(std::abs(ratio - common));
    // Each is the standard deviation if they are normal, but a busy neighbour slows a few ops far more than the rest.
    scatter =
        std::max(Quantile(ratios, 0.5) / 0.67, ratios.size() >= kLeastOpsForTail ? Quantile(ratios, 0.85) / 1.44 : 0);
  }
  // Tiny ops gain much once a large one stops emptying the caches, which says nothing of the machine.
  const std::vector<float> of_large = LogRatios(pairs, kLeastShareOfStep * diff.before_ns);
  const double common_to_large =
      of_large.size() >= kLeastOpsForMachine && diff.changed_settings.empty() ? Quantile(of_large, 0.5) : common;
  if (std::max(scatter, std::abs(common_to_large - common)) > kMostScatter &&
      std::min(before.events.steps.count(), after.events.steps.count()) >= kFewCalls) {
    scatter = kMostScatter;
    common = std::clamp(common_to_large, -kMostOfMachine, kMostOfMachine);
  }
  diff.machine_factor = std::exp(common);
  const bool is_contended = wait_share >= kLeastShareOfContention;

  for (const Pair& pair : pairs) {
    const Side& side = pair.after.op != nullptr ? pair.after : pair.before;
    const OpTime& op = *side.op;
    Change change{side.model, op.name->text(), op.planned.node != nullptr ? SourceOf(op.planned) : "", pair.before.ns(),
                  pair.after.ns()};
    change.change_ns = change.after_ns / diff.machine_factor - change.before_ns;
    const double noise = std::max(is_contended ? kLeastNoiseUnderContention : LeastNoiseOf(op),
                                  kSpreads * std::hypot(pair.before.noise, pair.after.noise, scatter));
    change.noise_ns = std::max({kLeastShareOfStep * diff.before_ns, kLeastChangeNs * pair.before.calls,
                                std::expm1(noise) * std::min(change.before_ns, change.before_ns + change.change_ns)});
    change.is_significant = std::abs(change.change_ns) > change.noise_ns;
    diff.changes.push_back(std::move(change));
  }
  std::ranges::stable_sort(diff.changes, std::greater(),
                           [](const Change& change) { return std::abs(change.change_ns); });
  return diff;
}

View DiffView(const Diff& diff) {
  const auto significant = static_cast<size_t>(std::ranges::count(diff.changes, true, &Change::is_significant));
  const size_t through_last_significant = diff.changes.rend() - std::find_if(diff.changes.rbegin(), diff.changes.rend(),
                                                                             std::mem_fn(&Change::is_significant));
  const bool has_models = std::ranges::any_of(diff.changes, [](const Change& change) { return !change.model.empty(); });
  Table table{"changes",
              "",
              {{"before_us", "Before", Unit::kTime},
               {"after_us", "After", Unit::kTime},
               {"change_us", "Change", Unit::kTime},
               {"noise_us", "Noise", Unit::kTime},
               {"significant", " ", Unit::kFlag},
               {"name", "Op ( * - significant)"},
               {"source", "Source"},
               {"model", has_models ? "Model" : ""}},
              {},
              std::clamp<size_t>(through_last_significant, 10, 40)};
  for (const Change& change : diff.changes) {
    table.rows.push_back({change.before_ns, change.after_ns, change.change_ns, change.noise_ns, change.is_significant,
                          change.name, change.source.empty() ? TableCell() : TableCell(change.source),
                          change.model.empty() ? TableCell() : TableCell(change.model)});
  }
  if (table.rows.size() > table.rows_in_text)
    table.tail = fmt::format("... and {} more", table.rows.size() - table.rows_in_text);
  View view{
      .lines = {fmt::format("{}. The ops of a step{} took {} before, and {} after.",
                            significant == 0 ? "No significant change" : Count(significant, "significant change"),
                            has_models ? " of each model" : "", FormatTime(diff.before_ns), FormatTime(diff.after_ns))},
      .facts = {{"before_us", Unit::kTime, diff.before_ns},
                {"after_us", Unit::kTime, diff.after_ns},
                {"machine_factor", Unit::kNumber, diff.machine_factor},
                {"changed_settings", Unit::kText, Join(diff.changed_settings, "; ")},
                {"waiting_for_cpu_before", Unit::kShare, diff.cpu_wait_before},
                {"waiting_for_cpu_after", Unit::kShare, diff.cpu_wait_after}},
      .tables = {std::move(table)}};
  if (!diff.changed_settings.empty())
    view.lines.push_back(fmt::format("Settings changed: {}.", Join(diff.changed_settings, "; ")));
  if (std::max(diff.cpu_wait_before, diff.cpu_wait_after) >= kLeastShareOfContention) {
    view.lines.push_back(fmt::format(
        "Waiting for a CPU took {} of the wall time before, and {} after. That is left out of the ops' times.",
        PercentText(diff.cpu_wait_before), PercentText(diff.cpu_wait_after)));
  }
  if (std::abs(diff.machine_factor - 1) >= 0.005) {
    view.lines.push_back(
        fmt::format("Most ops took {:.2f} times as long. That is put down to the machine, and left out of Change.",
                    diff.machine_factor));
  }
  return view;
}

}  // namespace scull::core
