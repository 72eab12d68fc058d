#include "framework/executor/binding.h"

#include <algorithm>

#include "framework/op_context.h"

namespace scull::core {
namespace {

std::atomic<uint64_t> last_serial = 0;

void RequireAsCompiled(const Value& value, const TensorType& type) {
  const TensorType& sample = value.sample;
  Require(type.form == sample.form &&
              (value.is_dynamic || (type.dtype == sample.dtype && type.shape.rank() == sample.shape.rank())),
          "the graph was compiled for other ranks or types");
}

// Any array fits a binding that was made for one.
TensorType KeyOf(const TensorType& feed) { return feed.form == Form::kArray ? TensorType{.form = Form::kArray} : feed; }

}  // namespace

Binding::Binding(std::shared_ptr<const CompiledGraph> compiled_graph, std::span<const TensorView> feeds,
                 const BindOptions& bind_options)
    : serial(++last_serial), compiled(std::move(compiled_graph)), options(bind_options) {
  for (const TensorView& feed : feeds) {
    feed.type.RequireValid();
    feed_types.push_back(KeyOf(feed.type));
  }
  const std::vector<Value>& values = compiled->graph.values;
  for (const Value& value : values) {
    if (value.kind == ValueKind::kFeed) RequireAsCompiled(value, feed_types[value.position]);
  }
  inferred = InferTypes(compiled->graph, feeds);
  for (size_t value = 0; value < values.size(); ++value) RequireAsCompiled(values[value], inferred.types[value]);

  const Dependencies& dependencies = compiled->dependencies;
  for (const StateUse& state : compiled->states) {
    size_t& largest = state_bytes.emplace_back(0);
    if (state.buffer < 0) continue;
    for (const ValueId value : dependencies.buffers[state.buffer].values) {
      largest = std::max(largest, inferred.types[value].bytes());
    }
  }

  std::vector<double> node_ns(compiled->steps.size());
  for (int node = 0; node < std::ssize(node_ns); ++node) {
    node_ns[node] = EstimateNs(compiled->steps[node].is_invariant ? Cost() : CostOf(node));
  }
  const bool parallel = options.scheduling == Scheduling::kByCost
                            ? IsWorthRunningInParallel(node_ns, dependencies.edges, options.threads)
                            : options.scheduling == Scheduling::kParallel;
  if (options.plan_memory) memory = PlanMemory(*compiled, inferred.types, parallel ? node_ns : std::span<double>());
  if (!parallel) return;
  std::vector<Edge> edges = dependencies.edges;
  if (memory) edges.insert(edges.end(), memory->reuse_edges.begin(), memory->reuse_edges.end());
  // A reuse often follows a path that is there already, and each edge costs an atomic step.
  const auto ends = [](const Edge& edge) { return std::pair(edge.to, edge.from); };
  std::ranges::sort(edges, {}, ends);
  const auto same_ends = [&](const Edge& a, const Edge& b) { return ends(a) == ends(b); };
  edges.erase(std::unique(edges.begin(), edges.end(), same_ends), edges.end());
  schedule.emplace(node_ns, edges);
}

bool Binding::Fits(std::span<const TensorView> feeds) const {
  return std::ranges::equal(feeds, feed_types, [](const TensorView& feed, const TensorType& known) {
    return feed.type.form == Form::kArray ? known.form == Form::kArray : feed.type == known;
  });
}

Cost Binding::CostOf(int node) const {
  if (compiled->graph.nodes[node].is_dynamic) return {};
  return OpContext(compiled->graph.nodes[node], inferred.types.data(), inferred.plans[node]).EstimateCost();
}

size_t Binding::bytes() const {
  constexpr size_t kTypicalNodeBytes = 384;  // Its plan, offsets and edges.
  return sizeof(*this) + inferred.types.size() * sizeof(TensorType) + inferred.plans.size() * kTypicalNodeBytes;
}

}  // namespace scull::core
