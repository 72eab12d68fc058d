#include "framework/runtime/runner.h"

#include <glog/logging.h>

#include "framework/runtime/block_call.h"
#include "framework/runtime/parallel_run.h"
#include "framework/runtime/tiled_run.h"
#include "platform/profiler/event.h"
#include "platform/profiler/recording.h"
#include "platform/profiler/well_known.h"
#include "platform/threads/interrupt.h"

namespace scull::core {
namespace {

// The phase of an op that is being recorded, if phases are.
class Phases {
 public:
  enum Name { kPrepareData, kInferShape, kCompute };

  explicit Phases(bool is_recorded) : is_recorded_(is_recorded) {}

  void Enter(Name name) {
    if (!is_recorded_) return;
    static const std::array kNames = {profiler::Intern(profiler::kPrepareDataName),
                                      profiler::Intern(profiler::kInferShapeName), profiler::Intern("compute")};
    event_.emplace(kNames[name]);
  }

 private:
  const bool is_recorded_;
  std::optional<profiler::Event> event_;
};

}  // namespace

StepRunner::StepRunner(const Binding& binding, Workspace& workspace, Device* device, uint32_t first_node_id,
                       bool owns_scope)
    : binding_(binding),
      nodes_(binding.compiled->graph.nodes.data()),
      steps_(binding.compiled->steps.data()),
      workspace_(workspace),
      types_(binding.compiled->is_dynamic ? workspace.dynamic.types() : binding.inferred.types),
      place_{&workspace.team, device, this},
      first_node_id_(first_node_id),
      owns_scope_(owns_scope && FlushesSubnormals()),
      records_phases_(first_node_id != 0 && profiler::RecordsPhases()),
      stamp_(StampOf(binding.compiled->invariant_sources)),
      has_invariants_(workspace.invariants_stamp == stamp_),
      uses_pool_(!binding.memory || binding.compiled->is_dynamic),
      is_plain_(first_node_id == 0 && !uses_pool_ && device == nullptr) {}

void StepRunner::RunAll() {
  const CompiledGraph& compiled = *binding_.compiled;
  if (binding_.streams) {
    RunOnDevice(binding_, *this, workspace_, *place_.device);
  } else if (binding_.schedule) {
    // A step that writes state is not interrupted, since that could come between two of its updates.
    RunInParallel(*binding_.schedule, *this, workspace_, /*may_be_interrupted=*/!compiled.writes_state);
  } else {
    const auto count = static_cast<int>(compiled.steps.size());
    int node = 0;
    if (const InterruptCheck* check = InterruptCheck::Current()) {
      for (; node < count && !nodes_[node].def->is_update; ++node) {
        check->Poll();
        Run(node);
      }
    }
    for (; node < count; ++node) Run(node);
  }
  if (compiled.has_invariants && binding_.memory) workspace_.invariants_stamp = stamp_;
}

void StepRunner::RunInPhases(int index) {
  {
    std::optional<profiler::Event> op_event;
    if (first_node_id_ != 0) op_event.emplace(steps_[index].name, first_node_id_ + binding_.fusions.StepOf(index));
    const bool records_phases = records_phases_ && op_event->begun() && !nodes_[index].def->is_transfer;
    if (nodes_[index].is_dynamic) {
      RunDynamic(index, records_phases);
    } else {
      RunBound(index, records_phases);
    }
  }
  if (uses_pool_) workspace_.ReleaseBuffers(binding_, index);
}

void StepRunner::RunFusion(const Fusion& fusion) {
  std::optional<profiler::Event> event;
  if (first_node_id_ != 0) event.emplace(fusion.name_id, first_node_id_ + binding_.fusions.StepOf(fusion.nodes.back()));
  const bool records_phases = records_phases_ && event->begun();
  Phases phases(records_phases);
  phases.Enter(Phases::kPrepareData);
  if (place_.device != nullptr) RunCopiesFor(fusion.nodes.front());
  PackedByLink packed{};
  for (size_t link = 0; fusion.chain && link < fusion.chain->links.size(); ++link) {
    const int node = fusion.chain->links[link].node;
    NamingTheNode(node, [&] { packed[link] = Pack(node, binding_.inferred.plans[node], steps_[node].pack); });
  }
  phases.Enter(Phases::kInferShape);
  for (size_t i = 0; records_phases && i < fusion.nodes.size(); ++i) ConfirmShapes(fusion.nodes[i]);
  phases.Enter(Phases::kCompute);
  if (place_.device != nullptr) return RunJoined(fusion);
  if (!fusion.chain) return RunSideBySide(fusion);
  RunChain(binding_, *fusion.chain, workspace_.data(), packed, workspace_.team,
           [this](int node, const Error& error) { FailAt(node, error); });
}

void StepRunner::RunJoined(const Fusion& fusion) {
  std::any joined;
  for (size_t link = 0; link < fusion.nodes.size(); ++link) {
    const int node = fusion.nodes[link];
    unsigned chained = 0;
    if (fusion.chain) {
      for (const Chain::Source& source : fusion.chain->links[link].sources) chained |= 1U << source.slot;
    }
    NamingTheNode(node, [&] {
      steps_[node].join(Context(node, binding_.inferred.plans[node], nullptr), chained, node == fusion.nodes.back(),
                        joined);
    });
  }
}

// Large nodes use all threads in turn, and the small ones are dealt out.
void StepRunner::RunSideBySide(const Fusion& fusion) {
  const auto is_small = [&](int node) { return IsShort(binding_.node_ns[node]); };
  const auto run = [&](int node) {
    NamingTheNode(node, [&] { steps_[node].run(Context(node, binding_.inferred.plans[node], nullptr)); });
  };
  double small_ns = 0;
  for (const int node : fusion.nodes) {
    if (!is_small(node)) run(node);
    small_ns += is_small(node) ? binding_.node_ns[node] : 0;
  }
  const int64_t count = std::ssize(fusion.nodes);
  workspace_.team.ParallelFor(count, small_ns / static_cast<double>(count), [&](int64_t begin, int64_t end) {
    for (const int node : std::span(fusion.nodes).subspan(begin, end - begin)) {
      if (is_small(node)) run(node);
    }
  });
}

uint32_t StepRunner::RecordReplayed(int index) const {
  const Fusion* fusion = binding_.fusions.Of(index);
  const profiler::Event event(fusion != nullptr ? fusion->name_id : steps_[index].name,
                              first_node_id_ + binding_.fusions.StepOf(index));
  // The phases have nothing to do here, but a report has the same rows whether or not its steps were replayed.
  Phases phases(records_phases_ && event.begun() && !nodes_[index].def->is_transfer);
  for (const Phases::Name phase : {Phases::kPrepareData, Phases::kInferShape, Phases::kCompute}) phases.Enter(phase);
  return profiler::MarkLaunch();
}

void StepRunner::RunCopiesFor(int index) {
  int first = index;
  while (first > 0 && nodes_[first - 1].prepares_next) --first;
  for (int copy = first; copy < index; ++copy) {
    if (Skips(copy)) continue;
    if (uses_pool_) workspace_.AcquireBuffers(binding_, copy);
    {
      static const std::array kNames = {profiler::Intern(kDownloadEventName), profiler::Intern(kUploadEventName)};
      const profiler::Event event(kNames[nodes_[index].on_device() ? 1 : 0]);
      steps_[copy].run(Context(copy, binding_.inferred.plans[copy], nullptr));
    }
    if (uses_pool_) workspace_.ReleaseBuffers(binding_, copy);
  }
}

void StepRunner::RunBound(int index, bool records_phases) {
  const NodePlan& plan = binding_.inferred.plans[index];
  Phases phases(records_phases);
  phases.Enter(Phases::kPrepareData);
  if (place_.device != nullptr) RunCopiesFor(index);
  if (!binding_.memory) workspace_.AcquireBuffers(binding_, index);
  const bool skips_packing = SkipsPacking(index, steps_[index].run_unpacked);
  const void* packed = skips_packing ? nullptr : Pack(index, plan, steps_[index].pack);
  phases.Enter(Phases::kInferShape);
  if (records_phases) ConfirmShapes(index);
  phases.Enter(Phases::kCompute);
  (skips_packing ? steps_[index].run_unpacked : steps_[index].run)(Context(index, plan, packed));
}

// Here the shapes come first, since they say how much memory to prepare.
void StepRunner::RunDynamic(int index, bool records_phases) {
  const Node& node = nodes_[index];
  Phases phases(records_phases);
  if (index > 0 && nodes_[index - 1].prepares_next) {
    phases.Enter(Phases::kPrepareData);
    RunCopiesFor(index);
  }
  phases.Enter(Phases::kInferShape);
  const Kernel& kernel = workspace_.dynamic.Infer(index, workspace_.data());
  const NodePlan& plan = workspace_.dynamic.PlanOf(index);
  phases.Enter(Phases::kPrepareData);
  workspace_.AcquireBuffers(binding_, index);
  if (!node.def->sizes_outputs) node.ForEachOutput([&](ValueId value) { workspace_.PlaceDynamic(binding_, value); });
  const bool skips_packing = SkipsPacking(index, kernel.run_unpacked);
  const void* packed = skips_packing ? nullptr : Pack(index, plan, kernel.pack);
  phases.Enter(Phases::kCompute);
  (skips_packing ? kernel.run_unpacked : kernel.run)(Context(index, plan, packed));
}

const void* StepRunner::Pack(int index, const NodePlan& plan, PackFunction pack) {
  if (pack == nullptr) return nullptr;
  const KernelContext context = Context(index, plan, nullptr);
  if (!steps_[index].shared_weights) {
    if (!has_invariants_ || !steps_[index].packs_once) pack(context, workspace_.packed[index]);
    return workspace_.packed[index].data();
  }
  // The counters cannot move while any run holds the scope, so nobody is reading a stale copy when it is replaced.
  PackedWeights& weights = *steps_[index].shared_weights;
  if (!weights.IsCurrent()) {
    static const profiler::NameId kPack = profiler::Intern(profiler::kPackName, profiler::EventKind::kDetail);
    const profiler::Event event(kPack);
    const std::lock_guard lock(weights.mutex);
    if (!weights.IsCurrent()) pack(context, weights.memory);
    weights.stamp.store(StampOf(weights.sources), std::memory_order_release);
    for (size_t i = 0; owns_scope_ && i < weights.sole_sources.size(); ++i)
      weights.sole_sources[i]->ReleaseReloadable();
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
    CHECK(bound.types[value].dtype == type.dtype && bound.types[value].shape == type.shape)
        << nodes_[index].name << " was bound to " << bound.types[value].ToString() << " but gives " << type.ToString();
  };
  NodePlan plan;
  ShapeContext(nodes_[index], bound.types.data(), plan, source, sink).Infer();
}

void StepRunner::FailAt(int index, const Error& error) const {
  const Graph& graph = binding_.compiled->graph;
  if (!steps_[index].block) graph.FailAt(nodes_[index], error, types_);
  // The inputs that matter are those of the op within.
  FailAgain(error, fmt::format("{}\n  in {}", error.what(),
                               graph.program->Locate(graph.block, nodes_[index].origins.front())));
}

void* StepRunner::Allocate(ValueId output, const TensorType& type) {
  type.RequireValid();
  workspace_.dynamic.Set(output, type);
  workspace_.PlaceDynamic(binding_, output);
  return workspace_.data()[output];
}

SubBlock& StepRunner::BlockOf(const Node& node) {
  const auto index = static_cast<int>(&node - nodes_);
  BlockCall& call = workspace_.CallOf(index);
  call.Begin(*steps_[index].block, binding_, workspace_, *this, first_node_id_ != 0);
  return call;
}

}  // namespace scull::core
