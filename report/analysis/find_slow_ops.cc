// Ops that take longer than they need to. Each op is blamed once, for the most specific reason that fits.
#include <fmt/core.h>

#include <algorithm>

#include "platform/text.h"
#include "report/analysis/findings.h"
#include "report/node_source.h"

namespace scull::core {
namespace {

using Node = proto::Plan::Node;

// A shorter call is mostly the cost of making it, which the user cannot change.
constexpr double kShortestCallNs = 20e3;
constexpr double kFarUnderRoofline = 0.04;
constexpr double kDominantShare = 0.5;
constexpr double kVectorLanes = 8;

class Blame {
 public:
  Blame(const Analysis& analysis, Findings& findings) : analysis_(analysis), findings_(findings) {
    for (const OpGroup& group : analysis.ops) {
      if (!group.main().is_range() && !HasRole(group, Node::COMMUNICATION)) unblamed_.push_back(&group);
    }
    all_ = unblamed_;
  }

  void HostFallback() {
    Add(
        "host_fallback", [](const OpGroup& group) { return HasRole(group, Node::HOST_FALLBACK) ? group.ns : 0; },
        "has no GPU kernel, so it runs on the host while the GPU waits",
        "Replace it with ops that have GPU kernels, move it out of the program, or use --device=cpu.");
  }

  void Subnormals() {
    const double slowdown = analysis_.recording().subnormal_slowdown();
    const auto at_stake = [&](const OpGroup& group) {
      const double slow_vectors = std::min(1.0, kVectorLanes * SubnormalShare(group.main()));
      return slowdown > 1 ? group.ns * (1 - 1 / (1 + slow_vectors * (slowdown - 1))) : 0;
    };
    Add("subnormal_weights", at_stake,
        fmt::format("has subnormal weights, on which this CPU is up to {:.1f} times slower", slowdown),
        "Leave out --keep_subnormals, or set those weights to zero.");
  }

  void Moves() {
    if (const double ns = analysis_.gpu.copy_ns(); ns > 0) {
      findings_.push_back(
          {"transfers", "GPU copies", ns,
           fmt::format("Copies took {} of the GPU's {} of work.", FormatTime(ns), FormatTime(analysis_.gpu.busy_ns())),
           "Keep data on the GPU from step to step, and feed and fetch less."});
      std::erase_if(unblamed_, [](const OpGroup* group) { return HasRole(*group, Node::TRANSFER); });
    }
    Add(
        "transfers",
        [](const OpGroup& group) { return HasRole(group, Node::TRANSFER) && IsLong(group) ? group.ns : 0; },
        "only copies data in or out", "Fetch fewer or smaller variables.");
    Add(
        "layout_moves",
        [](const OpGroup& group) { return HasRole(group, Node::LAYOUT) && IsLong(group) ? group.ns : 0; },
        "only reorders elements",
        "Keep one order of axes: drop transposes that undo each other, and keep reshapes from between the ops on "
        "images.");
  }

  void UnderRoofline() {
    std::erase_if(unblamed_, [&](const OpGroup* group) {
      const double share = Share(group->roof_ns, group->costed_ns);
      const double at_stake_ns = std::min(group->ns, group->costed_ns) - group->roof_ns;
      if (share <= 0 || share > kFarUnderRoofline || !IsLong(*group) || !IsWorthSaying(at_stake_ns)) return false;
      const std::string type = InputType(group->main());
      findings_.push_back(
          {"under_roofline", group->main().name->text(), at_stake_ns,
           fmt::format("{} does {:.2f} GFLOP/s and {:.2f} GB/s, which is {} of what one core could.", Named(*group),
                       group->flops / group->costed_ns, group->bytes / group->costed_ns, PercentText(share)),
           type == "float64"
               ? "Use float32, for which the kernels are tuned."
               : "Give it less data, by moving it after a pooling or a selection, or use other ops for its job."});
      return true;
    });
  }

  void Dominant() {
    if (all_.size() < 2 || unblamed_.empty() || unblamed_[0] != all_[0]) return;
    double total_ns = 0;
    for (const OpGroup* group : all_) total_ns += group->ns;
    const OpGroup& top = *all_[0];
    if (top.ns < kDominantShare * total_ns || !IsLong(top)) return;
    findings_.push_back(
        {"dominant_op", top.main().name->text(), top.ns - all_[1]->ns,
         fmt::format("{} takes {} of the ops' time, and the next {}.", Named(top), PercentText(top.ns / total_ns),
                     PercentText(all_[1]->ns / total_ns)),
         UpdatesAWholeTable(top.main())
             ? "Each step updates every row of that table. Give the embedding is_sparse=True, and Adam lazy_mode=True."
             : "Make that layer or its input smaller; little else matters. scull whatif --speedup says what it would "
               "gain."});
  }

 private:
  static bool HasRole(const OpGroup& group, Node::Role role) {
    return group.main().planned.node != nullptr && group.main().planned.node->role() == role;
  }
  static bool IsLong(const OpGroup& group) { return group.main().median_ns() >= kShortestCallNs; }
  bool IsWorthSaying(double ns) const {
    return ns >= kLeastShareAtStake * (analysis_.budget.wall_ns - analysis_.budget[Part::kPaused]);
  }

  static std::string Named(const OpGroup& group) {
    const OpTime& op = group.main();
    return op.planned.node == nullptr ? op.name->text() : fmt::format("{} ({})", op.name->text(), SourceOf(op.planned));
  }

  static bool UpdatesAWholeTable(const OpTime& op) {
    if (op.planned.node == nullptr || op.planned.node->attributes().find("lazy_mode=1") != std::string::npos)
      return false;
    const std::string written = OutputOf(op.planned);
    return std::ranges::any_of(op.planned.plan->nodes(), [&](const Node& node) {
      if (!node.name().starts_with("lookup_table") || OutputOf({op.planned.plan, &node}) != written + "@GRAD")
        return false;
      return node.attributes().find("is_sparse=1") == std::string::npos || op.name->text() == "adam";
    });
  }

  static std::string InputType(const OpTime& op) {
    return op.planned.node->inputs().empty()
               ? ""
               : op.planned.plan->values(static_cast<int>(op.planned.node->inputs(0))).dtype();
  }

  // Of the elements of its parameters.
  static double SubnormalShare(const OpTime& op) {
    if (op.planned.node == nullptr) return 0;
    double subnormals = 0;
    double elements = 0;
    for (const uint32_t input : op.planned.node->inputs()) {
      const proto::Plan::Value& value = op.planned.plan->values(static_cast<int>(input));
      double count = value.persistable() ? 1 : 0;
      for (const int64_t dim : value.shape()) count *= static_cast<double>(dim);
      elements += count;
      subnormals += static_cast<double>(value.subnormals());
    }
    return Share(subnormals, elements);
  }

  // One finding for all the ops that have something at stake.
  void Add(const char* kind, FunctionRef<double(const OpGroup&)> at_stake, const std::string& fault,
           const char* remedy) {
    double total_ns = 0;
    std::vector<const OpGroup*> blamed;
    for (const OpGroup* group : unblamed_) {
      if (at_stake(*group) <= 0) continue;
      total_ns += at_stake(*group);
      blamed.push_back(group);
    }
    if (blamed.empty() || !IsWorthSaying(total_ns)) return;
    std::string evidence = fmt::format("{} {}. It took {}", Named(*blamed[0]), fault, FormatTime(blamed[0]->ns));
    if (blamed.size() > 1) evidence += fmt::format(", and there are {} more like it", blamed.size() - 1);
    findings_.push_back({kind, blamed[0]->main().name->text(), total_ns, evidence + ".", remedy});
    std::erase_if(unblamed_, [&](const OpGroup* group) { return at_stake(*group) > 0; });
  }

  const Analysis& analysis_;
  Findings& findings_;
  std::vector<const OpGroup*> all_;  // These two have the longest first.
  std::vector<const OpGroup*> unblamed_;
};

}  // namespace

void FindSlowOps(const Analysis& analysis, Findings& findings) {
  Blame blame(analysis, findings);
  blame.HostFallback();
  blame.Subnormals();
  blame.Moves();
  blame.UnderRoofline();
  blame.Dominant();
}

}  // namespace scull::core
