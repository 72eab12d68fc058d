// After cl-waffe2's proceed-bench: every planned step in order, then totals by kind.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "platform/text.h"
#include "report/node_source.h"
#include "report/views/views.h"

namespace scull::core {
namespace {

Table KindsTable(const TimedPlan& timed, const std::vector<double>& node_ns, double total_ns) {
  std::map<std::string, std::pair<double, int>> by_name;
  for (int node = 0; node < std::ssize(node_ns); ++node) {
    auto& [ns, count] = by_name[timed.plan->nodes(node).name()];
    ns += node_ns[node];
    ++count;
  }
  Table table{"by_kind",
              "",
              {{"name", "Instruction"},
               {"count", "Count", Unit::kCount},
               {"total_us", "Total time", Unit::kTime},
               {"share", fmt::format("Time/Total (n-sample={})", timed.runs), Unit::kShare}}};
  table.separator = " | ";
  for (const auto& [name, sum] : by_name)
    table.rows.push_back({name, sum.second, sum.first, Share(sum.first, total_ns)});
  std::ranges::stable_sort(table.rows, std::greater(),
                           [](const std::vector<TableCell>& row) { return std::get<double>(row[2].value); });
  return table;
}

}  // namespace

View InstructionsView(const Analysis& analysis) { return ViewOfMainPlan(analysis, "instructions", InstructionsOfPlan); }

View InstructionsOfPlan(const Analysis& analysis, const TimedPlan& timed) {
  const proto::Plan& plan = *timed.plan;
  const std::vector<double> node_ns = timed.NodeNs();
  const double total_ns = std::accumulate(node_ns.begin(), node_ns.end(), 0.0);
  const double average_ns =
      total_ns / static_cast<double>(std::ranges::count_if(timed.ops, [](const auto& ops) { return !ops.empty(); }));

  Table listing{"listing",
                "",
                {{"median_us", "Time", Unit::kTime},
                 {"above_average", " ", Unit::kFlag},
                 {"name"},
                 {"text", "Instruction ( * - above the average time)"},
                 {"source"},
                 {"type"}}};
  listing.separator = " | ";
  listing.rank_by = "median_us";
  std::set<uint32_t> tensors;
  for (int index = 0; index < plan.nodes_size(); ++index) {
    const proto::Plan::Node& node = plan.nodes(index);
    tensors.insert(node.inputs().begin(), node.inputs().end());
    tensors.insert(node.outputs().begin(), node.outputs().end());
    const char* remark = !timed.ops[index].empty() ? "" : node.invariant() ? "  (computed once)" : "  (did not run)";
    listing.rows.push_back({node_ns[index], node_ns[index] > average_ns, node.name(),
                            fmt::format("<{}> : {} <= op({}){}", node.name(), TensorsText(plan, node.outputs()),
                                        TensorsText(plan, node.inputs()), remark),
                            SourceOf({&plan, &node}), node.type()});
  }
  listing.tail = fmt::format("{} | {} | Total Time: {}", Count(plan.nodes_size(), "Instruction"),
                             Count(tensors.size(), "Tensor"), FormatTime(total_ns));
  return {.lines = {WhichPlanText(analysis, timed), "Each time is the median of a step."},
          .facts = {{"count", Unit::kCount, plan.nodes_size()},
                    {"tensor_count", Unit::kCount, tensors.size()},
                    {"steps", Unit::kCount, timed.runs},
                    {"total_us", Unit::kTime, total_ns}},
          .tables = {std::move(listing), KindsTable(timed, node_ns, total_ns)}};
}

}  // namespace scull::core
