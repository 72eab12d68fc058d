#include <algorithm>
#include <map>
#include <unordered_map>

#include "framework/compiler/passes/passes.h"
#include "framework/op/op_context.h"
#include "platform/device.h"

namespace scull::core {
namespace {

// An op that looks up a few rows of a table on the host is not worth the table's journey.
constexpr size_t kTableOverOutput = 4;

// The values that exist to give sizes, which the host has to know.
std::vector<bool> FindSizes(const Graph& graph) {
  std::vector<bool> is_size(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->is_dynamic) continue;
    bool makes_size = false;
    for (const ValueId value : node->outputs.all()) makes_size |= is_size[value];
    if (makes_size) node->ForEachRead([&](ValueId value) { is_size[value] = true; });
    for (int slot = 0; slot < node->inputs.size(); ++slot) {
      if (!node->def->inputs[slot].Is(kSizes)) continue;
      for (const ValueId value : node->inputs[slot]) is_size[value] = true;
    }
  }
  return is_size;
}

class GpuPlacement {
 public:
  GpuPlacement(Graph& graph, const OpRegistry& registry)
      : graph_(graph), registry_(registry), types_(graph.Samples()) {}

  void Run() {
    const std::vector<bool> is_size = FindSizes(graph_);
    // The second round knows which state the host writes.
    for (int round = 0; round < 2; ++round) {
      for (Node& node : graph_.nodes) ChoosePlacement(node, is_size);
    }
    for (Value& value : graph_.values) {
      if (written_on_device_.contains(value.variable)) value.on_device = written_on_device_.at(value.variable);
    }
    for (Node& node : graph_.TakeNodes()) AddWithCopies(std::move(node));
    // With every feed first, the rest of a step needs nothing of the host, and can be replayed.
    graph_.nodes.insert(graph_.nodes.begin(), feed_uploads_.begin(), feed_uploads_.end());
  }

 private:
  bool HasGpuKernel(const Node& node) const {
    if (node.is_dynamic) return false;
    bool is_dense = true;
    const auto check = [&](ValueId value) { is_dense &= types_[value].form == Form::kDense; };
    node.ForEachRead(check);
    std::ranges::for_each(node.outputs.all(), check);
    const ShapePlan no_plan;
    const OpCall call = node.call();
    const OpContext op(call, types_.data(), no_plan);
    const Kernel* kernel = op.FindKernel(DeviceKind::kGpu);
    if (kernel == nullptr || !is_dense) return false;
    return kernel->accepts == nullptr || (!node.constants.HasTensorAttributes() && kernel->accepts(op));
  }

  bool ReadsATableOnTheHost(const Node& node) const {
    size_t table_bytes = 0;
    size_t output_bytes = 0;
    node.ForEachRead([&](ValueId value) {
      const auto home = written_on_device_.find(graph_.values[value].variable);
      if (home != written_on_device_.end() && !home->second) table_bytes += types_[value].bytes();
    });
    for (const ValueId value : node.outputs.all()) output_bytes += types_[value].bytes();
    return node.def->role == Role::kLookUp && table_bytes > kTableOverOutput * output_bytes;
  }

  // An op that only hands a value on stays with it.
  bool StaysWithItsInput(const Node& node) const {
    const bool is_fetch = node.def->role == Role::kFetch;
    if (!is_fetch && !node.def->is_view) return false;
    const Value& input = graph_.values[node.inputs[0][0]];
    if (input.kind == ValueKind::kState) {
      return written_on_device_.contains(input.variable) ? !written_on_device_.at(input.variable) : is_fetch;
    }
    return !input.on_device && (is_fetch || input.kind != ValueKind::kFeed);
  }

  void ChoosePlacement(Node& node, const std::vector<bool>& is_size) {
    bool is_arithmetic_on_shapes = node.def->role == Role::kShape;
    for (const ValueId value : node.outputs.all()) is_arithmetic_on_shapes |= is_size[value];
    if (is_arithmetic_on_shapes || StaysWithItsInput(node)) {
      node.placement = Placement::kHost;
    } else {
      node.placement =
          HasGpuKernel(node) && !ReadsATableOnTheHost(node) ? Placement::kDevice : Placement::kHostFallback;
    }
    for (const ValueId id : node.outputs.all()) {
      Value& value = graph_.values[id];
      value.on_device = node.on_device() && value.kind != ValueKind::kResult;
      // All versions of a variable share its memory, so it has one home.
      if (value.variable != nullptr)
        written_on_device_.try_emplace(value.variable, true).first->second &= value.on_device;
    }
  }

  Node CopyNode(ValueId from, ValueId to) const {
    const bool is_download = graph_.values[from].on_device;
    Node copy = UnaryNode(registry_.Get(is_download ? "download" : "feed"), from, to);
    copy.from.name = is_download ? kDownloadEventName : kUploadEventName;
    copy.placement = Placement::kDevice;
    return copy;
  }

  ValueId TemporaryOn(bool on_device, ValueId like) {
    const ValueId id = graph_.AddTemporaryLike(like);
    graph_.values[id].on_device = on_device;
    return id;
  }

  ValueId ReadFrom(bool on_device, ValueId id, bool needs_data) {
    const Value value = graph_.values[id];
    const bool is_constant = value.kind == ValueKind::kState && !written_on_device_.contains(value.variable);
    if (value.on_device == on_device || !(needs_data || is_constant)) return id;
    const auto [copy, is_new] = copies_.try_emplace(id);
    if (!is_new) return copy->second;
    if (is_constant) {  // The scope keeps such a variable on both sides.
      copy->second = graph_.AddValue(value);
      graph_.values[copy->second].on_device = on_device;
    } else if (value.kind == ValueKind::kFeed) {
      feed_uploads_.push_back(CopyNode(id, copy->second = TemporaryOn(on_device, id)));
    } else {
      graph_.nodes.push_back(CopyNode(id, copy->second = TemporaryOn(on_device, id)));
      graph_.nodes.back().prepares_next = true;
    }
    return copy->second;
  }

  void AddWithCopies(Node node) {
    for (int slot = 0; slot < node.inputs.size(); ++slot) {
      const SlotDef& def = node.def->inputs[slot];
      if (node.on_device() && def.Is(kSizes)) continue;  // The plan has read those.
      for (ValueId& value : node.inputs[slot]) value = ReadFrom(node.on_device(), value, !def.Is(kShapeOnly));
    }
    std::vector<Node> write_backs;
    for (ValueId& value : node.outputs.all()) {
      const Value& written = graph_.values[value];
      if (written.kind != ValueKind::kState || written.on_device == node.on_device()) continue;
      const ValueId state = std::exchange(value, TemporaryOn(node.on_device(), value));
      write_backs.push_back(CopyNode(value, state));
    }
    graph_.nodes.push_back(std::move(node));
    graph_.nodes.insert(graph_.nodes.end(), write_backs.begin(), write_backs.end());
  }

  Graph& graph_;
  const OpRegistry& registry_;
  const std::vector<TensorType> types_;
  std::map<const Variable*, bool> written_on_device_;  // Of each variable that is written: whether only there.
  std::unordered_map<ValueId, ValueId> copies_;        // On the other side.
  std::vector<Node> feed_uploads_;
};

}  // namespace

void PlaceOnGpu(Graph& graph, const OpRegistry& registry) { GpuPlacement(graph, registry).Run(); }

}  // namespace scull::core
