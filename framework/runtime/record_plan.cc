#include "framework/runtime/record_plan.h"

#include <algorithm>
#include <cmath>

#include "framework/core/scope.h"
#include "framework/op/op_context.h"
#include "platform/os/float_mode.h"
#include "platform/profiler/event.h"
#include "platform/profiler/recording.h"
#include "platform/profiler/well_known.h"
#include "proto/timeline.pb.h"

namespace scull::core {
namespace {

constexpr size_t kMostFullPlans = 256;

uint64_t CountSubnormals(const Variable& variable) {
  const TensorType& type = variable.type();
  if (!variable.has_value() || type.form != Form::kDense || !variable.IsReadyOn(nullptr, type.bytes())) return 0;
  const auto count = [&]<typename T>(T) {
    const auto* data = static_cast<const T*>(variable.DataOn(nullptr));
    return std::count_if(data, data + type.shape.numel(),
                         [](T value) { return std::fpclassify(value) == FP_SUBNORMAL; });
  };
  return type.dtype == DataType::kFloat32 ? count(float()) : type.dtype == DataType::kFloat64 ? count(double()) : 0;
}

const TensorType& TypeOf(const Binding& binding, size_t id) {
  const Value& value = binding.compiled->graph.values[id];
  return value.is_dynamic ? value.sample : binding.inferred.types[id];
}

void DescribeValues(const Binding& binding, proto::Plan& plan) {
  const std::vector<Value>& values = binding.compiled->graph.values;
  for (size_t id = 0; id < values.size(); ++id) {
    const TensorType& type = TypeOf(binding, id);
    proto::Plan::Value& value = *plan.add_values();
    value.set_name(values[id].name);
    value.set_dtype(NameOf(type.dtype));
    value.mutable_shape()->Add(type.shape.begin(), type.shape.end());
    value.set_channels_last(type.layout == Layout::kChannelsLast);
    value.set_persistable(values[id].kind == ValueKind::kState);
    value.set_dynamic(values[id].is_dynamic);
    if (values[id].kind == ValueKind::kFeed) plan.add_feeds(id);
    if (values[id].variable != nullptr && !FlushesSubnormals())
      value.set_subnormals(CountSubnormals(*values[id].variable));
  }
  for (const ValueId id : binding.compiled->gradients) {
    const TensorType& type = TypeOf(binding, id);
    proto::Plan::Gradient& gradient = *plan.add_gradients();
    gradient.set_value(id);
    gradient.set_bytes(type.shape.numel() >= 0 ? type.bytes() : 0);
    gradient.set_sparse(type.form == Form::kSparseRows);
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
    for (const auto& [slot, names] : op.outputs) {
      for (const std::string& name : names) origin.add_outputs(name);
    }
  }
}

// Describes a step by the node that does most of its work.
void DescribeOp(const Binding& binding, int index, proto::Plan::Node& step) {
  const Node& node = binding.compiled->graph.nodes[index];
  const std::string& type = node.def->type;
  step.set_type(type);
  if (node.def->parse != nullptr && node.tensor_attrs.empty()) {
    step.set_attributes(node.attrs.Describe([&](const Attributes& attrs) { node.def->parse(attrs); }));
  }
  step.set_invariant(binding.compiled->steps[index].is_invariant);
  if (node.def->is_transfer) step.set_role(proto::Plan::Node::TRANSFER);
  if (type == "transfer_layout" || type.starts_with("transpose")) step.set_role(proto::Plan::Node::LAYOUT);
  if (node.def->is_collective) step.set_role(proto::Plan::Node::COMMUNICATION);
  if (node.side == Side::kHostFallback && !node.def->is_collective) step.set_role(proto::Plan::Node::HOST_FALLBACK);
  const OpContext op(node, binding.inferred.types.data(), binding.inferred.plans[index]);
  if (node.on_device()) {
    step.set_method(node.def->FindKernel(DeviceKind::kGpu, op.KernelDtype())->library);
  } else if (binding.options.has_device) {
    step.set_method("host");
  } else if (node.def->algorithm != nullptr && !node.is_dynamic) {
    step.set_method(node.def->algorithm(op));
  }
}

void DescribeStages(const Stopwatch& stages, proto::Plan& plan) {
  for (const Stopwatch::Lap& lap : stages.laps()) {
    proto::Plan::Stage& stage = *plan.add_stages();
    stage.set_name(lap.name);
    stage.set_ns(lap.ns);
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
    const std::span<const int> members = binding.fusions.NodesAt(index);
    for (const int member : members) DescribeNode(binding, nodes[member], step);
    DescribeOp(binding, std::ranges::max(members, {}, [&](int member) { return binding.node_ns[member]; }), step);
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

void DescribeSizes(const Binding& binding, proto::Plan& plan) {
  for (size_t id = 0; id < binding.inferred.types.size(); ++id) {
    for (const int64_t size : TypeOf(binding, id).shape) plan.add_shapes(size);
  }
  for (int index = 0; index < std::ssize(binding.node_ns); ++index) {
    if (binding.fusions.RunsAt(index) != index) continue;
    const Cost cost = binding.CostOfStep(index);
    plan.add_costs(cost.flops);
    plan.add_costs(cost.bytes);
  }
}

proto::Plan Describe(const Binding& binding, uint32_t like) {
  proto::Plan plan;
  plan.set_like(like);
  plan.set_block(binding.compiled->graph.block);
  plan.set_threads(binding.options.threads);
  plan.set_places(binding.compiled->places);
  plan.set_passes(binding.options.passes.ToString());
  plan.set_parallel(binding.schedule.has_value());
  if (binding.compiled->recorded.full.empty()) DescribeStages(binding.compiled->stages, plan);
  DescribeStages(binding.stages, plan);
  DescribeBuffers(binding, plan);
  if (like != 0) {
    DescribeSizes(binding, plan);
  } else {
    plan.set_program(binding.compiled->graph.program->path);
    DescribeValues(binding, plan);
    DescribeSteps(binding, plan);
    DescribeEdges(binding.fusions, binding.compiled->dependencies.edges, plan);
  }
  if (binding.memory) {
    plan.set_arena_bytes(binding.memory->arena_bytes);
    DescribeEdges(binding.fusions, binding.memory->reuse_edges, plan);
  }
  return plan;
}

}  // namespace

RecordedPlans::~RecordedPlans() {
  if (full.empty() || serial != profiler::RecordingSerial()) return;
  for (const auto& [steps, first_node_id] : full) profiler::RetirePlan(first_node_id);
}

uint32_t RecordPlan(const Binding& binding, const Device* device, FunctionRef<size_t()> cache_bytes) {
  const uint64_t serial = profiler::RecordingSerial();
  const uint64_t recorded_as = binding.recorded_as.load(std::memory_order_acquire);
  if (recorded_as >> 32 == serial) return static_cast<uint32_t>(recorded_as);

  // Two threads may both get here. The timeline then has the plan twice, which does no harm.
  static const profiler::NameId kDescribe = profiler::Intern(profiler::kDescribeName, profiler::EventKind::kDetail);
  const profiler::Event event(kDescribe);
  RecordedPlans& recorded = binding.compiled->recorded;
  const std::lock_guard lock(recorded.mutex);
  if (std::exchange(recorded.serial, serial) != serial) recorded.full.clear();
  std::vector<int> steps(binding.fusions.empty() ? 0 : binding.node_ns.size());
  for (int node = 0; node < std::ssize(steps); ++node) steps[node] = binding.fusions.StepOf(node);
  const auto full = recorded.full.find(steps);

  proto::Plan plan = Describe(binding, full != recorded.full.end() ? full->second : 0);
  plan.set_device(device != nullptr ? device->Name() : "cpu");
  plan.set_cache_bytes(cache_bytes());
  const uint32_t first_node_id = profiler::DefinePlan(std::move(plan));
  binding.is_recorded_in_full = full == recorded.full.end() && recorded.full.size() < kMostFullPlans;
  if (binding.is_recorded_in_full) recorded.full.emplace(std::move(steps), first_node_id);
  binding.recorded_as.store(serial << 32 | first_node_id, std::memory_order_release);
  return first_node_id;
}

}  // namespace scull::core
