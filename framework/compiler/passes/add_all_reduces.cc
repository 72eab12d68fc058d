#include <algorithm>
#include <unordered_set>

#include "framework/compiler/graph/build_graph.h"
#include "framework/compiler/graph/infer_types.h"
#include "framework/compiler/passes/passes.h"
#include "framework/op/loss_seed.h"
#include "framework/program/batch_reduction.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

bool NeedsWholeBatch(const OpDef* op, const Attributes& attrs) {
  return op != nullptr && op->joint_op != nullptr && op->joint_op(attrs) != nullptr;
}

// Replicas may take different branches, or go round a loop more or less often, and would then wait for ever.
void RequireNoneInInnerBlocks(const Program& program, const OpRegistry& registry) {
  for (int block = 1; block < std::ssize(program.blocks); ++block) {
    for (int index = 0; index < std::ssize(program.blocks[block].ops); ++index) {
      const OpDesc& op = program.blocks[block].ops[index];
      if (!NeedsWholeBatch(registry.Find(op.type), op.attrs)) continue;
      Fail(
          "{}: cannot share its statistics among places or ranks from within a loop or branch; move it out, use "
          "batch_norm, or run on one place",
          program.Locate(block, index));
    }
  }
}

class Expansion {
 public:
  Expansion(Graph& graph, std::span<const ValueId> gradients, const OpRegistry& registry, Replica& replica)
      : graph_(graph), gradients_(gradients.begin(), gradients.end()), registry_(registry), replica_(replica) {}

  void Run() {
    for (Node& node : graph_.TakeNodes()) {
      bool needs_a_sum = false;
      for (const ValueId value : node.inputs.all()) needs_a_sum |= unfinished_.contains(value);
      if (needs_a_sum) FinishAll();
      if (node.attrs().Int("op_role", 0) == kLossRole && node.outputs.size() > 0) NoteLoss(node);
      if (NeedsWholeBatch(node.def, node.attrs())) ShareStatistics(node);
      IsLossSeed(graph_, node) ? AddSeed(node) : AddWithSums(std::move(node));
    }
    FinishAll();
  }

 private:
  // The node that made a gradient writes `own`, and the readers keep `summed`.
  struct Gradient {
    ValueId own;
    ValueId summed;
  };
  struct Bucket {
    std::vector<Gradient> gradients;
    int64_t elements = 0;
    ValueId value = -1;
  };

  const TensorType& TypeOf(ValueId value) const { return graph_.values[value].sample; }
  // A size that depends on data may be declared as -1.
  int64_t ElementsOf(ValueId value) const { return std::max<int64_t>(TypeOf(value).shape.numel(), 0); }
  bool IsSparse(ValueId id) const {
    const Value& value = graph_.values[id];
    const VarDesc* var = graph_.program->FindVar(value.name);
    return value.is_dynamic ? var != nullptr && var->is_sparse : value.sample.form == Form::kSparseRows;
  }
  bool IsFull(const Bucket& bucket) const {
    return bucket.elements * SizeOf(TypeOf(bucket.gradients[0].own).dtype) >= kBucketBytes;
  }

  void NoteLoss(const Node& node) {
    if (!node.outputs[0].empty()) loss_ = BatchReductionOf(*graph_.program, graph_.values[node.outputs[0][0]].name);
  }

  Node& AddCollective(const char* type) {
    Node& node = graph_.nodes.emplace_back(registry_.Get(type));
    node.constants.params = &replica_;
    if (token_ >= 0) node.inputs.Add(node.def->InputSlot("After"), token_);
    token_ = graph_.AddValue({.name = "@COLLECTIVE_ORDER@", .sample = {DataType::kFloat32, {1}}});
    node.outputs.Add(node.def->OutputSlot("Done"), token_);
    return node;
  }

  ValueId NewestCalled(const std::string& name) const {
    ValueId newest = -1;
    for (const Node& node : graph_.nodes)
      for (const ValueId value : node.inputs.all()) newest = graph_.values[value].name == name ? value : newest;
    return newest;
  }

  void AddSeed(const Node& old) {
    const ValueId averaged = NewestCalled(loss_.averaged);
    const TensorType type = TypeOf(old.outputs[0][0]);
    Node& node = AddCollective("scale_loss_grad");
    node.from = old.from;
    node.constants.params = LossSeed{&replica_, type, old.attrs().Double("value", 1), loss_.is_sum};
    if (averaged >= 0) node.inputs.Add(0, averaged);
    node.outputs.Add(0, old.outputs[0][0]);
  }

  // See operators/nn/joint_batch_norm.cc.
  void ShareStatistics(Node& norm) {
    const bool is_gradient = norm.def->gradient.empty();
    const auto input = [&](std::string_view slot) { return norm.inputs[norm.def->InputSlot(slot)]; };
    const int64_t channels = ElementsOf(input(is_gradient ? "SavedMean" : "Mean")[0]);
    const ValueId sums = graph_.AddValue({.name = "@STATISTICS@", .sample = {DataType::kFloat64, {1 + 2 * channels}}});
    const ValueId totals = graph_.AddTemporaryLike(sums);

    Node& own = graph_.nodes.emplace_back(registry_.Get("batch_norm_sums"));
    own.from = {own.def->type, norm.from.origins, norm.from.attrs};
    own.constants.params = own.def->parse(norm.attrs());
    for (int slot = 0; slot < (is_gradient ? own.def->AttributeSlot() : 1); ++slot) {
      for (const ValueId value : input(own.def->inputs[slot].name)) own.inputs.Add(slot, value);
    }
    own.outputs.Add(0, sums);

    Node& exchange = AddCollective("all_reduce_statistics");
    exchange.inputs.Add(0, sums);
    if (is_gradient) exchange.inputs.Add(exchange.def->InputSlot("Y@GRAD"), input("Y@GRAD")[0]);
    exchange.outputs.Add(0, totals);

    // The joint op has the same slots, and then those for the totals and its own sums.
    const int totals_slot = norm.def->AttributeSlot();
    norm.def = &registry_.Get(norm.def->joint_op(norm.attrs()));
    const OperandList old = std::exchange(norm.inputs, OperandList(norm.def->inputs.size()));
    for (int slot = 0; slot <= totals_slot; ++slot) {
      for (const ValueId value : old[slot])
        norm.inputs.Add(slot < totals_slot ? slot : norm.def->AttributeSlot(), value);
    }
    norm.inputs.Add(totals_slot, totals);
    if (is_gradient) norm.inputs.Add(totals_slot + 1, sums);
  }

  void AddWithSums(Node node) {
    std::vector<Gradient> made;
    for (ValueId& value : node.outputs.all()) {
      if (!gradients_.contains(value)) continue;
      made.push_back({graph_.AddTemporaryLike(value), value});
      value = made.back().own;
    }
    graph_.nodes.push_back(std::move(node));
    for (const Gradient& gradient : made) Add(gradient);
  }

  void Add(const Gradient& gradient) {
    unfinished_.insert(gradient.summed);
    if (IsSparse(gradient.own)) return sparse_.push_back(gradient);
    // A large one goes alone, and so is summed where it lies.
    if (Bucket alone{{gradient}, ElementsOf(gradient.own)}; IsFull(alone)) return Begin(std::move(alone));
    if (!open_.gradients.empty() && TypeOf(open_.gradients[0].own).dtype != TypeOf(gradient.own).dtype)
      Begin(std::exchange(open_, {}));
    open_.gradients.push_back(gradient);
    open_.elements += ElementsOf(gradient.own);
    if (IsFull(open_)) Begin(std::exchange(open_, {}));
  }

  void Begin(Bucket bucket) {
    const ValueId first = bucket.gradients[0].own;
    bucket.value = bucket.gradients.size() == 1
                       ? graph_.AddTemporaryLike(first)
                       : graph_.AddValue({.name = "@BUCKET@", .sample = {TypeOf(first).dtype, {bucket.elements}}});
    Node& node = AddCollective("all_reduce");
    for (const Gradient& gradient : bucket.gradients) node.inputs.Add(0, gradient.own);
    node.outputs.Add(0, bucket.value);
    begun_.push_back(std::move(bucket));
  }

  void FinishAll() {
    if (!open_.gradients.empty()) Begin(std::exchange(open_, {}));
    for (const Bucket& bucket : std::exchange(begun_, {})) {
      Node& node = AddCollective("all_reduce_wait");
      node.inputs.Add(0, bucket.value);
      for (const Gradient& gradient : bucket.gradients) {
        node.inputs.Add(node.def->InputSlot("Like"), gradient.own);
        node.outputs.Add(0, gradient.summed);
      }
    }
    // Last, since their sizes depend on the other replicas, and so all that follows them is dynamic.
    for (const Gradient& gradient : std::exchange(sparse_, {})) {
      Node& node = AddCollective("all_gather_rows");
      node.inputs.Add(0, gradient.own);
      node.outputs.Add(0, gradient.summed);
    }
    unfinished_.clear();
  }

  Graph& graph_;
  const std::unordered_set<ValueId> gradients_;
  const OpRegistry& registry_;
  Replica& replica_;
  BatchReduction loss_;
  ValueId token_ = -1;
  Bucket open_;
  std::vector<Bucket> begun_;
  std::vector<Gradient> sparse_;
  std::unordered_set<ValueId> unfinished_;
};

}  // namespace

void AddAllReduces(Graph& graph, std::span<const ValueId> gradients, const OpRegistry& registry, Replica& replica) {
  const bool has_seed = std::ranges::any_of(graph.nodes, [&](const Node& node) { return IsLossSeed(graph, node); });
  const bool updates =
      std::ranges::any_of(graph.nodes, [](const Node& node) { return node.def->role == Role::kUpdate; });
  const bool trains = has_seed || !gradients.empty() || updates;
  const auto needs_whole_batch = [](const Node& node) { return NeedsWholeBatch(node.def, node.attrs()); };
  RequireNoneInInnerBlocks(*graph.program, registry);
  if (!trains && std::ranges::none_of(graph.nodes, needs_whole_batch)) return;
  Require(!trains || (has_seed && (!gradients.empty() || !updates)),
          "{}: does not show which loss it trains on, so its gradients cannot be summed over places or ranks; build it "
          "with an optimizer's minimize, or run it on one",
          Printable(graph.program->path));
  Expansion(graph, gradients, registry, replica).Run();
  MarkDynamic(graph);
}

}  // namespace scull::core
