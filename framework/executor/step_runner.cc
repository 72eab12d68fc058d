#include "framework/executor/step_runner.h"

#include <glog/logging.h>

#include "platform/profiler/event.h"
#include "platform/profiler/recording.h"

namespace scull::core {

StepRunner::StepRunner(const Binding& binding, Workspace& workspace, Device* device, uint32_t first_node_id)
    : binding_(binding),
      nodes_(binding.compiled->graph.nodes.data()),
      steps_(binding.compiled->steps.data()),
      workspace_(workspace),
      place_{&workspace.team, device},
      first_node_id_(first_node_id),
      records_phases_(first_node_id != 0 && profiler::RecordsPhases()),
      is_plain_(first_node_id == 0 && binding.memory) {}

void StepRunner::RunInPhases(int index) {
  const Step& step = steps_[index];
  {
    std::optional<profiler::Event> op_event;
    if (first_node_id_ != 0) op_event.emplace(step.name, first_node_id_ + index);
    if (records_phases_ && op_event->begun() && !nodes_[index].def->is_transfer) {
      static const profiler::NameId kPrepareData = profiler::Intern("prepare_data");
      static const profiler::NameId kInferShape = profiler::Intern("infer_shape");
      static const profiler::NameId kCompute = profiler::Intern("compute");
      std::optional<profiler::Event> phase(std::in_place, kPrepareData);
      const void* packed = PrepareData(index);
      phase.emplace(kInferShape);
      ConfirmShapes(index);
      phase.emplace(kCompute);
      step.run(Context(index, packed));
    } else {
      step.run(Context(index, PrepareData(index)));
    }
  }
  if (!binding_.memory) workspace_.ReleaseBuffers(binding_, index);
}

const void* StepRunner::PrepareData(int index) {
  if (!binding_.memory) workspace_.AcquireBuffers(binding_, index);
  const Step& step = steps_[index];
  if (step.pack == nullptr) return nullptr;
  if (!step.shared_weights) {
    step.pack(Context(index, nullptr), workspace_.packed[index]);
    return workspace_.packed[index].data();
  }
  // The counters cannot move while any run holds the scope, so nobody is reading a stale copy when it is replaced.
  PackedWeights& weights = *step.shared_weights;
  uint64_t stamp = 0;
  for (const Variable* source : weights.sources) stamp += source->writes();
  if (weights.stamp.load(std::memory_order_acquire) != stamp) {
    const std::lock_guard lock(weights.mutex);
    if (weights.stamp.load(std::memory_order_relaxed) != stamp) step.pack(Context(index, nullptr), weights.memory);
    weights.stamp.store(stamp, std::memory_order_release);
  }
  return weights.memory.data();
}

// Runs the shape rule again, on the sizes that this run has computed, where the binding used those it foresaw.
void StepRunner::ConfirmShapes(int index) const {
  const InferredTypes& bound = binding_.inferred;
  const auto source = [&](ValueId value) -> const void* {
    return place_.device == nullptr ? workspace_.data()[value] : bound.sizes.at(value).data();
  };
  const auto sink = [&](ValueId value, const TensorType& type) {
    CHECK(bound.types[value] == type) << nodes_[index].name << " was bound to " << bound.types[value].ToString()
                                      << " but gives " << type.ToString();
  };
  NodePlan plan;
  ShapeContext(nodes_[index], bound.types.data(), plan, source, sink).Infer();
}

}  // namespace scull::core
