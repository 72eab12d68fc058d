// Ops that take longer than they need to. Each op is blamed once, for the most specific reason that fits.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "platform/text.h"
#include "report/analysis/suspects.h"

namespace scull::core {
namespace {

using Node = proto::Plan::Node;
using SuspectList = std::vector<Suspect*>;

// A shorter call is mostly the cost of making it, which the user cannot change. Like ops may reach the first together.
constexpr double kShortestCallNs = 20e3;
constexpr double kShortestLikeCallNs = 2e3;
// These are shares of one core's roofline.
constexpr double kFarUnderRoofline = 0.04;
constexpr double kUsualShare = 0.5;
constexpr double kLeastOfAPlainKernel = 0.25;
constexpr double kLeastOfATunedKernel = 0.1;

constexpr double kDominantShare = 0.5;
constexpr double kVectorLanes = 8;

bool IsLong(const Suspect& suspect) { return suspect.call_ns >= kShortestCallNs; }

bool AreLongTogether(const Culprits& culprits) {
  double ns = 0;
  for (const Suspect* suspect : culprits.ops) ns += suspect->call_ns;
  return ns >= kShortestCallNs;
}

const proto::Plan::Value& InputOf(const Suspect& suspect, uint32_t id) {
  return suspect.op().planned.plan->values(static_cast<int>(id));
}

bool IsFloat64(const Suspect& suspect) {
  const Node* node = suspect.node();
  return node != nullptr && !node->inputs().empty() && InputOf(suspect, node->inputs(0)).dtype() == "float64";
}

// Of the elements of its parameters.
double SubnormalShare(const Suspect& suspect) {
  if (suspect.node() == nullptr) return 0;
  double subnormals = 0;
  double elements = 0;
  for (const uint32_t input : suspect.node()->inputs()) {
    const proto::Plan::Value& value = InputOf(suspect, input);
    elements += value.persistable() ? ElementsOf(value) : 0;
    subnormals += static_cast<double>(value.subnormals());
  }
  return Share(subnormals, elements);
}

// 0 if it is not known. The roofline is for streaming, and says nothing of an op that picks rows out of a large table.
double ShareOfOneCore(const Suspect& suspect) {
  if (suspect.node() == nullptr) return 0;
  const bool picks = std::ranges::any_of(suspect.node()->inputs(), [&](uint32_t input) {
    return ElementsOf(InputOf(suspect, input)) > static_cast<double>(suspect.node()->bytes());
  });
  // On a busy machine some of its time may be waiting, which must not make it seem slow.
  const ModelTimes* model = suspect.model;
  const double waiting =
      model != nullptr ? Share(model->parts[static_cast<size_t>(Part::kWaitingForCpu)], model->all.total_ns) : 0;
  return picks ? 0 : Share(suspect.group->roof_ns, suspect.group->costed_ns * (1 - waiting));
}

struct Rates {
  double flops_per_ns = 0;
  double bytes_per_ns = 0;
  double share_of_one_core = 0;
};

Rates RatesOf(const Culprits& culprits) {
  OpGroup sum;
  for (const Suspect* suspect : culprits.ops) {
    if (ShareOfOneCore(*suspect) <= 0) continue;
    sum.flops += suspect->group->flops;
    sum.bytes += suspect->group->bytes;
    sum.roof_ns += suspect->group->roof_ns;
    sum.costed_ns += suspect->group->costed_ns;
  }
  return {Share(sum.flops, sum.costed_ns), Share(sum.bytes, sum.costed_ns), Share(sum.roof_ns, sum.costed_ns)};
}

double TotalNs(const SuspectList& ops) {
  double ns = 0;
  for (const Suspect* suspect : ops) ns += suspect->ns;
  return ns;
}

// Each list keeps its order, and the longest list comes first.
template <typename Key>
std::vector<SuspectList> SplitBy(const SuspectList& ops, const Key& key_of) {
  std::map<std::invoke_result_t<Key, const Suspect&>, size_t> index_of;
  std::vector<std::pair<double, SuspectList>> timed;
  for (Suspect* suspect : ops) {
    const size_t index = index_of.try_emplace(key_of(*suspect), timed.size()).first->second;
    if (index == timed.size()) timed.emplace_back();
    timed[index].first += suspect->ns;
    timed[index].second.push_back(suspect);
  }
  std::ranges::stable_sort(timed, std::greater(), [](const auto& list) { return list.first; });
  std::vector<SuspectList> lists;
  lists.reserve(timed.size());
  for (auto& [ns, list] : timed) lists.push_back(std::move(list));
  return lists;
}

class SlowOps {
 public:
  SlowOps(const Suspects& suspects, Findings& findings)
      : suspects_(suspects), analysis_(suspects.analysis()), findings_(findings) {}

  void HostFallback() {
    Add(
        "host_fallback", [](const Suspect& suspect) { return suspect.HasRole(Node::HOST_FALLBACK) ? suspect.ns : 0; },
        "has no GPU kernel, so it runs on the host while the GPU waits",
        "Replace it with ops that have GPU kernels, move it out of the program, or use --device=cpu.");
  }

  void Subnormals() {
    const double slowdown = analysis_.recording().subnormal_slowdown();
    const auto at_stake = [&](const Suspect& suspect) {
      const double slow_vectors = std::min(1.0, kVectorLanes * SubnormalShare(suspect));
      return slowdown > 1 ? suspect.ns * (1 - 1 / (1 + slow_vectors * (slowdown - 1))) : 0;
    };
    Add("subnormal_weights", at_stake,
        fmt::format("has subnormal weights, on which this CPU is up to {:.1f} times slower", slowdown),
        "Leave out --keep_subnormals, or set those weights to zero.");
  }

  void Transfers() {
    if (const double ns = analysis_.gpu.copy_ns(); ns > 0) {
      findings_.push_back(
          {"transfers", "GPU copies", ns,
           fmt::format("Copies took {} of the GPU's {} of work.", FormatTime(ns), FormatTime(analysis_.gpu.busy_ns())),
           "Keep data on the GPU from step to step, and feed and fetch less."});
      for (Suspect* suspect : suspects_.all()) suspect->is_blamed |= suspect->HasRole(Node::TRANSFER);
    }
    Add(
        "transfers",
        [](const Suspect& suspect) { return suspect.HasRole(Node::TRANSFER) && IsLong(suspect) ? suspect.ns : 0; },
        "only copies data in or out", "Fetch fewer or smaller variables.");
  }

  // From here on the remedies change an op of the program, so what scull added is nobody's fault.
  void ExcuseAddedOps() {
    for (Suspect* suspect : suspects_.all())
      suspect->is_blamed |= analysis_.is_native() && suspect->node() != nullptr && suspect->node()->origins().empty();
  }

  void LayoutMoves() {
    const auto at_stake = [](const Suspect& suspect) {
      return suspect.HasRole(Node::LAYOUT) && suspect.call_ns >= kShortestLikeCallNs ? suspect.ns : 0;
    };
    if (!AreLongTogether(Suspects::Weigh(suspects_.all(), at_stake))) return;
    Add("layout_moves", at_stake, "only reorders elements",
        "Keep one order of axes: drop transposes that undo each other, let matmul transpose its own operands, and feed "
        "inputs in the order in which they are used.");
  }

  // The ops of one model.
  void InModel(const SuspectList& ops) {
    const std::vector<SuspectList> types =
        SplitBy(ops, [](const Suspect& suspect) { return std::string_view(suspect.op().type()); });
    SuspectList doubles = ops;
    std::erase_if(doubles, [](const Suspect* suspect) { return !IsFloat64(*suspect); });
    UnderRoofline(doubles, kLeastOfAPlainKernel, "float64", "Use float32, for which the kernels are tuned.");
    for (const SuspectList& like : types) {
      UnderRoofline(like, kFarUnderRoofline, like[0]->op().type(),
                    "Use other ops for that job, or give it less data, by moving it after a pooling or a selection.");
    }
    if (!DominantType(types, TotalNs(ops))) DominantOp(ops);
  }

 private:
  void UnderRoofline(const SuspectList& like, double limit, const std::string& likeness, const char* remedy) {
    const Culprits culprits = Suspects::Weigh(like, [&](const Suspect& suspect) {
      const double share = ShareOfOneCore(suspect);
      const bool is_slow = share > 0 && share <= limit && suspect.call_ns >= kShortestLikeCallNs;
      return is_slow ? suspect.ns * (1 - share / kUsualShare) : 0;
    });
    if (!AreLongTogether(culprits) || !suspects_.Blame(culprits)) return;
    const Rates rates = RatesOf(culprits);
    const std::string speed = fmt::format("{:.2f} GFLOP/s and {:.2f} GB/s, which is {} of what one core could",
                                          rates.flops_per_ns, rates.bytes_per_ns, PercentText(rates.share_of_one_core));
    const std::string longest = suspects_.Describe(culprits.first());
    findings_.push_back({"under_roofline", culprits.first().op().name->text(), culprits.at_stake_ns,
                         culprits.ops.size() == 1 ? fmt::format("{} does {}.", longest, speed)
                                                  : fmt::format("{} {} ops do {}. The longest is {}.",
                                                                culprits.ops.size(), likeness, speed, longest),
                         remedy});
  }

  // A network's time belongs in its convolutions and products, so a type of op is blamed only if it is not fast either.
  bool DominantType(const std::vector<SuspectList>& types, double total_ns) {
    if (types.size() < 2) return false;
    Culprits culprits = Suspects::Weigh(
        types[0], [](const Suspect& suspect) { return suspect.call_ns >= kShortestLikeCallNs ? suspect.ns : 0; });
    if (culprits.ops.size() < 2 || culprits.ns < kDominantShare * total_ns || !AreLongTogether(culprits)) return false;
    const Suspect& first = culprits.first();
    const bool is_tuned = analysis_.is_native() && first.node() != nullptr && !first.node()->method().empty();
    const double share = RatesOf(culprits).share_of_one_core;
    if (share > 0 ? share >= (is_tuned ? kLeastOfATunedKernel : kLeastOfAPlainKernel) : is_tuned) return false;
    const double next_ns = TotalNs(types[1]);
    culprits.at_stake_ns -= next_ns;
    if (!suspects_.Blame(culprits)) return false;
    findings_.push_back(
        {"dominant_op", first.op().type(), culprits.at_stake_ns,
         fmt::format("{} {} ops take {} of the ops' time{}, and the next type {}.{}", culprits.ops.size(),
                     first.op().type(), PercentText(culprits.ns / total_ns), suspects_.InModel(first.model),
                     PercentText(next_ns / total_ns),
                     analysis_.is_native() ? " The longest is " + suspects_.Describe(first) + "." : ""),
         "Use fewer or smaller ones. The stake is won once they take no longer than the next type." + WhatIf(first)});
    return true;
  }

  void DominantOp(const SuspectList& ops) {
    const double total_ns = TotalNs(ops);
    const Suspect& top = *ops[0];
    if (ops.size() < 2 || top.is_blamed || top.ns < kDominantShare * total_ns || !IsLong(top)) return;
    if (!suspects_.Blame({{ops[0]}, top.ns - ops[1]->ns})) return;
    findings_.push_back(
        {"dominant_op", top.op().name->text(), top.ns - ops[1]->ns,
         fmt::format("{} takes {} of {} time, and the next {}.", suspects_.Describe(top),
                     PercentText(top.ns / total_ns),
                     suspects_.InModel(top.model).empty() ? "the ops'" : "that model's ops'",
                     PercentText(ops[1]->ns / total_ns)),
         fmt::format("Make {} smaller. The stake is won once it takes no longer than the next op.",
                     top.node() != nullptr ? "that layer or its input" : "the layers that use that op") +
             WhatIf(top)});
  }

  // whatif takes one file, and needs the graph that only scull's own timelines hold.
  std::string WhatIf(const Suspect& suspect) const {
    if (!analysis_.is_native() || analysis_.files.size() > 1 || analysis_.plans.empty() || suspect.node() == nullptr)
      return "";
    // A file may hold any text, which must not end up in a command to paste.
    if (!std::ranges::all_of(suspect.op().type(), [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }))
      return "";
    return fmt::format(" scull whatif FILE --speedup={}:2 predicts the gain from halving each op of that type.",
                       suspect.op().type());
  }

  // One finding for all the ops that have something at stake.
  void Add(const char* kind, FunctionRef<double(const Suspect&)> at_stake, const std::string& fault,
           const char* remedy) {
    const Culprits culprits = Suspects::Weigh(suspects_.all(), at_stake);
    if (!suspects_.Blame(culprits)) return;
    const Suspect& first = culprits.first();
    std::string evidence = fmt::format("{} {}. It took {}", suspects_.Describe(first), fault, FormatTime(first.ns));
    if (culprits.ops.size() > 1)
      evidence += fmt::format(", and {} more like it {}", culprits.ops.size() - 1, FormatTime(culprits.ns - first.ns));
    findings_.push_back({kind, first.op().name->text(), culprits.at_stake_ns, evidence + ".", remedy});
  }

  const Suspects& suspects_;
  const Analysis& analysis_;
  Findings& findings_;
};

}  // namespace

void FindSlowOps(const Analysis& analysis, Findings& findings) {
  const Suspects suspects(analysis);
  SlowOps slow(suspects, findings);
  slow.HostFallback();
  slow.Subnormals();
  FindWholeTableUpdates(suspects, findings);
  FindPassesOff(suspects, findings);
  slow.Transfers();
  slow.ExcuseAddedOps();
  slow.LayoutMoves();
  for (const SuspectList& ops : SplitBy(suspects.all(), [](const Suspect& suspect) { return suspect.model; }))
    slow.InModel(ops);
}

}  // namespace scull::core
