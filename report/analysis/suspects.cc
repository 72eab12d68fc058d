#include "report/analysis/suspects.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/node_source.h"

namespace scull::core {
namespace {

// A first call also pays for new pages and empty caches, which is cold_start's to say.
double WarmNs(const OpTime& op) {
  if (op.gpu_ns > 0 || op.typical_calls == 0) return op.ns();
  const double each_ns = op.typical_host_ns / static_cast<double>(op.typical_calls);
  return std::clamp(each_ns * static_cast<double>(op.calls), 0.0, op.ns());
}

double MedianCallNs(const OpGroup& group) {
  std::vector<std::pair<double, uint64_t>> calls;
  calls.reserve(group.members.size());
  for (const OpTime* op : group.members) calls.emplace_back(op->median_ns(), op->calls);
  std::ranges::sort(calls);
  uint64_t seen = 0;
  for (const auto& [ns, count] : calls) {
    if ((seen += count) > group.calls / 2) return ns;
  }
  return 0;
}

// Where the budget has the op's time.
Part BudgetPartOf(const Suspect& suspect) {
  if (suspect.op().gpu_ns > 0) return Part::kWaitingForGpu;
  if (suspect.HasRole(proto::Plan::Node::TRANSFER)) return Part::kTransfers;
  return suspect.HasRole(proto::Plan::Node::LAYOUT) ? Part::kLayoutMoves : Part::kOps;
}

// The host may wait for the GPU in an op, a copy or any other call to it.
double RoomIn(const Budget& budget, Part part) {
  if (part != Part::kWaitingForGpu) return budget[part];
  return budget[part] + budget[Part::kOps] + budget[Part::kGpuCalls] + budget[Part::kTransfers];
}

}  // namespace

Suspects::Suspects(const Analysis& analysis) : analysis_(analysis) {
  std::map<Part, double> total_ns;
  for (const OpGroup& group : analysis.ops) {
    Suspect suspect{&group, analysis.ModelOf(group.main())};
    if (group.main().is_range() || suspect.HasRole(proto::Plan::Node::COMMUNICATION)) continue;
    for (const OpTime* op : group.members) suspect.ns += WarmNs(*op);
    suspect.call_ns = MedianCallNs(group);
    total_ns[BudgetPartOf(suspect)] += group.ns;
    all_.push_back(&suspects_.emplace_back(suspect));
  }
  for (Suspect& suspect : suspects_) {
    const Part part = BudgetPartOf(suspect);
    suspect.ns *= std::min(1.0, Share(RoomIn(analysis.budget, part), total_ns[part]));
  }
  std::ranges::stable_sort(all_, std::greater(), &Suspect::ns);
}

Culprits Suspects::Weigh(std::span<Suspect* const> among, FunctionRef<double(const Suspect&)> at_stake) {
  Culprits culprits;
  double most_ns = 0;
  for (Suspect* suspect : among) {
    const double ns = suspect->is_blamed ? 0 : std::min(at_stake(*suspect), suspect->ns);
    if (!(ns > 0)) continue;
    culprits.ops.push_back(suspect);
    culprits.at_stake_ns += ns;
    culprits.ns += suspect->ns;
    if (ns > most_ns) std::swap(culprits.ops.front(), culprits.ops.back());
    most_ns = std::max(most_ns, ns);
  }
  return culprits;
}

bool Suspects::Blame(const Culprits& culprits) const {
  const double wall_ns = analysis_.budget.wall_ns - analysis_.budget[Part::kPaused];
  if (!(culprits.at_stake_ns > 0 && culprits.at_stake_ns >= kLeastShareAtStake * wall_ns)) return false;
  for (Suspect* suspect : culprits.ops) suspect->is_blamed = true;
  return true;
}

std::string Suspects::Describe(const Suspect& suspect) const {
  constexpr int kMostNamed = 4;
  const OpTime& op = suspect.op();
  std::string text = op.name->text();
  if (suspect.node() == nullptr) return text;
  const auto& origins = suspect.node()->origins();
  if (origins.size() <= kMostNamed) return fmt::format("{}{} ({})", text, InModel(suspect.model), SourceOf(op.planned));
  return fmt::format("{}{} (block {}, op {} and {} more fused, writes {})", op.type(), InModel(suspect.model),
                     origins[0].block(), origins[0].op_index(), origins.size() - 1, OutputOf(op.planned));
}

std::string Suspects::InModel(const ModelTimes* model) const {
  return model != nullptr && analysis_.models.size() > 1 ? " in " + model->name : "";
}

double ElementsOf(const proto::Plan::Value& value) {
  double count = 1;
  for (const int64_t size : value.shape()) count *= static_cast<double>(size);
  return count;
}

}  // namespace scull::core
