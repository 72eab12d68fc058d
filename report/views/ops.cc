// After Theano's profile: time by class, by op with its attributes, and by single node.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "platform/text.h"
#include "report/analysis/layers.h"
#include "report/import/foreign.h"
#include "report/node_source.h"
#include "report/views/views.h"

namespace scull::core {
namespace {

constexpr size_t kRowsInText = 20;
constexpr size_t kRowsOfEachModel = 10;

struct Line {
  std::string name;
  const OpGroup* longest = nullptr;
  double ns = 0;
  uint64_t calls = 0;
  uint64_t nodes = 0;
  std::set<std::string> implementations;
};

std::string WithAttributes(const OpTime& op) {
  if (op.planned.plan != nullptr && IsForeign(*op.planned.plan)) return op.type();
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
                                             {"running_share", "<sum %>", Unit::kShare, 2},
                                             {"total_us", "<apply time>", Unit::kTime},
                                             {"mean_us", "<time per call>", Unit::kTime, 1},
                                             {"implementation", "<type>", Unit::kText, 4},
                                             {"calls", "<#call>", Unit::kCount}});
  double total_ns = 0;
  for (const Line& line : lines) total_ns += line.ns;
  double running_ns = 0;
  double tail_ns = 0;
  for (const Line& line : lines) {
    running_ns += line.ns;
    tail_ns += more.rows.size() >= more.rows_in_text ? line.ns : 0;
    const std::string& longest = ImplementationOf(line.longest->main());
    const TableCell implementation =
        longest.empty() ? TableCell() : TableCell(line.implementations.size() > 1 ? longest + ", ..." : longest);
    std::vector<TableCell>& row = more.rows.emplace_back(
        std::vector<TableCell>{Share(line.ns, total_ns), Share(running_ns, total_ns), line.ns,
                               Share(line.ns, static_cast<double>(line.calls)), implementation, line.calls});
    for (TableCell& cell : rest(line)) row.push_back(std::move(cell));
  }
  if (lines.size() > more.rows_in_text) {
    more.tail =
        fmt::format("... (remaining {} {} account for {:.2f}% ({}) of the runtime)", lines.size() - more.rows_in_text,
                    plural, 100 * Share(tail_ns, total_ns), FormatTime(tail_ns));
  }
  return more;
}

TableCell LineCell(const OpTime& op) {
  const std::string line = op.planned.node != nullptr ? LineOf(op.planned) : "";
  return line.empty() ? TableCell() : TableCell(line);
}

// Text has the column only if the program has the lines of a fair part of its ops.
Column LineColumn(const ModelOps& own) {
  const size_t with_lines = std::ranges::count_if(own.ops, [](const OpGroup* group) {
    return group->main().planned.node != nullptr && !LineOf(group->main().planned).empty();
  });
  const bool has_lines = 4 * with_lines > own.ops.size();
  return {"line", has_lines ? "<made at>" : "", Unit::kText, 5};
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
  const std::string outputs = TensorsText(*op.planned.plan, op.planned.node->outputs());
  const bool is_foreign = IsForeign(*op.planned.plan);
  return {origins.empty() || origins[0].op_index() < 0 ? TableCell() : TableCell(origins[0].op_index()),
          rate(group.flops),
          rate(group.bytes),
          share ? TableCell(*share) : TableCell(),
          LineCell(op),
          op.name->text(),
          fmt::format("{}({}){}", is_foreign ? op.type() : op.name->text(),
                      ShapesText(*op.planned.plan, op.planned.node->inputs()),
                      is_foreign && outputs.empty() ? "" : " -> " + outputs),
          SourceOf(op.planned),
          op.type(),
          is_foreign && group.costed_ns == 0 ? TableCell() : TableCell(op.planned.node->flops())};
}

Table GradientsTable(const ModelOps& own, size_t rows) {
  Table table{"by_layer",
              "Forward ops, with their gradients",
              {{"total_us", "<time>", Unit::kTime},
               {"forward_us", "<forward>", Unit::kTime},
               {"backward_us", "<backward>", Unit::kTime},
               LineColumn(own),
               {"name", "<Forward op>"},
               {"source"}},
              {},
              rows};
  for (const Layer& layer : RollUpGradients(own.ops)) {
    table.rows.push_back({layer.ns(), layer.forward->ns, layer.backward_ns, LineCell(layer.forward->main()),
                          LabelOf(layer.forward->main()), SourceOf(layer.forward->main().planned)});
  }
  if (table.rows.size() > rows) table.tail = fmt::format("... and {} more", table.rows.size() - rows);
  return table;
}

// The time of each pass, over the plans of a model, or with null over all.
Table PassesTable(const Analysis& analysis, const ModelTimes* model) {
  Table passes{"passes", "Planning", {{"name", "<pass>"}, {"total_us", "<time>", Unit::kTime}}};
  passes.rank_by = "total_us";
  std::map<std::string, size_t> index_of;
  for (const ProfileFile& file : analysis.files) {
    for (const auto& [id, plan] : file.timeline().plans()) {
      if (model != nullptr && analysis.ModelOf(file.timeline(), plan) != model) continue;
      for (const proto::Plan::Stage& stage : plan.stages()) {
        const auto [entry, is_new] = index_of.try_emplace(stage.name(), passes.rows.size());
        if (is_new) passes.rows.push_back({stage.name(), 0});
        std::get<double>(passes.rows[entry->second][1].value) += static_cast<double>(stage.ns());
      }
    }
  }
  return passes;
}

struct Header {
  uint64_t steps = 0;
  double steps_ns = 0;
  double kernels_ns = 0;
  std::optional<double> planning_ns;
};

// Of a model, or with null of the whole profile.
Header HeaderOf(const Analysis& analysis, const ModelTimes* model, const Table& passes) {
  const StepTimes& steps = model != nullptr ? model->steps : analysis.events.steps;
  const PartTimes& parts = model != nullptr ? model->parts : analysis.budget.parts;
  Header header{steps.count()};
  for (const StepGroup& group : steps.groups) header.steps_ns += group.total_ns;
  for (const Part part : {Part::kOps, Part::kLayoutMoves, Part::kTransfers})
    header.kernels_ns += parts[static_cast<size_t>(part)];
  for (const std::vector<TableCell>& row : passes.rows)
    header.planning_ns = header.planning_ns.value_or(0) + std::get<double>(row[1].value);
  return header;
}

std::vector<std::string> HeaderLines(const Analysis& analysis, const ModelOps& own, const Table& passes) {
  const bool is_one_of_several = own.model != nullptr && analysis.models.size() > 1;
  std::vector<std::string> lines;
  if (own.plan != nullptr) lines.push_back("  Message: " + own.plan->plan->program());
  // Among models, the events of none have no steps or budget of their own.
  if (own.model != nullptr || analysis.models.size() <= 1) {
    const Header header = HeaderOf(analysis, is_one_of_several ? own.model : nullptr, passes);
    if (header.steps > 0) {
      lines.push_back(fmt::format(
          "  Time in {}: {}",
          !analysis.is_native() ? Count(header.steps, "step") : Count(header.steps, "call") + " to Executor.Run",
          FormatTime(header.steps_ns)));
      if (is_one_of_several) lines.back() += fmt::format(" ({} of the models' time)", PercentText(own.model->share));
    }
    const double whole_ns = std::max(header.kernels_ns, header.steps > 0 ? header.steps_ns : analysis.budget.wall_ns);
    lines.push_back(fmt::format("  Time in kernels, on {} thread: {} ({})",
                                analysis.is_native() ? "the calling" : "any", FormatTime(header.kernels_ns),
                                PercentText(Share(header.kernels_ns, whole_ns))));
    lines.push_back("  Total planning time: " +
                    (header.planning_ns ? FormatTime(*header.planning_ns) : "not in this profile"));
  }
  lines.push_back(fmt::format("  Number of Apply nodes: {}", own.ops.size()));
  if (own.ops[0]->main().is_range())
    lines.emplace_back("  No event is marked as an op, so these are the own times of all events.");
  if (std::ranges::none_of(own.ops, [](const OpGroup* group) { return group->main().planned.node != nullptr; }))
    lines.emplace_back("  This profile has no graph, so attributes, shapes and rates are not known.");
  return lines;
}

}  // namespace

View OpsView(const Analysis& analysis) {
  View view = ViewByModel(analysis, OpsOfModel);
  if (view.parts.empty()) return {.missing = "The ops view needs events on the host, and this profile has none."};
  const Header header = HeaderOf(analysis, nullptr, PassesTable(analysis, nullptr));
  view.facts = {{"steps", Unit::kCount, header.steps},
                {"steps_us", Unit::kTime, header.steps_ns},
                {"kernels_us", Unit::kTime, header.kernels_ns},
                {"planning_us", Unit::kTime, header.planning_ns ? TableCell(*header.planning_ns) : TableCell()}};
  return view;
}

View OpsOfModel(const Analysis& analysis, const ModelOps& own) {
  const std::vector<const OpGroup*>& groups = own.ops;
  Table passes = PassesTable(analysis, own.model);
  if (own.model == nullptr && !analysis.models.empty() && !analysis.models[0].name.empty()) passes.rows.clear();
  View view{.lines = HeaderLines(analysis, own, passes), .title = "Function profiling"};
  const size_t rows = analysis.models.size() > 1 ? kRowsOfEachModel : kRowsInText;

  const auto counted = [](const Line& line) { return std::vector<TableCell>{line.nodes, line.name}; };
  const Column nodes{"nodes", "<#apply>", Unit::kCount};
  view.tables.push_back(TableOf({"by_class", "Class", {nodes, {"name", "<Class name>"}}, {}, rows},
                                SumBy(groups, [](const OpGroup& group) { return group.main().type(); }), "Classes",
                                counted));
  view.tables.push_back(TableOf({"by_op", "Ops", {nodes, {"name", "<Op name>"}, {"type"}}, {}, rows},
                                SumBy(groups, [](const OpGroup& group) { return WithAttributes(group.main()); }), "Ops",
                                [](const Line& line) {
                                  return std::vector<TableCell>{line.nodes, line.name, line.longest->main().type()};
                                }));
  view.tables.push_back(TableOf({"by_node",
                                 "Apply",
                                 {{"op_index", "<id>", Unit::kCount, 6},
                                  {"gflops_per_s", "<GFLOP/s>", Unit::kNumber, 7},
                                  {"gbytes_per_s", "<GB/s>", Unit::kNumber, 3},
                                  {"roofline_share", "<roofline>", Unit::kShare},
                                  LineColumn(own),
                                  {"name"},
                                  {"text", "<Apply name>"},
                                  {"source"},
                                  {"type"},
                                  {"flops", "", Unit::kCount}},
                                 {},
                                 rows},
                                SumBy(groups, [](const OpGroup& group) { return group.identity; }), "Apply instances",
                                [](const Line& line) { return NodeCells(line); }));
  view.tables.push_back(GradientsTable(own, rows));
  if (analysis.models.size() > 1) passes.rows_in_text = 0;  // The header has their sum.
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
