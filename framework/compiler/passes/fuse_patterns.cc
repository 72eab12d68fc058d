// Lets each op that has `rewrites` look at its neighbours, and carries out what that asks for.
#include <unordered_set>

#include "framework/compiler/passes/passes.h"
#include "framework/core/scope.h"
#include "framework/op/rewriter.h"

namespace scull::core {
namespace {

class PatternFusion final : public Rewriter {
 public:
  PatternFusion(Graph& graph, const OpRegistry& registry)
      : graph_(graph), registry_(registry), writers_(graph.values.size(), -1), takers_(graph.values.size()) {
    for (int index = 0; index < std::ssize(graph.nodes); ++index) {
      for (const ValueId value : graph.nodes[index].inputs.all()) takers_[value].push_back(index);
      for (const ValueId value : graph.nodes[index].outputs.all()) {
        writers_[value] = index;
        if (graph.values[value].variable != nullptr) written_.insert(graph.values[value].variable);
      }
    }
  }

  void Run(std::vector<Rewrite> OpDef::*rewrites) {
    for (int index = 0; index < std::ssize(graph_.nodes); ++index) {
      const Node& node = graph_.nodes[index];
      // What one rewrite leaves in this place is shown to the next.
      for (size_t next = 0; node.def != nullptr && next < (node.def->*rewrites).size(); ++next) {
        if (const std::optional<FoundOp> op = Find(index)) (op->def->*rewrites)[next](*this, *op);
      }
    }
    std::erase_if(graph_.nodes, [](const Node& node) { return node.def == nullptr; });
  }

  const TensorType& SampleOf(ValueId value) const override { return graph_.values[value].sample; }

  bool IsParameter(ValueId value) const override { return graph_.values[value].kind == ValueKind::kState; }

  const void* DataOf(ValueId parameter) const override {
    const Variable& variable = *graph_.values[parameter].variable;
    return variable.IsReadyOn(nullptr, variable.type().bytes()) ? variable.DataOn(nullptr) : nullptr;
  }

  std::optional<FoundOp> WriterOf(ValueId value) const override {
    return writers_[value] >= 0 ? Find(writers_[value]) : std::nullopt;
  }

  std::optional<FoundOp> OnlyReaderOf(ValueId value) const override {
    return IsTemporary(value) && takers_[value].size() == 1 ? Find(takers_[value][0]) : std::nullopt;
  }

  void Replace(const FoundOp& main, const FoundOp& last, NewOp op) override {
    Node fused(registry_.Get(op.type));
    for (int slot = 0; slot < std::ssize(op.inputs); ++slot) {
      for (const ValueId value : op.inputs[slot]) fused.inputs.Add(slot, value);
    }
    fused.outputs.Add(0, last.output());
    fused.constants = std::move(op.constants);
    if (fused.def->parse != nullptr && !fused.constants.params.has_value())
      fused.constants.params = fused.def->parse(op.attrs);
    for (const ValueId value : fused.inputs.all()) takers_[value].push_back(last.index);

    fused.from = graph_.nodes[main.index].from;
    for (const int index : Drop(last.index)) {
      const Provenance& from = graph_.nodes[index].from;
      if (index == main.index) continue;
      fused.from.name += "+" + from.name;
      fused.from.origins.insert(fused.from.origins.end(), from.origins.begin(), from.origins.end());
    }
    fused.from.own_attrs = std::make_shared<const Attributes>(std::move(op.attrs));
    fused.from.attrs = fused.from.own_attrs.get();
    graph_.nodes[last.index] = std::move(fused);
  }

  void Bypass(const FoundOp& op) override {
    const ValueId input = op.input();
    const ValueId output = op.output();
    // A block finds its variables by their names.
    const auto runs_block = [&](int taker) { return graph_.nodes[taker].def->role == Role::kRunsBlock; };
    if (!IsTemporary(input) || std::ranges::any_of(takers_[output], runs_block)) return;
    for (const int taker : std::exchange(takers_[output], {})) {
      std::ranges::replace(graph_.nodes[taker].inputs.all(), output, input);
      takers_[input].push_back(taker);
    }
    Drop(op.index);
  }

 private:
  bool IsTemporary(ValueId value) const { return graph_.values[value].kind == ValueKind::kTemporary; }
  bool IsUnused(ValueId value) const { return IsTemporary(value) && takers_[value].empty(); }

  std::optional<FoundOp> Find(int index) const {
    const Node& node = graph_.nodes[index];
    const auto is_steady = [&](ValueId value) {
      return !written_.contains(graph_.values[value].variable) && SampleOf(value).form == Form::kDense;
    };
    if (node.is_dynamic || node.constants.HasTensorAttributes() || node.outputs.size() == 0 ||
        node.outputs[0].size() != 1 || !IsTemporary(node.outputs[0][0]) ||
        !std::ranges::all_of(node.inputs.all(), is_steady) ||
        !std::ranges::all_of(node.outputs.all().subspan(1), [&](ValueId value) { return IsUnused(value); })) {
      return {};
    }
    return FoundOp{node.call(), index, node.from.attrs};
  }

  // Removes a node, and those that only it needed. Returns them all, in order.
  std::vector<int> Drop(int last) {
    std::vector<int> dropped = {last};
    graph_.nodes[last].def = nullptr;
    for (size_t next = 0; next < dropped.size(); ++next) {
      const int index = dropped[next];
      for (const ValueId value : graph_.nodes[index].inputs.all()) {
        takers_[value].erase(std::ranges::find(takers_[value], index));
        const int writer = writers_[value];
        if (writer < 0 || graph_.nodes[writer].def == nullptr || !Find(writer) ||
            !IsUnused(graph_.nodes[writer].outputs[0][0]))
          continue;
        graph_.nodes[dropped.emplace_back(writer)].def = nullptr;
      }
    }
    std::ranges::sort(dropped);
    return dropped;
  }

  Graph& graph_;
  const OpRegistry& registry_;
  std::vector<int> writers_;              // These two are by value.
  std::vector<std::vector<int>> takers_;  // Once for each time that they take it, if only for its shape.
  std::unordered_set<const Variable*> written_;
};

}  // namespace

void FusePatterns(Graph& graph, const OpRegistry& registry, std::vector<Rewrite> OpDef::*rewrites) {
  if (std::ranges::any_of(graph.nodes, [&](const Node& node) { return !(node.def->*rewrites).empty(); }))
    PatternFusion(graph, registry).Run(rewrites);
}

}  // namespace scull::core
