#include "framework/compiler/graph/dependencies.h"

#include <algorithm>
#include <array>
#include <unordered_map>

namespace scull::core {
namespace {

class DependencyScan {
 public:
  explicit DependencyScan(const Graph& graph)
      : graph_(graph), producers_(graph.Producers()), last_edge_to_(graph.nodes.size(), -1) {
    result_.buffer_of.assign(graph.values.size(), -1);
    for (size_t value = 0; value < graph.values.size(); ++value) {
      const Variable* variable = graph.values[value].variable;
      if (variable == nullptr || producers_[value] < 0) continue;
      last_write_[variable] = std::max(last_write_[variable], producers_[value]);
    }
  }

  Dependencies Run() {
    for (int index = 0; index < std::ssize(graph_.nodes); ++index) {
      const Node& node = graph_.nodes[index];
      node.ForEachRead([&](ValueId value) { Read(value, index); });
      node.ForEachInput([&](ValueId value) {  // Even its shape must be waited for.
        if (graph_.values[value].is_dynamic) AddEdge(producers_[value], index, Edge::Kind::kReadAfterWrite);
      });
      const ValueId view = SharesItsInput(node, index) ? node.outputs[0][0] : -1;
      if (view >= 0) Assign(view, BufferOf(node.inputs[0][0]));
      node.ForEachOutput([&](ValueId value) {
        if (value != view) Write(value, index);
      });
    }
    return std::move(result_);
  }

 private:
  struct Accesses {
    int writer = -1;
    std::vector<int> readers;  // Since that write.
  };

  // In Paddle a view is a copy, so it must not see a later write to the state that it was taken from.
  bool SharesItsInput(const Node& node, int index) const {
    if (!node.def->is_view || graph_.values[node.outputs[0][0]].kind != ValueKind::kTemporary) return false;
    const auto last_write = last_write_.find(graph_.values[node.inputs[0][0]].variable);
    return last_write == last_write_.end() || last_write->second < index;
  }

  int BufferOf(ValueId value) {
    if (result_.buffer_of[value] >= 0) return result_.buffer_of[value];
    int buffer = static_cast<int>(result_.buffers.size());
    if (const Variable* variable = graph_.values[value].variable) {
      buffer = buffer_of_state_[graph_.values[value].on_device].try_emplace(variable, buffer).first->second;
    }
    if (buffer == std::ssize(result_.buffers)) {
      result_.buffers.push_back({.kind = graph_.values[value].kind});
      accesses_.emplace_back();
    }
    Assign(value, buffer);
    return buffer;
  }

  void Assign(ValueId value, int buffer) {
    result_.buffer_of[value] = buffer;
    result_.buffers[buffer].values.push_back(value);
  }

  Accesses& Use(ValueId value, int index) {
    const int buffer = BufferOf(value);
    std::vector<int>& users = result_.buffers[buffer].users;
    if (users.empty() || users.back() != index) users.push_back(index);
    return accesses_[buffer];
  }

  void Read(ValueId value, int index) {
    Use(value, index).readers.push_back(index);
    AddEdge(producers_[value], index, Edge::Kind::kReadAfterWrite);
  }

  void Write(ValueId value, int index) {
    Accesses& accesses = Use(value, index);
    for (const int reader : accesses.readers) AddEdge(reader, index, Edge::Kind::kWriteAfterRead);
    // With a reader in between, the two writes are in order already.
    if (accesses.readers.empty()) AddEdge(accesses.writer, index, Edge::Kind::kWriteAfterWrite);
    accesses = {.writer = index};
  }

  void AddEdge(int from, int to, Edge::Kind kind) {
    if (from < 0 || from == to || last_edge_to_[from] == to) return;
    last_edge_to_[from] = to;
    result_.edges.push_back({from, to, kind});
  }

  const Graph& graph_;
  const std::vector<int> producers_;
  std::vector<int> last_edge_to_;
  std::unordered_map<const Variable*, int> last_write_;
  std::array<std::unordered_map<const Variable*, int>, 2> buffer_of_state_;  // On the host, and on the device.
  std::vector<Accesses> accesses_;                                           // By buffer.
  Dependencies result_;
};

}  // namespace

void SortAndMerge(std::vector<Edge>& edges) {
  std::ranges::sort(edges, {}, [](const Edge& edge) { return std::tuple(edge.to, edge.from, edge.kind); });
  const auto same_ends = [](const Edge& a, const Edge& b) { return a.to == b.to && a.from == b.from; };
  edges.erase(std::unique(edges.begin(), edges.end(), same_ends), edges.end());
}

Dependencies FindDependencies(const Graph& graph) { return DependencyScan(graph).Run(); }

}  // namespace scull::core
