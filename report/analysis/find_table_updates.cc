// Training steps that pass over whole embedding tables, of which they looked up a few rows.
#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "platform/text.h"
#include "report/analysis/suspects.h"
#include "report/node_source.h"

namespace scull::core {
namespace {

// A sparse step sorts its rows and finds them scattered, so each costs about as much as this many in a dense one.
constexpr double kCostOfASparseRow = 4;

// What a plan does to all the rows of one table.
struct TableWork {
  std::string name;
  double spared = 0;  // The share of that which is for rows that no id names.
  bool has_dense_gradient = false;
  bool has_eager_adam = false;
  bool has_other_eager_optimizer = false;

  bool has_remedy() const { return has_dense_gradient || has_eager_adam || has_other_eager_optimizer; }
};

// Follows each table, and its gradient, through the nodes that make something of the same shape from them.
class TableFlow {
 public:
  explicit TableFlow(const proto::Plan& plan) : plan_(plan), table_of_(plan.values_size()) {
    for (const proto::Plan::Node& node : plan.nodes()) {
      if (IsLookUpGradient(node)) AddGradient(node);
    }
    if (tables_.empty()) return;
    for (const proto::Plan::Node& node : plan.nodes()) Follow(node);
  }

  // The share of the node's time that sparse updates would save. Adds the tables that it works on.
  double SparedShare(const proto::Plan::Node& node, std::set<const TableWork*>& tables) const {
    double all = 0;
    double spared = 0;
    for (const auto* operands : {&node.inputs(), &node.outputs()}) {
      for (const uint32_t id : *operands) {
        all += ElementsOf(ValueAt(id));
        const TableWork* table = TableShapedLike(node, id);
        if (table == nullptr || !table->has_remedy() || !(table->spared > 0) || !PassesOver(node, id)) continue;
        spared += ElementsOf(ValueAt(id)) * table->spared;
        tables.insert(table);
      }
    }
    return Share(spared, all);
  }

 private:
  const proto::Plan::Value& ValueAt(uint32_t id) const { return plan_.values(static_cast<int>(id)); }
  bool AreAlike(uint32_t a, uint32_t b) const { return std::ranges::equal(ValueAt(a).shape(), ValueAt(b).shape()); }

  static bool IsLookUp(const proto::Plan::Node& node) { return node.type().starts_with("lookup_table"); }
  // Its inputs are the table, the ids and the rows' gradient.
  static bool IsLookUpGradient(const proto::Plan::Node& node) {
    return IsLookUp(node) && node.type().ends_with("_grad") && node.inputs_size() >= 2 && node.outputs_size() == 1;
  }
  static bool Has(const proto::Plan::Node& node, std::string_view attribute) {
    return node.attributes().find(attribute) != std::string::npos;
  }

  // As opposed to taking a few rows of it, or a sparse tensor of its shape.
  bool PassesOver(const proto::Plan::Node& node, uint32_t id) const {
    if (IsLookUp(node)) return IsLookUpGradient(node) && !Has(node, "is_sparse=1");
    return static_cast<double>(node.bytes()) >= sizeof(float) * ElementsOf(ValueAt(id));
  }

  // The table that an operand is, or that it goes with, as an optimizer's moments do.
  TableWork* TableShapedLike(const proto::Plan::Node& node, uint32_t id) const {
    if (table_of_[id] != nullptr) return table_of_[id];
    constexpr int kMostSearched = 64;
    for (int i = 0; i < std::min(node.inputs_size(), kMostSearched); ++i) {
      if (table_of_[node.inputs(i)] != nullptr && AreAlike(node.inputs(i), id)) return table_of_[node.inputs(i)];
    }
    return nullptr;
  }

  void AddGradient(const proto::Plan::Node& node) {
    const proto::Plan::Value& weights = ValueAt(node.inputs(0));
    if (weights.shape_size() != 2) return;
    TableWork& table = tables_.try_emplace(weights.name(), TableWork{weights.name(), 1}).first->second;
    const double ids = std::max(ElementsOf(ValueAt(node.inputs(1))), 0.0);
    table.spared -= kCostOfASparseRow * Share(ids, static_cast<double>(weights.shape(0)));
    table.has_dense_gradient |= !Has(node, "is_sparse=1");
    table_of_[node.inputs(0)] = table_of_[node.outputs(0)] = &table;
  }

  void Follow(const proto::Plan::Node& node) {
    if (IsLookUp(node)) return;
    for (const uint32_t id : node.outputs()) {
      TableWork* table = table_of_[id] = TableShapedLike(node, id);
      if (table == nullptr) continue;
      // Another layer shares the weights, and gives every row a gradient.
      if (node.type().ends_with("_grad")) table->spared = 0;
      if (ValueAt(id).name() != table->name || !PassesOver(node, id)) continue;
      const std::string& type = node.type();
      table->has_eager_adam |= type == "adam" && !Has(node, "lazy_mode=1");
      table->has_other_eager_optimizer |= type == "momentum" || type == "rmsprop" || type == "adamw";
    }
  }

  const proto::Plan& plan_;
  std::map<std::string, TableWork> tables_;
  std::vector<TableWork*> table_of_;  // By value.
};

std::string RemedyFor(const std::set<const TableWork*>& tables, size_t count) {
  const auto any = [&](bool TableWork::*fault) { return std::ranges::any_of(tables, fault); };
  std::vector<std::string> changes;
  if (any(&TableWork::has_dense_gradient)) changes.emplace_back("give each embedding is_sparse=True");
  if (any(&TableWork::has_eager_adam)) changes.emplace_back("give Adam lazy_mode=True");
  if (any(&TableWork::has_other_eager_optimizer))
    changes.emplace_back("use an optimizer that skips the other rows: SGD, Adagrad, or Adam with lazy_mode=True");
  return fmt::format("Each step updates every row of {}. To update only those looked up, {}.",
                     count > 1 ? "those tables" : "that table", Join(changes, ", and "));
}

}  // namespace

void FindWholeTableUpdates(const Suspects& suspects, Findings& findings) {
  std::unordered_map<const proto::Plan*, TableFlow> flows;
  std::set<const TableWork*> tables;
  const Culprits culprits = Suspects::Weigh(suspects.all(), [&](const Suspect& suspect) {
    if (suspect.node() == nullptr) return 0.0;
    const proto::Plan* plan = suspect.op().planned.plan;
    return suspect.ns * flows.try_emplace(plan, *plan).first->second.SparedShare(*suspect.node(), tables);
  });
  if (!suspects.Blame(culprits)) return;
  std::set<std::string> names;
  for (const TableWork* table : tables) names.insert(table->name);
  findings.push_back(
      {"dominant_op", culprits.first().op().name->text(), culprits.at_stake_ns,
       fmt::format("{} took {} in passing over the whole of the embedding {} {}. The longest is {}.",
                   Count(culprits.ops.size(), "op"), FormatTime(culprits.ns), names.size() > 1 ? "tables" : "table",
                   QuoteAll({names.begin(), names.end()}, 3), suspects.Describe(culprits.first())),
       RemedyFor(tables, names.size())});
}

}  // namespace scull::core
