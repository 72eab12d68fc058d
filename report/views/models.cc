// The first level of a report: the process's time by model, and each model's steps.
#include <fmt/core.h>

#include <algorithm>

#include "platform/text.h"
#include "report/node_source.h"
#include "report/views/views.h"

namespace scull::core {
namespace {

using profiler::StepKind;

constexpr size_t kMostRangesShown = 5;
constexpr size_t kMostModelsShown = 12;

std::vector<TableCell> StepCells(const ModelTimes& model, std::string kind, const StepGroup& group,
                                 TableCell rate = {}) {
  return {NameOf(model), std::move(kind), group.count,  group.total_ns,
          group.p50_ns,  group.p99_ns,    group.max_ns, std::move(rate)};
}

std::string SizesText(const SizeGroup& group) {
  // A model's other feeds are mostly lengths and scales, which say little.
  const auto largest_feed = [](const proto::Plan& plan) {
    const auto elements = [&](uint32_t feed) {
      double count = 1;
      for (const int64_t size : plan.values(static_cast<int>(feed)).shape()) count *= static_cast<double>(size);
      return count;
    };
    if (plan.feeds().empty()) return std::string("no feed");
    return ShapeText(plan.values(static_cast<int>(*std::ranges::max_element(plan.feeds(), {}, elements))));
  };
  const std::string smallest = largest_feed(*group.smallest);
  return group.smallest == group.largest ? smallest : smallest + " to " + largest_feed(*group.largest);
}

void AddStepRows(const ModelTimes& model, Table& table) {
  const auto add_kind = [&](StepKind kind) {
    if (const StepGroup& group = model.steps.of(kind); group.count > 0)
      table.rows.push_back(StepCells(model, NameOfStepKind(static_cast<uint32_t>(kind)), group));
  };
  add_kind(StepKind::kCold);
  uint64_t sized = 0;
  for (const SizeGroup& group : model.sizes) {
    table.rows.push_back(StepCells(model, SizesText(group), group.steps, group.ns_per_element * 1000));
    sized += group.steps.count;
  }
  // Steps that are only in the totals have no sizes, and then these rows have all the warm ones.
  if (sized < model.steps.steady().count + model.steps.of(StepKind::kNewShape).count) {
    add_kind(StepKind::kNewShape);
    add_kind(StepKind::kSteady);
  }
  add_kind(StepKind::kFailed);
  add_kind(kRunningStep);
}

}  // namespace

std::string NameOf(const ModelTimes& model) { return model.name.empty() ? "(no model)" : model.name; }

Table ModelsTable(const Analysis& analysis) {
  Table table{"models",
              "",
              {{"name", "Model"},
               {"path"},
               {"calls", "Calls", Unit::kCount},
               {"total_us", "Time", Unit::kTime},
               {"share", "Of the models", Unit::kShare},
               {"wall_share", "Of the wall time", Unit::kShare},
               {"p50_us", "p50", Unit::kTime, 2},
               {"p99_us", "p99", Unit::kTime, 1}}};
  for (const ModelTimes& model : analysis.models) {
    if (model.name.empty() && analysis.models.size() == 1) continue;
    table.rows.push_back({NameOf(model), model.path, model.all.count, model.all.total_ns, model.share,
                          Share(model.all.total_ns, analysis.budget.wall_ns), model.all.p50_ns, model.all.p99_ns});
  }
  return table;
}

Table ModelsAndRangesTable(const Analysis& analysis) {
  Table table = ModelsTable(analysis);
  const Budget& budget = analysis.budget;
  std::vector<std::pair<std::string, double>> ranges(budget.input_ranges.begin(), budget.input_ranges.end());
  if (table.rows.empty() || (table.rows.size() == 1 && ranges.empty())) return {table.key, "", table.columns};
  if (table.rows.size() > kMostModelsShown) {
    table.tail =
        fmt::format("... and {}, which --format=json lists", Count(table.rows.size() - kMostModelsShown, "more model"));
    table.rows.resize(kMostModelsShown);
  }
  table.columns[0].heading = "Model, or what is around them";
  const auto add = [&](const std::string& name, double ns) {
    if (ns > 0) table.rows.push_back({name, {}, {}, ns, {}, Share(ns, budget.wall_ns), {}, {}});
  };
  std::ranges::stable_sort(ranges, std::greater(), [](const auto& range) { return range.second; });
  double other_ranges_ns = 0;
  for (size_t index = 0; const auto& [name, ns] : ranges)
    ++index <= kMostRangesShown ? add("range " + Quote(name), ns) : void(other_ranges_ns += ns);
  add("other ranges", other_ranges_ns);
  add("the caller's code, in no range", budget[Part::kOutsideSteps]);
  return table;
}

Table StepsTable(const Analysis& analysis) {
  const bool has_sizes =
      std::ranges::any_of(analysis.models, [](const ModelTimes& model) { return !model.sizes.empty(); });
  Table table{"steps",
              "",
              {{"model", analysis.models.size() > 1 ? "Model" : ""},
               {"kind", has_sizes ? "Steps, by input size" : "Steps"},
               {"count", "Count", Unit::kCount},
               {"total_us", "Total", Unit::kTime, 3},
               {"p50_us", "p50", Unit::kTime},
               {"p99_us", "p99", Unit::kTime, 1},
               {"max_us", "Max", Unit::kTime, 4},
               {"per_1000_elements_us", has_sizes ? "Per 1,000 elements" : "", Unit::kTime, 2}}};
  for (size_t index = 0; const ModelTimes& model : analysis.models) {
    if (index++ == kMostModelsShown) table.rows_in_text = table.rows.size();
    AddStepRows(model, table);
  }
  return table;
}

std::string LongestModelText(const Analysis& analysis) {
  if (analysis.models.size() < 2) return "";
  const ModelTimes& model = analysis.models[0];
  std::map<std::string, double> by_type;
  double ops_ns = 0;
  for (const OpGroup& group : analysis.ops) {
    if (analysis.ModelOf(group.main()) != &model) continue;
    by_type[group.main().type()] += group.ns;
    ops_ns += group.ns;
  }
  std::string text = fmt::format("{} takes {} of the models' time", NameOf(model), PercentText(model.share));
  if (by_type.empty()) return text + ".";
  const auto& [type, ns] = *std::ranges::max_element(by_type, {}, [](const auto& entry) { return entry.second; });
  const bool needs_quotes = model.name.find_first_of(" ()") != std::string::npos;
  return text + fmt::format(", and {} {} of its ops'. To look into it, add --model={} --view=ops to scull report.",
                            type, PercentText(Share(ns, ops_ns)), needs_quotes ? Quote(model.name) : model.name);
}

}  // namespace scull::core
