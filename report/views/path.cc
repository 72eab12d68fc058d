#include <fmt/core.h>

#include <algorithm>

#include "platform/text.h"
#include "report/node_source.h"
#include "report/views/views.h"

namespace scull::core {

View PathView(const Analysis& analysis) { return ViewOfMainPlan(analysis, "path", PathOfPlan); }

View PathOfPlan(const Analysis& analysis, const TimedPlan& timed) {
  constexpr size_t kRowsInText = 30;
  const std::vector<double> node_ns = timed.NodeNs();
  const CriticalPath path = FindCriticalPath(*timed.plan, node_ns);
  const double parallelism = Share(path.work_ns, path.length_ns);

  const std::vector<Column> columns = {{"start_us", "Earliest start", Unit::kTime},
                                       {"median_us", "Time", Unit::kTime},
                                       {"slack_us", "Slack", Unit::kTime},
                                       {"", "Op"},
                                       {"name"},
                                       {"source"},
                                       {"type"}};
  const auto row_of = [&](int index) {
    const proto::Plan::Node& node = timed.plan->nodes(index);
    return std::vector<TableCell>{
        path.start_ns[index], node_ns[index],
        path.slack_ns[index], fmt::format("{} -> {}", node.name(), OutputOf({timed.plan, &node})),
        node.name(),          SourceOf({timed.plan, &node}),
        node.type()};
  };
  Table critical{"critical", "On the critical path, in order", columns};
  critical.rank_by = "median_us";
  for (const int node : path.nodes) critical.rows.push_back(row_of(node));

  std::vector<int> rest;
  for (int node = 0; node < std::ssize(node_ns); ++node) {
    if (!timed.ops[node].empty() && !std::ranges::binary_search(path.nodes, node)) rest.push_back(node);
  }
  std::ranges::stable_sort(rest, std::greater(), [&](int node) { return node_ns[node]; });
  Table others{"others", "Off it, the longest first", columns, {}, kRowsInText};
  for (const int node : rest) others.rows.push_back(row_of(node));
  if (rest.size() > kRowsInText) others.tail = fmt::format("... and {} more", rest.size() - kRowsInText);

  return {.lines = {WhichPlanText(analysis, timed),
                    fmt::format("The ops take {}, and the critical path {}, through {}.", FormatTime(path.work_ns),
                                FormatTime(path.length_ns), Count(path.nodes.size(), "op")),
                    fmt::format("Parallelism between ops: {:.2f}. Threads can also share the loops within an op; scull "
                                "whatif counts both.",
                                parallelism)},
          .facts = {{"work_us", Unit::kTime, path.work_ns},
                    {"length_us", Unit::kTime, path.length_ns},
                    {"parallelism", Unit::kNumber, parallelism}},
          .tables = {std::move(critical), std::move(others)}};
}

}  // namespace scull::core
