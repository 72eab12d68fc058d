#include "framework/compiler/specialize/fusions.h"

#include <algorithm>

namespace scull::core {

void Fusions::Add(Fusion fusion, const CompiledGraph& compiled) {
  index_of_.resize(compiled.steps.size(), -1);
  hidden_.resize(compiled.dependencies.buffers.size());
  for (const int node : fusion.nodes) index_of_[node] = static_cast<int>(list_.size());
  for (size_t link = 0; fusion.chain && link + 1 < fusion.chain->links.size(); ++link) {
    hidden_[fusion.chain->links[link].buffer] = true;
  }
  fusion.name_id = profiler::Intern(fusion.name, profiler::EventKind::kOp);
  list_.push_back(std::move(fusion));
}

void Fusions::NumberSteps() {
  step_of_.resize(index_of_.size());
  for (int node = 0, steps = 0; node < std::ssize(step_of_); ++node) {
    if (RunsAt(node) == node) step_of_[node] = steps++;
  }
}

std::vector<Edge> Fusions::Rewire(std::span<const Edge> edges) const {
  std::vector<Edge> moved;
  moved.reserve(edges.size());
  for (const Edge& edge : edges) {
    if (RunsAt(edge.from) != RunsAt(edge.to)) moved.push_back({RunsAt(edge.from), RunsAt(edge.to), edge.kind});
  }
  if (!empty()) SortAndMerge(moved);
  return moved;
}

}  // namespace scull::core
