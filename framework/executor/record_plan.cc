#include "framework/executor/record_plan.h"

#include "platform/profiler/recording.h"
#include "proto/timeline.pb.h"

namespace scull::core {
namespace {

void DescribeValues(const Binding& binding, proto::Plan& plan) {
  const std::vector<Value>& values = binding.compiled->graph.values;
  for (size_t id = 0; id < values.size(); ++id) {
    const TensorType& type = values[id].is_dynamic ? values[id].sample : binding.inferred.types[id];
    proto::Plan::Value& value = *plan.add_values();
    value.set_name(values[id].name);
    value.set_dtype(NameOf(type.dtype));
    value.mutable_shape()->Add(type.shape.begin(), type.shape.end());
    value.set_channels_last(type.layout == Layout::kChannelsLast);
    value.set_persistable(values[id].kind == ValueKind::kState);
  }
}

// Adds a node to the step that it runs in.
void DescribeNode(const Binding& binding, const Node& node, proto::Plan::Node& step) {
  const Graph& graph = binding.compiled->graph;
  const auto exists = [&](ValueId value) {
    const int buffer = binding.compiled->dependencies.buffer_of[value];
    return buffer < 0 || !binding.fusions.Hides(buffer);
  };
  node.ForEachInput([&](ValueId value) {
    if (exists(value)) step.add_inputs(value);
  });
  node.ForEachOutput([&](ValueId value) {
    if (exists(value)) step.add_outputs(value);
  });
  for (const int op_index : node.origins) {
    const OpDesc& op = graph.program->blocks[graph.block].ops[op_index];
    proto::Plan::Origin& origin = *step.add_origins();
    origin.set_block(graph.block);
    origin.set_op_index(op_index);
    origin.set_type(op.type);
    origin.set_name_scope(op.name_scope);
    origin.set_source_line(op.source_line);
  }
}

void DescribeSteps(const Binding& binding, proto::Plan& plan) {
  const std::vector<Node>& nodes = binding.compiled->graph.nodes;
  for (int index = 0; index < std::ssize(nodes); ++index) {
    if (binding.fusions.RunsAt(index) != index) continue;
    const Fusion* fusion = binding.fusions.Of(index);
    proto::Plan::Node& step = *plan.add_nodes();
    step.set_name(fusion != nullptr ? fusion->name : nodes[index].name);
    const Cost cost = binding.CostOfStep(index);
    step.set_flops(cost.flops);
    step.set_bytes(cost.bytes);
    for (const int member : binding.fusions.NodesAt(index)) DescribeNode(binding, nodes[member], step);
  }
}

void DescribeEdges(const Fusions& fusions, const std::vector<Edge>& edges, proto::Plan& plan) {
  for (const Edge& edge : fusions.Rewire(edges)) {
    proto::Plan::Edge& out = *plan.add_edges();
    out.set_from(fusions.StepOf(edge.from));
    out.set_to(fusions.StepOf(edge.to));
    out.set_kind(static_cast<proto::Plan::Edge::Kind>(edge.kind));
  }
}

}  // namespace

uint32_t RecordPlan(const Binding& binding, const Device* device, int threads) {
  const uint64_t serial = profiler::RecordingSerial();
  const uint64_t recorded_as = binding.recorded_as.load(std::memory_order_acquire);
  if (recorded_as >> 32 == serial) return static_cast<uint32_t>(recorded_as);

  // Two threads may both get here. The timeline then has the plan twice, which does no harm.
  proto::Plan plan;
  plan.set_program(binding.compiled->graph.program->path);
  plan.set_device(device != nullptr ? device->Name() : "cpu");
  plan.set_threads(threads);
  plan.set_parallel(binding.schedule.has_value());
  DescribeValues(binding, plan);
  DescribeSteps(binding, plan);
  DescribeEdges(binding.fusions, binding.compiled->dependencies.edges, plan);
  if (binding.memory) {
    plan.set_arena_bytes(binding.memory->arena_bytes);
    DescribeEdges(binding.fusions, binding.memory->reuse_edges, plan);
  }
  const uint32_t first_node_id = profiler::DefinePlan(std::move(plan));
  binding.recorded_as.store(serial << 32 | first_node_id, std::memory_order_release);
  return first_node_id;
}

}  // namespace scull::core
