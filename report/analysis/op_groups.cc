#include "report/analysis/op_groups.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "report/node_source.h"

namespace scull::core {
namespace {

bool RunsOnCpu(const OpTime& op) {
  return op.planned.plan->device() == "cpu" || op.planned.node->role() == proto::Plan::Node::HOST_FALLBACK;
}

// Each share of the FLOPs has its own peak. Without instructions for it, that is float32's.
double PeakFor(const proto::Plan::Node& node, const proto::Recording& machine) {
  const auto ns_of = [&](double share, double peak) {
    return std::clamp(share, 0.0, 1.0) / (peak > 0 ? peak : machine.flops_per_ns());
  };
  return 1 / (ns_of(node.int8_share(), machine.int8_flops_per_ns()) +
              ns_of(node.bfloat16_share(), machine.bfloat16_flops_per_ns()) +
              ns_of(1 - node.int8_share() - node.bfloat16_share(), 0));
}

double RoofNs(const OpTime& op) {
  const proto::Recording& machine = op.timeline->recording();
  if (!RunsOnCpu(op) || !(machine.flops_per_ns() > 0)) return 0;
  const auto bytes = static_cast<double>(op.planned.node->bytes());
  double ns = static_cast<double>(op.planned.node->flops()) / PeakFor(*op.planned.node, machine);
  for (const proto::Recording::Bandwidth& level : machine.bandwidths()) {
    if (bytes <= static_cast<double>(level.up_to_bytes()) && level.bytes_per_ns() > 0)
      return std::max(ns, bytes / level.bytes_per_ns());
  }
  return ns;
}

class Identities {
 public:
  explicit Identities(FunctionRef<std::string(const OpTime&)> names) : names_(names) {}

  std::string Of(const OpTime& op) {
    if (op.planned.node == nullptr) {
      std::string path;
      for (const OpTime* level = &op; level != nullptr; level = level->parent) {
        path += fmt::format("{}:{}", level->name->text().size(), level->name->text());
      }
      return path;
    }
    const proto::Plan& plan = *op.planned.plan;
    if (!by_node_.contains(op.planned.node)) {
      const std::string& program = names_(op);
      std::unordered_map<std::string, int> repeats;
      for (const proto::Plan::Node& node : plan.nodes()) {
        const std::string key =
            fmt::format("{} {} {} {}", program, plan.block(), node.name(), OutputOf({&plan, &node}));
        by_node_[&node] = fmt::format("{} {}", key, repeats[key]++);
      }
    }
    return std::move(by_node_[op.planned.node]);
  }

 private:
  FunctionRef<std::string(const OpTime&)> names_;
  std::unordered_map<const proto::Plan::Node*, std::string> by_node_;
};

}  // namespace

std::optional<double> OpGroup::RooflineShare() const {
  return roof_ns > 0 && costed_ns > 0 ? std::optional(roof_ns / costed_ns / CoresOf(main())) : std::nullopt;
}

std::vector<OpGroup> GroupOps(const OpTimes& ops, FunctionRef<std::string(const OpTime&)> model_of) {
  Identities identities(model_of);
  std::vector<OpGroup> groups;
  std::unordered_map<std::string, size_t> index_of;
  for (const OpTime& op : ops) {
    const auto [entry, is_new] = index_of.try_emplace(identities.Of(op), groups.size());
    if (is_new) groups.push_back({entry->first});
    OpGroup& group = groups[entry->second];
    group.members.push_back(&op);
    group.calls += op.calls;
    group.ns += op.ns();
    if (op.planned.node == nullptr || op.planned.node->bytes() <= 0) continue;
    const auto calls = static_cast<double>(op.calls);
    group.flops += calls * static_cast<double>(op.planned.node->flops());
    group.bytes += calls * static_cast<double>(op.planned.node->bytes());
    group.costed_ns += calls * op.median_ns();
    group.roof_ns += calls * RoofNs(op);
  }
  for (OpGroup& group : groups) std::ranges::stable_sort(group.members, std::greater(), &OpTime::ns);
  std::ranges::stable_sort(groups, std::greater(), &OpGroup::ns);
  return groups;
}

int CoresOf(const OpTime& op) {
  const int threads = op.planned.plan != nullptr ? op.planned.plan->threads() : 1;
  return std::max(1, std::min(threads, op.timeline->recording().cpu_count()));
}

std::string ImplementationOf(const OpTime& op) {
  const proto::Plan::Node* node = op.planned.node;
  if (node == nullptr) return op.gpu_ns > 0 ? "GPU" : "";
  if (node->role() == proto::Plan::Node::HOST_FALLBACK) return "host fallback";
  if (node->role() == proto::Plan::Node::TRANSFER) return "copy";
  if (!RunsOnCpu(op)) return node->method().empty() ? "CUDA" : node->method();
  if (node->method().empty()) return "CPU";
  const std::string narrow = NarrowPrecisionOf(*node);
  return fmt::format("{}{} on {}", narrow.empty() ? "" : narrow + " ", node->method(),
                     op.timeline->recording().instruction_set());
}

std::string NarrowPrecisionOf(const proto::Plan::Node& node) {
  constexpr double kNearlyAll = 0.9;  // The rest may be an activation or a sum that it has been fused with.
  const double share = std::max(node.int8_share(), node.bfloat16_share());
  if (!(share > 0)) return "";
  return std::string(share < kNearlyAll ? "part-" : "") + (node.int8_share() >= share ? "int8" : "bfloat16");
}

std::string LabelOf(const OpTime& op) {
  const std::string output = op.planned.node != nullptr ? OutputOf(op.planned) : "";
  return output.empty() ? op.name->text() : fmt::format("{} -> {}", op.name->text(), output);
}

}  // namespace scull::core
