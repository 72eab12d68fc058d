#include "report/events/event_tree.h"

#include <algorithm>

namespace scull::core {
namespace {

using profiler::SortKey;

double SortValue(const EventRow& row, SortKey key) {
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

int EventTree::Child(int parent, std::string_view name, std::string_view source) {
  if (const auto found = nodes_[parent].children.find(name); found != nodes_[parent].children.end())
    return found->second;
  const int node = static_cast<int>(nodes_.size());
  nodes_[parent].children.emplace(name, node);
  nodes_.push_back({.parent = parent, .row = {.name = std::string(name), .source = std::string(source)}});
  return node;
}

void EventTree::AddCall(int node, const EventRow& call) {
  EventRow& row = nodes_[node].row;
  row.calls += call.calls;
  row.host_ns += call.host_ns;
  row.self_ns += call.self_ns;
  row.gpu_ns += call.gpu_ns;
  row.total_ns += call.total_ns;
  row.min_ns = std::min(row.min_ns, call.min_ns);
  row.max_ns = std::max(row.max_ns, call.max_ns);
  row.first_end_ns = std::min(row.first_end_ns, call.first_end_ns);
}

void EventTree::Merge(const EventTree& other) {
  std::vector<int> ours = {kRoot};
  for (const Node& node : std::span(other.nodes_).subspan(1)) {  // Parents come before their children.
    ours.push_back(Child(ours[node.parent], node.row.name, node.row.source));
    AddCall(ours.back(), node.row);
  }
}

EventTable EventTree::ToTable(SortKey key) const {
  EventTable table;
  AppendChildren(kRoot, nullptr, key, table);
  return table;
}

void EventTree::AppendChildren(int node, const EventRow* parent, SortKey key, EventTable& table) const {
  std::vector<int> children;
  for (const auto& [name, child] : nodes_[node].children) children.push_back(child);
  std::ranges::sort(children, {}, [&](int child) {
    return std::tuple(-SortValue(nodes_[child].row, key), nodes_[child].row.first_end_ns, child);
  });
  for (const int child : children) {
    EventRow row = nodes_[child].row;
    // An aggregate that was cut off within an event has its children's time but not its own.
    if (row.self_ns > row.host_ns) row.self_ns = 0;
    row.min_ns = std::min(row.min_ns, row.max_ns);
    if (parent == nullptr) {
      table.total_ns += row.total_ns;
    } else {
      row.name = parent->name + "/" + row.name;
      row.depth = parent->depth + 1;
    }
    table.rows.push_back(row);
    AppendChildren(child, &row, key, table);
  }
}

}  // namespace scull::core
