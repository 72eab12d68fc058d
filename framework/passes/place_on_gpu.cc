#include <set>
#include <unordered_map>

#include "framework/op_context.h"
#include "framework/passes/passes.h"
#include "platform/text.h"

namespace scull::core {
namespace {

void RequireGpuKernels(const Graph& graph) {
  const std::vector<TensorType> types = graph.Samples();
  const NodePlan no_plan;
  std::set<std::string> missing;
  for (const Node& node : graph.nodes) {
    if (node.is_dynamic)
      graph.FailAt(node, "its shapes depend on data, which the GPU cannot run yet; use --device=cpu", types);
    const DataType dtype = OpContext(node, types.data(), no_plan).KernelDtype();
    if (node.def->FindKernel(DeviceKind::kGpu, dtype) == nullptr) missing.insert(node.def->type);
  }
  if (missing.empty()) return;
  Fail("{}: has ops with no GPU kernel: {}; run it with --device=cpu", Printable(graph.program->path),
       Join({missing.begin(), missing.end()}, ", "));
}

}  // namespace

void PlaceOnGpu(Graph& graph, const OpRegistry& registry) {
  RequireGpuKernels(graph);
  std::unordered_map<ValueId, ValueId> uploaded;
  for (Node& node : std::exchange(graph.nodes, {})) {
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      if (node.def->inputs[slot].Is(kShapeOnly)) continue;
      for (ValueId& value : node.inputs[slot]) {
        if (graph.values[value].kind != ValueKind::kFeed) continue;
        const auto [entry, is_new] = uploaded.try_emplace(value);
        if (is_new) {
          entry->second = graph.AddTemporaryLike(value);
          graph.nodes.push_back(UnaryNode(registry.Get("feed"), value, entry->second));
          graph.nodes.back().name = kUploadEventName;
        }
        value = entry->second;
      }
    }
    graph.nodes.push_back(std::move(node));
  }
}

}  // namespace scull::core
