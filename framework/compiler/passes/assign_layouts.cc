#include <unordered_map>

#include "framework/compiler/passes/passes.h"

namespace scull::core {
namespace {

class LayoutAssignment {
 public:
  LayoutAssignment(Graph& graph, const OpRegistry& registry) : graph_(graph), registry_(registry) {}

  void Run() {
    for (Node& node : graph_.TakeNodes()) Place(std::move(node));
  }

 private:
  TensorType& TypeOf(ValueId value) { return graph_.values[value].sample; }

  bool WantsChannelsLast(const Node& node, LayoutRule rule) {
    if (rule != LayoutRule::kFollowInputs)
      return rule == LayoutRule::kChannelsLast || rule == LayoutRule::kAnyToChannelsLast;
    if (node.def->sizes_outputs) return false;
    bool any = false;
    for (int slot = 0; slot < node.inputs.size(); ++slot) {
      if (!node.def->inputs[slot].Is(kImage)) continue;
      for (const ValueId value : node.inputs[slot]) any |= TypeOf(value).layout == Layout::kChannelsLast;
    }
    return any && !node.outputs[0].empty() && TypeOf(node.outputs[0][0]).shape.rank() == 4;
  }

  void Place(Node node) {
    const LayoutRule rule = node.def->layout != nullptr ? node.def->layout(node.attrs()) : LayoutRule::kFollowInputs;
    const bool channels_last = WantsChannelsLast(node, rule);
    const bool takes_any = rule == LayoutRule::kAnyToPlain || rule == LayoutRule::kAnyToChannelsLast;
    const auto wanted = [&](const SlotDef& slot, ValueId value) {
      // A dynamic value stays plain if its rank turns out not to be 4.
      const bool is_image = slot.Is(kImage) && (TypeOf(value).shape.rank() == 4 || graph_.values[value].is_dynamic);
      return channels_last && is_image ? Layout::kChannelsLast : Layout::kPlain;
    };
    for (int slot = 0; slot < node.inputs.size(); ++slot) {
      const SlotDef& def = node.def->inputs[slot];
      if (def.Is(kShapeOnly) || (def.Is(kImage) && takes_any)) continue;
      for (ValueId& value : node.inputs[slot]) value = InLayout(value, wanted(def, value));
    }
    std::vector<Node> write_backs;
    for (int slot = 0; slot < node.outputs.size(); ++slot) {
      for (ValueId& value : node.outputs[slot]) {
        if (wanted(node.def->outputs[slot], value) == Layout::kPlain) continue;
        if (graph_.values[value].kind == ValueKind::kState) {  // The scope always has Paddle's layout.
          const ValueId state = std::exchange(value, graph_.AddTemporaryLike(value));
          write_backs.push_back(Conversion(value, state));
        }
        TypeOf(value).layout = Layout::kChannelsLast;
      }
    }
    graph_.nodes.push_back(std::move(node));
    for (Node& write_back : write_backs) graph_.nodes.push_back(std::move(write_back));
  }

  ValueId InLayout(ValueId value, Layout layout) {
    if (TypeOf(value).layout == layout) return value;
    const auto [entry, is_new] = converted_.try_emplace(value);
    if (is_new) {
      entry->second = graph_.AddTemporaryLike(value);
      TypeOf(entry->second).layout = layout;
      graph_.nodes.push_back(Conversion(value, entry->second));
    }
    return entry->second;
  }

  Node Conversion(ValueId from, ValueId to) const { return UnaryNode(registry_.Get("transfer_layout"), from, to); }

  Graph& graph_;
  const OpRegistry& registry_;
  std::unordered_map<ValueId, ValueId> converted_;  // A value in its other layout, made once for all readers.
};

}  // namespace

void AssignLayouts(Graph& graph, const OpRegistry& registry) { LayoutAssignment(graph, registry).Run(); }

}  // namespace scull::core
