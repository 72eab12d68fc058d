#include "framework/compiler/lower.h"

#include <algorithm>
#include <numeric>

#include "framework/compiler/specialize/fuse_chains.h"
#include "framework/op/op_context.h"
#include "framework/runtime/state_backup.h"
#include "platform/profiler/recording.h"

namespace scull::core {
namespace {

constexpr double kLongestGaugedNs = 10e6;

std::atomic<uint64_t> last_serial = 0;

void RequireAsCompiled(const Value& value, const TensorType& type) {
  const TensorType& sample = value.sample;
  Require(type.form == sample.form &&
              (value.is_dynamic || (type.dtype == sample.dtype && type.shape.rank() == sample.shape.rank())),
          "the graph was compiled for other ranks or types");
}

// Any array fits a binding that was made for one.
TensorType KeyOf(const TensorType& feed) { return feed.form == Form::kArray ? TensorType{.form = Form::kArray} : feed; }

bool RunsSideBySide(const BindOptions& options, std::span<const double> step_ns, std::span<const Edge> edges) {
  // A pool's memory is reused in the order of one stream.
  if (options.has_device) return options.passes.plan_memory && options.scheduling != Scheduling::kInOrder;
  if (options.scheduling == Scheduling::kByCost) return IsWorthRunningInParallel(step_ns, edges, options.threads);
  return options.scheduling == Scheduling::kParallel;
}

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

  for (int node = 0; node < std::ssize(compiled->steps); ++node) {
    node_ns.push_back(EstimateNs(compiled->steps[node].is_invariant ? Cost() : CostOf(node)));
  }
  const double total_ns = std::accumulate(node_ns.begin(), node_ns.end(), 0.0);
  gauges_help = options.threads > 1 && !options.has_device && options.scheduling == Scheduling::kByCost &&
                !compiled->is_dynamic && total_ns > 2 * kSmallestSharedNs && total_ns < kLongestGaugedNs;
  stages.EndLap("infer_shapes");
  const PassSet& passes = options.passes;
  if (passes.plan_memory && passes.fuse_chains) {
    stages.Run("fuse_chains", [&] {
      options.has_device ? JoinElementwise(*compiled, inferred.types, fusions)
                         : FuseChains(*compiled, inferred, options.threads, fusions);
    });
  }
  if (passes.plan_memory && passes.fuse_updates && (options.threads > 1 || options.has_device)) {
    stages.Run("fuse_updates", [&] { FuseUpdates(*compiled, node_ns, fusions); });
  }
  fusions.NumberSteps();

  std::vector<double> step_ns(compiled->steps.size());
  for (int node = 0; node < std::ssize(step_ns); ++node) step_ns[fusions.RunsAt(node)] += node_ns[node];
  std::vector<Edge> edges = fusions.Rewire(dependencies.edges);
  HoldUpdatesBack(compiled->graph, fusions, edges);
  const bool parallel = RunsSideBySide(options, step_ns, edges);
  stages.EndLap("schedule");
  if (passes.plan_memory) {
    const std::vector<Lodging> lodgings =
        passes.remove_copies ? RemoveCopies(*compiled, inferred, fusions, parallel) : LodgeApart(*compiled);
    if (passes.remove_copies) stages.EndLap("remove_copies");
    memory = PlanMemory(*compiled, inferred.types, fusions, lodgings, parallel ? step_ns : std::span<double>(), edges);
    stages.EndLap("plan_memory");
  }
  if (!parallel && !options.has_device) return;
  if (memory) edges.insert(edges.end(), memory->reuse_edges.begin(), memory->reuse_edges.end());
  SortAndMerge(edges);  // A reuse often follows an edge that is there already, and each costs an atomic step.
  if (options.has_device) {
    streams.emplace(compiled->graph, fusions, edges, parallel ? Device::kStreams : 1);
  } else {
    schedule.emplace(step_ns, edges);
  }
}

Binding::~Binding() {
  const uint64_t recorded = recorded_as;
  if (recorded != 0 && !is_recorded_in_full && recorded >> 32 == profiler::RecordingSerial())
    profiler::RetirePlan(static_cast<uint32_t>(recorded));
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

Cost Binding::CostOfStep(int node) const {
  const Fusion* fusion = fusions.Of(node);
  if (fusion == nullptr) return CostOf(node);
  Cost total;
  const auto leave_out_hidden = [&](ValueId value) {
    if (fusions.Hides(compiled->dependencies.buffer_of[value]))
      total.bytes -= static_cast<int64_t>(inferred.types[value].bytes());
  };
  for (const int member : fusion->nodes) {
    const Cost cost = CostOf(member);
    total = {FlopsOf(static_cast<double>(total.flops + cost.flops)), total.bytes + cost.bytes};
    compiled->graph.nodes[member].ForEachRead(leave_out_hidden);
    compiled->graph.nodes[member].ForEachOutput(leave_out_hidden);
  }
  return total;
}

size_t Binding::bytes() const {
  constexpr size_t kTypicalNodeBytes = 384;  // Its plan, offsets and edges.
  return sizeof(*this) + inferred.types.size() * sizeof(TensorType) + inferred.plans.size() * kTypicalNodeBytes;
}

}  // namespace scull::core
