// Time by name scope or module, as a tree under each model.
#include <fmt/core.h>

#include <algorithm>

#include "platform/text.h"
#include "report/analysis/layer_path.h"
#include "report/views/views.h"

namespace scull::core {
namespace {

constexpr size_t kLayersInText = 40;
constexpr size_t kLayersOfEachModel = 20;
constexpr double kLeastShareNamed = 0.0005;  // Less would read as 0.0%.

struct LayerNode {
  double ns = 0;
  double self_ns = 0;  // Of the ops that are in none of its children.
  double backward_ns = 0;
  uint64_t ops = 0;
  bool is_from_names = false;
  std::map<std::string, double> by_class;
  std::map<std::string, size_t> children;
};

class LayerTree {
 public:
  void Add(const LayerPath& path, const OpGroup& group) {
    size_t node = 0;
    for (const std::string& level : path.levels) {
      const auto [child, is_new] = nodes_[node].children.try_emplace(level, nodes_.size());
      node = child->second;
      LayerNode& layer = is_new ? nodes_.emplace_back() : nodes_[node];
      layer.ns += group.ns;
      layer.backward_ns += group.main().type().ends_with("_grad") ? group.ns : 0;
      layer.by_class[group.main().type()] += group.ns;
      layer.is_from_names = path.source == LayerSource::kNames;
      ++layer.ops;
    }
    nodes_[node].self_ns += group.ns;
  }

  bool is_flat() const { return nodes_.size() == nodes_[0].children.size() + 1; }

  bool has_gradients() const {
    return std::ranges::any_of(nodes_, [](const LayerNode& layer) { return layer.backward_ns > 0; });
  }

  // Each is followed by its children, the longest first.
  void AppendRows(double whole_ns, Table& table, size_t node = 0, const std::string& path = "", int depth = 0) const {
    std::vector<std::pair<std::string, size_t>> children(nodes_[node].children.begin(), nodes_[node].children.end());
    std::ranges::stable_sort(children, std::greater(), [&](const auto& child) { return nodes_[child.second].ns; });
    for (const auto& [level, child] : children) {
      const LayerNode& layer = nodes_[child];
      // A part of a name that no other shares is no level worth a row.
      if (layer.is_from_names && layer.children.size() == 1 &&
          layer.ops == nodes_[layer.children.begin()->second].ops) {
        AppendRows(whole_ns, table, child, std::string(path).append(level).append("/"), depth);
        continue;
      }
      const auto& [type, type_ns] =
          *std::ranges::max_element(layer.by_class, {}, [](const auto& entry) { return entry.second; });
      const std::string name = path + level;
      table.rows.push_back({Share(layer.ns, whole_ns), layer.ns, layer.self_ns, layer.backward_ns, layer.ops, type,
                            Share(type_ns, layer.ns), name, depth,
                            std::string(2 * static_cast<size_t>(depth), ' ') + name});
      AppendRows(whole_ns, table, child, name + "/", depth + 1);
    }
  }

 private:
  std::deque<LayerNode> nodes_ = {LayerNode()};
};

std::string SourcesText(const std::map<LayerSource, double>& ns_by_source, double whole_ns) {
  constexpr std::array kTexts = {"the program's name scopes and modules", "the ranges around the ops",
                                 "the names of parameters and variables"};
  std::vector<std::string> sources;
  for (const auto& [source, ns] : ns_by_source) {
    if (source != LayerSource::kNone && Share(ns, whole_ns) >= kLeastShareNamed)
      sources.push_back(fmt::format("{} ({})", kTexts[static_cast<size_t>(source)], PercentText(Share(ns, whole_ns))));
  }
  if (sources.empty()) return "Nothing names a layer.";
  return fmt::format("The layers are from {}.", Join(sources, " and "));
}

}  // namespace

View LayersOfModel(const Analysis& analysis, const ModelOps& own) {
  LayerTree tree;
  std::map<LayerSource, double> ns_by_source;
  bool has_fused = false;
  for (const OpGroup* group : own.ops) {
    has_fused |= group->main().planned.node != nullptr && group->main().planned.node->origins_size() > 1;
    LayerPath path = LayerOf(group->main());
    ns_by_source[path.source] += group->ns;
    if (path.levels.empty()) path.levels = {"(in no layer)"};
    tree.Add(path, *group);
  }
  Table table{"layers",
              "",
              {{"share", "Share", Unit::kShare},
               {"total_us", "Time", Unit::kTime},
               {"self_us", tree.is_flat() ? "" : "Self", Unit::kTime, 2},
               {"backward_us", tree.has_gradients() ? "Backward" : "", Unit::kTime, 4},
               {"ops", "Ops", Unit::kCount, 1},
               {"main_class", "Main class", Unit::kText, 5},
               {"main_class_share", "Its part", Unit::kShare, 3},
               {"name"},
               {"depth", "", Unit::kCount},
               {"", "Layer"}},
              {},
              analysis.models.size() > 1 ? kLayersOfEachModel : kLayersInText};
  table.rank_by = "total_us";
  tree.AppendRows(own.ns, table);
  if (table.rows.size() > table.rows_in_text)
    table.tail = fmt::format("... and {} shorter ones, which --top shows", table.rows.size() - table.rows_in_text);
  View view{.lines = {fmt::format("The ops took {}. {}", FormatTime(own.ns), SourcesText(ns_by_source, own.ns))},
            .tables = {std::move(table)},
            .title = "Layers"};
  if (analysis.is_native() && Share(ns_by_source[LayerSource::kScopes], own.ns) < kLeastShareNamed)
    view.lines.emplace_back("Name scopes would group them. A program that Paddle 3 exports has one for each module.");
  if (has_fused)
    view.lines.emplace_back(
        "Ops that ran fused count as one: in the scope that holds them all, or else with their largest parameter.");
  return view;
}

View LayersView(const Analysis& analysis) {
  View view = ViewByModel(analysis, LayersOfModel);
  if (view.parts.empty()) return {.missing = "The layers view needs events on the host, and this profile has none."};
  return view;
}

}  // namespace scull::core
