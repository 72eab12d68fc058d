// After Theano's profile: time by class, by op with its attributes, and by single node.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "platform/text.h"
#include "report/analysis/layers.h"
#include "report/node_source.h"
#include "report/views/views.h"

namespace scull::core {
namespace {

constexpr size_t kRowsInText = 20;

struct Line {
  std::string name;
  const OpGroup* longest = nullptr;
  double ns = 0;
  uint64_t calls = 0;
  uint64_t nodes = 0;
  std::set<std::string> implementations;
};

std::string WithAttributes(const OpTime& op) {
  const bool has_any = op.planned.node != nullptr && !op.planned.node->attributes().empty();
  return has_any ? fmt::format("{}{{{}}}", op.name->text(), op.planned.node->attributes()) : op.name->text();
}

std::vector<Line> SumBy(const std::vector<const OpGroup*>& groups, FunctionRef<std::string(const OpGroup&)> name_of) {
  std::map<std::string, size_t> index_of;
  std::vector<Line> lines;
  for (const OpGroup* group : groups) {
    const auto [entry, is_new] = index_of.try_emplace(name_of(*group), lines.size());
    if (is_new) lines.push_back({entry->first, group});
    Line& line = lines[entry->second];
    line.ns += group->ns;
    line.calls += group->calls;
    ++line.nodes;
    line.implementations.insert(ImplementationOf(group->main()));
  }
  std::ranges::stable_sort(lines, std::greater(), &Line::ns);
  return lines;
}

// The columns that the three tables share come first, and `rest` gives those of `more`.
Table TableOf(Table more, const std::vector<Line>& lines, const char* plural,
              FunctionRef<std::vector<TableCell>(const Line&)> rest) {
  more.columns.insert(more.columns.begin(), {{"share", "<% time>", Unit::kShare},
                                             {"running_share", "<sum %>", Unit::kShare},
                                             {"total_us", "<apply time>", Unit::kTime},
                                             {"mean_us", "<time per call>", Unit::kTime},
                                             {"implementation", "<type>"},
                                             {"calls", "<#call>", Unit::kCount}});
  double total_ns = 0;
  for (const Line& line : lines) total_ns += line.ns;
  double running_ns = 0;
  double tail_ns = 0;
  for (const Line& line : lines) {
    running_ns += line.ns;
    tail_ns += more.rows.size() >= kRowsInText ? line.ns : 0;
    const std::string& longest = ImplementationOf(line.longest->main());
    const TableCell implementation =
        longest.empty() ? TableCell() : TableCell(line.implementations.size() > 1 ? longest + ", ..." : longest);
    std::vector<TableCell>& row = more.rows.emplace_back(
        std::vector<TableCell>{Share(line.ns, total_ns), Share(running_ns, total_ns), line.ns,
                               Share(line.ns, static_cast<double>(line.calls)), implementation, line.calls});
    for (TableCell& cell : rest(line)) row.push_back(std::move(cell));
  }
  more.rows_in_text = kRowsInText;
  if (lines.size() > kRowsInText) {
    more.tail = fmt::format("... (remaining {} {} account for {:.2f}% ({}) of the runtime)", lines.size() - kRowsInText,
                            plural, 100 * Share(tail_ns, total_ns), FormatTime(tail_ns));
  }
  return more;
}

TableCell LineCell(const OpTime& op) {
  const std::string line = op.planned.node != nullptr ? LineOf(op.planned) : "";
  return line.empty() ? TableCell() : TableCell(line);
}

// Text has the column only if the program has the lines.
Column LineColumn(const Analysis& analysis) {
  const bool has_lines = std::ranges::any_of(analysis.ops, [](const OpGroup& group) {
    return group.main().planned.node != nullptr && !LineOf(group.main().planned).empty();
  });
  return {"line", has_lines ? "<made at>" : ""};
}

std::vector<TableCell> NodeCells(const Line& line) {
  const OpGroup& group = *line.longest;
  const OpTime& op = group.main();
  if (op.planned.node == nullptr)
    return {TableCell(),     TableCell(),     TableCell(), TableCell(), TableCell(),
            op.name->text(), op.name->text(), TableCell(), op.type(),   TableCell()};
  const auto rate = [&](double amount) {
    return group.costed_ns > 0 ? TableCell(amount / group.costed_ns) : TableCell();
  };
  const std::optional<double> share = group.RooflineShare();
  const auto& origins = op.planned.node->origins();
  return {origins.empty() ? TableCell() : TableCell(origins[0].op_index()),
          rate(group.flops),
          rate(group.bytes),
          share ? TableCell(*share) : TableCell(),
          LineCell(op),
          op.name->text(),
          fmt::format("{}({}) -> {}", op.name->text(), ShapesText(*op.planned.plan, op.planned.node->inputs()),
                      TensorsText(*op.planned.plan, op.planned.node->outputs())),
          SourceOf(op.planned),
          op.type(),
          op.planned.node->flops()};
}

Table LayersTable(const Analysis& analysis) {
  Table table{"by_layer",
              "Layers",
              {{"total_us", "<time>", Unit::kTime},
               {"forward_us", "<forward>", Unit::kTime},
               {"backward_us", "<backward>", Unit::kTime},
               LineColumn(analysis),
               {"name", "<Forward op>"},
               {"source"}},
              {},
              kRowsInText};
  for (const Layer& layer : RollUpGradients(analysis.ops)) {
    table.rows.push_back({layer.ns(), layer.forward->ns, layer.backward_ns, LineCell(layer.forward->main()),
                          LabelOf(layer.forward->main()), SourceOf(layer.forward->main().planned)});
  }
  if (table.rows.size() > kRowsInText) table.tail = fmt::format("... and {} more", table.rows.size() - kRowsInText);
  return table;
}

// Returns the time of each pass.
Table AddHeader(const Analysis& analysis, const std::vector<const OpGroup*>& groups, View& view) {
  double steps_ns = 0;
  for (const StepGroup& group : analysis.events.steps.groups) steps_ns += group.total_ns;
  const double kernels_ns =
      analysis.budget[Part::kOps] + analysis.budget[Part::kLayoutMoves] + analysis.budget[Part::kTransfers];
  const uint64_t calls = analysis.events.steps.count();
  view.lines = {"Function profiling", "=================="};
  if (!analysis.plans.empty()) view.lines.push_back("  Message: " + analysis.plans[0].plan->program());
  if (calls > 0)
    view.lines.push_back(fmt::format("  Time in {} to Executor.Run: {}", Count(calls, "call"), FormatTime(steps_ns)));
  view.lines.push_back(fmt::format(
      "  Time in kernels, on the calling thread: {} ({})", FormatTime(kernels_ns),
      PercentText(Share(kernels_ns, std::max(kernels_ns, calls > 0 ? steps_ns : analysis.budget.wall_ns)))));
  view.lines.push_back(fmt::format("  Number of Apply nodes: {}", groups.size()));

  std::vector<std::pair<std::string, double>> stages;
  double planning_ns = 0;
  for (const ProfileFile& file : analysis.files) {
    for (const auto& [id, plan] : file.timeline().plans()) {
      for (const proto::Plan::Stage& stage : plan.stages()) {
        auto known = std::ranges::find(stages, stage.name(), [](const auto& entry) { return entry.first; });
        if (known == stages.end()) known = stages.insert(known, {stage.name(), 0});
        known->second += static_cast<double>(stage.ns());
        planning_ns += static_cast<double>(stage.ns());
      }
    }
  }
  view.lines.push_back("  Total planning time: " + (stages.empty() ? "not in this profile" : FormatTime(planning_ns)));
  Table passes{"passes", "Planning", {{"name", "<pass>"}, {"total_us", "<time>", Unit::kTime}}};
  for (const auto& [name, ns] : stages) passes.rows.push_back({name, ns});
  view.facts = {{"steps", Unit::kCount, calls},
                {"steps_us", Unit::kTime, steps_ns},
                {"kernels_us", Unit::kTime, kernels_ns},
                {"planning_us", Unit::kTime, stages.empty() ? TableCell() : TableCell(planning_ns)}};
  return passes;
}

}  // namespace

View OpsView(const Analysis& analysis) {
  const bool has_ops = std::ranges::any_of(analysis.ops, [](const OpGroup& group) { return !group.main().is_range(); });
  std::vector<const OpGroup*> groups;
  for (const OpGroup& group : analysis.ops) {
    if (!has_ops || !group.main().is_range()) groups.push_back(&group);
  }
  if (groups.empty()) return {.missing = "The ops view needs events on the host, and this profile has none."};
  View view;
  Table passes = AddHeader(analysis, groups, view);
  if (!has_ops) view.lines.emplace_back("  No event is marked as an op, so these are the own times of all events.");
  if (analysis.plans.empty())
    view.lines.emplace_back("  This profile has no graph, so attributes, shapes and rates are not known.");

  const auto counted = [](const Line& line) { return std::vector<TableCell>{line.nodes, line.name}; };
  const Column nodes{"nodes", "<#apply>", Unit::kCount};
  view.tables.push_back(TableOf({"by_class", "Class", {nodes, {"name", "<Class name>"}}},
                                SumBy(groups, [](const OpGroup& group) { return group.main().type(); }), "Classes",
                                counted));
  view.tables.push_back(TableOf({"by_op", "Ops", {nodes, {"name", "<Op name>"}}},
                                SumBy(groups, [](const OpGroup& group) { return WithAttributes(group.main()); }), "Ops",
                                counted));
  view.tables.push_back(TableOf({"by_node",
                                 "Apply",
                                 {{"op_index", "<id>", Unit::kCount},
                                  {"gflops_per_s", "<GFLOP/s>", Unit::kNumber},
                                  {"gbytes_per_s", "<GB/s>", Unit::kNumber},
                                  {"roofline_share", "<roofline>", Unit::kShare},
                                  LineColumn(analysis),
                                  {"name"},
                                  {"text", "<Apply name>"},
                                  {"source"},
                                  {"type"},
                                  {"flops", "", Unit::kCount}}},
                                SumBy(groups, [](const OpGroup& group) { return group.identity; }), "Apply instances",
                                [](const Line& line) { return NodeCells(line); }));
  view.tables.push_back(LayersTable(analysis));
  view.tables.push_back(std::move(passes));
  if (std::ranges::any_of(groups, [](const OpGroup* group) {
        return group->main().planned.node != nullptr && group->main().planned.node->method() == "Winograd";
      })) {
    view.lines.emplace_back(
        "  FLOPs are those of the plain method. Winograd does fewer, and so can pass the roofline.");
  }
  return view;
}

}  // namespace scull::core
