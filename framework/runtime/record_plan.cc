#include "framework/runtime/record_plan.h"

#include <cmath>

#include "framework/core/scope.h"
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

const TensorType& TypeOf(const Plan& plan, size_t id) {
  const Value& value = plan.common->values[id];
  return value.is_dynamic ? value.sample : plan.inferred.types[id];
}

bool IsHidden(const Plan& plan, ValueId value) {
  const int buffer = plan.common->buffer_of[value];
  return buffer >= 0 && plan.locations[buffer].is_hidden;
}

Cost CostOfInstruction(const Plan& plan, int instruction) {
  Cost total;
  for (const int call : plan.CallsOf(instruction)) {
    const Cost cost = plan.CostOf(call);
    total = {std::min(total.flops + cost.flops, kMostFlops), total.bytes + cost.bytes};
  }
  return total;
}

void DescribeValues(const Plan& plan, proto::Plan& record) {
  const std::vector<Value>& values = plan.common->values;
  for (size_t id = 0; id < values.size(); ++id) {
    const TensorType& type = TypeOf(plan, id);
    proto::Plan::Value& value = *record.add_values();
    value.set_name(values[id].name);
    value.set_dtype(NameOf(type.dtype));
    value.mutable_shape()->Add(type.shape.begin(), type.shape.end());
    value.set_channels_last(type.layout == Layout::kChannelsLast);
    value.set_persistable(values[id].kind == ValueKind::kState);
    value.set_dynamic(values[id].is_dynamic);
    if (values[id].kind == ValueKind::kFeed) record.add_feeds(id);
    if (values[id].variable != nullptr && !FlushesSubnormals())
      value.set_subnormals(CountSubnormals(*values[id].variable));
  }
  for (const ValueId id : plan.common->gradients) {
    const TensorType& type = TypeOf(plan, id);
    proto::Plan::Gradient& gradient = *record.add_gradients();
    gradient.set_value(id);
    gradient.set_bytes(type.shape.numel() >= 0 ? type.bytes() : 0);
    gradient.set_sparse(type.form == Form::kSparseRows);
  }
}

void DescribeOperandsAndOrigins(const Plan& plan, int call, proto::Plan::Node& node) {
  const PlanTemplate& common = *plan.common;
  for (const ValueId value : common.calls[call].inputs.all()) {
    if (!IsHidden(plan, value)) node.add_inputs(value);
  }
  for (const ValueId value : common.calls[call].outputs.all()) {
    if (!IsHidden(plan, value)) node.add_outputs(value);
  }
  for (const int op_index : common.provenance[call].origins) {
    const OpDesc& op = (*common.ops)[op_index];
    proto::Plan::Origin& origin = *node.add_origins();
    origin.set_block(common.block);
    origin.set_op_index(op_index);
    origin.set_type(op.type);
    origin.set_name_scope(op.name_scope);
    origin.set_source_line(op.source_line);
    for (const auto& [slot, names] : op.outputs) {
      for (const std::string& name : names) origin.add_outputs(name);
    }
  }
}

// Describes an instruction by the call that does most of its work.
void DescribeOp(const Plan& plan, int index, proto::Plan::Node& node) {
  const Call& call = plan.common->calls[index];
  const OpDef& op = *call.def;
  node.set_type(op.type);
  if (op.parse != nullptr && !call.constants->HasTensorAttributes())
    node.set_attributes(plan.common->provenance[index].attrs->Describe(op.parse));
  node.set_invariant(call.is_invariant);
  if (op.IsTransfer()) node.set_role(proto::Plan::Node::TRANSFER);
  if (op.role == Role::kLayout) node.set_role(proto::Plan::Node::LAYOUT);
  if (call.placement == Placement::kHostFallback) node.set_role(proto::Plan::Node::HOST_FALLBACK);
  if (op.role == Role::kCollective) node.set_role(proto::Plan::Node::COMMUNICATION);
  if (plan.streams) {
    node.set_method(call.on_device() ? call.kernel->library : "host");
  } else if (op.algorithm != nullptr && !call.is_dynamic) {
    node.set_method(op.algorithm(plan.ContextOf(index)));
  }
}

void DescribeLayers(const Plan& plan, int instruction, proto::Plan::Node& node) {
  std::map<Precision, double> flops;
  double total_flops = 0;
  double total_ns = 0;
  double spared_ns = 0;
  for (const int index : plan.CallsOf(instruction)) {
    const Call& call = plan.common->calls[index];
    const Precision precision = call.constants->precision();
    // A dynamic call has no known cost, and is alone in its instruction.
    const double own_flops = std::max(static_cast<double>(plan.CostOf(index).flops), 1.0);
    flops[precision] += own_flops;
    total_flops += own_flops;
    total_ns += plan.call_ns[index];
    if (call.def->layer == nullptr || call.weights < 0 || plan.streams) continue;
    const Value& weights = plan.common->values[call.inputs[call.def->layer->weights][0]];
    if (call.constants->quantization || weights.sample.dtype != DataType::kFloat32) continue;
    node.add_layers(weights.name);
    if (precision != Precision::kFloat32 || call.is_dynamic || !plan.common->gradients.empty()) continue;
    const double speedup = call.def->layer->speedup(plan.ContextOf(index), Precision::kInt8);
    if (speedup >= kLeastSpeedup) spared_ns += plan.call_ns[index] * (1 - 1 / speedup);
  }
  node.set_int8_share(static_cast<float>(flops[Precision::kInt8] / total_flops));
  node.set_bfloat16_share(static_cast<float>(flops[Precision::kBfloat16] / total_flops));
  if (spared_ns > 0) node.set_spared_by_int8(static_cast<float>(spared_ns / total_ns));
}

void DescribeStages(const Stopwatch& stages, proto::Plan& record) {
  for (const Stopwatch::Lap& lap : stages.laps()) {
    proto::Plan::Stage& stage = *record.add_stages();
    stage.set_name(lap.name);
    stage.set_ns(lap.ns);
  }
}

// A plan that is `like` one in the timeline differs from it only in its sizes, and in how it reuses memory.
proto::Plan Describe(const Plan& plan, uint32_t like) {
  proto::Plan record;
  record.set_like(like);
  record.set_block(plan.common->block);
  record.set_threads(plan.threads);
  record.set_places(plan.common->places);
  record.set_passes(plan.passes);
  record.set_precision(plan.common->precision);
  record.set_parallel(plan.schedule.has_value());
  record.set_arena_bytes(plan.arena_bytes());
  if (plan.common->recorded.full.empty()) DescribeStages(plan.common->stages, record);
  DescribeStages(plan.stages, record);
  DescribeBuffers(plan, record);
  if (like == 0) {
    record.set_program(plan.common->path);
    record.set_model(plan.common->model);
    DescribeValues(plan, record);
  }
  for (size_t id = 0; like != 0 && id < plan.inferred.types.size(); ++id)
    record.mutable_shapes()->Add(TypeOf(plan, id).shape.begin(), TypeOf(plan, id).shape.end());
  for (int index = 0; index < std::ssize(plan.instructions); ++index) {
    const Cost cost = CostOfInstruction(plan, index);
    if (like != 0) {
      record.add_costs(cost.flops);
      record.add_costs(cost.bytes);
      continue;
    }
    proto::Plan::Node& node = *record.add_nodes();
    node.set_name(plan.NameOf(index));
    node.set_flops(cost.flops);
    node.set_bytes(cost.bytes);
    for (const int call : plan.CallsOf(index)) DescribeOperandsAndOrigins(plan, call, node);
    DescribeLayers(plan, index, node);
    DescribeOp(plan, std::ranges::max(plan.CallsOf(index), {}, [&](int call) { return plan.call_ns[call]; }), node);
  }
  for (const Edge& edge : plan.edges) {
    if (edge.kind == Edge::kHoldBack || (like != 0 && edge.kind != Edge::kReuse)) continue;
    proto::Plan::Edge& out = *record.add_edges();
    out.set_from(edge.from);
    out.set_to(edge.to);
    out.set_kind(static_cast<proto::Plan::Edge::Kind>(edge.kind));
  }
  return record;
}

}  // namespace

uint32_t RecordPlan(const Plan& plan, const Device* device, FunctionRef<PlanNotes(bool compares_passes)> notes) {
  const uint64_t serial = profiler::RecordingSerial();
  const uint64_t recorded_as = plan.recorded_as.load(std::memory_order_acquire);
  if (recorded_as >> 32 == serial) return static_cast<uint32_t>(recorded_as);

  // Two threads may both get here. The timeline then has the plan twice, which does no harm.
  static const profiler::NameId kDescribe = profiler::Intern(profiler::kDescribeName, profiler::EventKind::kDetail);
  const profiler::Event event(kDescribe);
  RecordedPlans& recorded = plan.common->recorded;
  const std::lock_guard lock(recorded.mutex);
  if (std::exchange(recorded.serial, serial) != serial) recorded.full.clear();
  const auto full = recorded.full.find(plan.instruction_of);

  proto::Plan record = Describe(plan, full != recorded.full.end() ? full->second : 0);
  record.set_device(device != nullptr ? device->Name() : "cpu");
  const PlanNotes noted = notes(/*compares_passes=*/record.like() == 0);
  record.set_scope(noted.scope);
  record.set_cache_bytes(noted.cache_bytes);
  if (noted.with_all_passes) DescribeSavings(plan, *noted.with_all_passes, record);
  const uint32_t first_node_id = profiler::DefinePlan(std::move(record));
  plan.is_recorded_in_full = full == recorded.full.end() && recorded.full.size() < kMostFullPlans;
  if (plan.is_recorded_in_full) recorded.full.emplace(plan.instruction_of, first_node_id);
  plan.recorded_as.store(serial << 32 | first_node_id, std::memory_order_release);
  return first_node_id;
}

}  // namespace scull::core
