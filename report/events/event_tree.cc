#include "report/events/event_tree.h"

#include <algorithm>

namespace scull::core {
namespace {

using profiler::SortKey;

double SortValue(const EventTimes& row, SortKey key) {
  switch (key) {
    case SortKey::kCalls:
      return static_cast<double>(row.calls);
    case SortKey::kTotal:
      return static_cast<double>(row.total_ns);
    case SortKey::kMax:
      return static_cast<double>(row.max_ns);
    case SortKey::kMin:
      return static_cast<double>(row.min_ns);
    case SortKey::kAverage:
      return static_cast<double>(row.total_ns) / static_cast<double>(std::max<uint64_t>(row.calls, 1));
    case SortKey::kCpuTime:
      return static_cast<double>(row.host_ns);
    case SortKey::kGpuTime:
      return static_cast<double>(row.gpu_ns);
    default:
      return 0;
  }
}

}  // namespace

int EventTree::Add(Node node) {
  nodes_.push_back(std::move(node));
  times_.emplace_back();
  return static_cast<int>(nodes_.size()) - 1;
}

int EventTree::Child(int parent, std::string_view name, std::string_view source) {
  if (const auto found = nodes_[parent].children.find(name); found != nodes_[parent].children.end())
    return found->second;
  nodes_[parent].children.emplace(name, nodes_.size());
  return Add({.parent = parent, .name = std::string(name), .source = std::string(source)});
}

int EventTree::ModelChild(int parent, int model) {
  const auto [entry, is_new] = nodes_[parent].models.try_emplace(model, nodes_.size());
  return is_new ? Add({.parent = parent, .model = model}) : entry->second;
}

void EventTree::Merge(const EventTree& other, bool keeps_models) {
  std::vector<int> ours = {kRoot};
  for (size_t index = 1; index < other.nodes_.size(); ++index) {  // Parents come before their children.
    const Node& node = other.nodes_[index];
    const int parent = ours[node.parent];
    const bool is_model = node.model != profiler::kNoModel;
    ours.push_back(!is_model      ? Child(parent, node.name, node.source)
                   : keeps_models ? ModelChild(parent, node.model)
                                  : parent);
    if (ours.back() != parent) AddCall(ours.back(), other.times_[index]);
  }
}

EventTable EventTree::ToTable(SortKey key) const {
  EventTree pooled;
  pooled.Merge(*this, /*keeps_models=*/false);
  return pooled.ToTableByModel(key, {});
}

EventTable EventTree::ToTableByModel(SortKey key, std::span<const std::string> model_names) const {
  EventTable table;
  AppendChildren(kRoot, nullptr, key, model_names, table);
  return table;
}

void EventTree::AppendChildren(int node, const EventRow* parent, SortKey key, std::span<const std::string> model_names,
                               EventTable& table) const {
  std::vector<int> children;
  for (const auto& [name, child] : nodes_[node].children) children.push_back(child);
  for (const auto& [model, child] : nodes_[node].models) children.push_back(child);
  std::ranges::sort(children, {}, [&](int child) {
    return std::tuple(-SortValue(times_[child], key), times_[child].first_end_ns, child);
  });
  for (const int child : children) {
    const Node& own = nodes_[child];
    const EventTimes& times = times_[child];
    const bool is_model = own.model != profiler::kNoModel;
    EventRow row{.name = is_model ? model_names[own.model] : own.name,
                 .source = own.source,
                 .calls = times.calls,
                 .host_ns = times.host_ns,
                 .self_ns = times.self_ns,
                 .gpu_ns = times.gpu_ns,
                 .total_ns = times.total_ns,
                 .min_ns = std::min(times.min_ns, times.max_ns),
                 .max_ns = times.max_ns,
                 .first_end_ns = times.first_end_ns};
    // The gaps within a step count as the time of the range around it, unless its model has a row.
    for (const auto& [model, below] : own.models) row.self_ns -= times_[below].self_ns;
    // An aggregate that was cut off within an event has its children's time but not its own.
    if (row.self_ns > row.host_ns) row.self_ns = 0;
    row.model = is_model ? row.name : parent != nullptr ? parent->model : "";
    if (parent == nullptr) {
      table.total_ns += row.total_ns;
    } else {
      row.name = parent->name + "/" + row.name;
      row.depth = parent->depth + 1;
    }
    table.rows.push_back(row);
    AppendChildren(child, &row, key, model_names, table);
  }
}

}  // namespace scull::core
