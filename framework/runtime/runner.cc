#include "framework/runtime/runner.h"

#include <glog/logging.h>

#include "framework/runtime/block_call.h"
#include "framework/runtime/packed_weights.h"
#include "platform/profiler/event.h"
#include "platform/profiler/recording.h"
#include "platform/profiler/well_known.h"
#include "platform/threads/interrupt.h"

namespace scull::core {
namespace {

enum Phase { kPrepareData, kInferShape, kCompute };

// An instruction's event, and within it that of the phase it is in.
class InstructionEvents {
 public:
  // A copy for another instruction counts as part of that, and so names no node of its own.
  InstructionEvents(const Instruction& instruction, const Call& call, uint32_t node_id, bool records_phases,
                    bool follows_at_once = false)
      : own_(instruction.name, call.prepares_next ? 0 : node_id, follows_at_once),
        has_phases_(records_phases && own_.begun() && !call.def->IsTransfer()) {}

  bool begun() const { return own_.begun(); }
  bool has_phases() const { return has_phases_; }
  void Enter(Phase phase) {
    if (!has_phases_) return;
    static const std::array kNames = {profiler::Intern(profiler::kPrepareDataName),
                                      profiler::Intern(profiler::kInferShapeName), profiler::Intern("compute")};
    phase_.emplace(kNames[phase]);
  }

 private:
  const profiler::Event own_;
  const bool has_phases_;
  std::optional<profiler::Event> phase_;
};

profiler::NameId PackName() {
  static const profiler::NameId kPack = profiler::Intern(profiler::kPackName, profiler::EventKind::kDetail);
  return kPack;
}

// Stands in for those in a run that is not recorded, and compiles to nothing.
struct NoEvents {
  explicit NoEvents(const auto&... /*unused*/) {}
  static bool has_phases() { return false; }
  static void Enter(Phase /*phase*/) {}
};

}  // namespace

Runner::Runner(const Plan& plan, Workspace& workspace, Device* device, uint32_t first_node_id, bool owns_scope)
    : plan_(plan),
      instructions_(plan.instructions.data()),
      calls_(plan.common->calls.data()),
      workspace_(workspace),
      types_(plan.common->is_dynamic ? workspace.dynamic.types() : plan.inferred.types),
      shapes_(plan.inferred.plans.data()),
      data_(workspace.data()),
      packed_(workspace.packed.data()),
      place_{&workspace.team, device, this},
      first_node_id_(first_node_id),
      owns_scope_(owns_scope && FlushesSubnormals()),
      records_phases_(first_node_id != 0 && profiler::RecordsPhases()),
      stamp_(StampOf(plan.common->invariant_sources)),
      has_invariants_(workspace.invariants_stamp == stamp_),
      uses_pool_(!plan.pooled.empty()) {}

void Runner::RunAll() {
  if (plan_.streams) {
    RunOnDevice(plan_, *this, workspace_, *place_.device);
  } else if (plan_.schedule && !workspace_.team.works_alone()) {
    // A step that writes state is not interrupted, since that could come between two of its updates.
    RunInParallel(*plan_.schedule, *this, workspace_, /*may_be_interrupted=*/!plan_.common->writes_state);
  } else {
    const auto count = static_cast<int>(plan_.instructions.size());
    int index = 0;
    runs_back_to_back_ = !uses_pool_;
    if (const InterruptCheck* check = InterruptCheck::Current()) {
      for (; index < count && plan_.LastCallOf(index).def->role != Role::kUpdate; ++index) {
        check->Poll();
        Run(index);
      }
    }
    for (; index < count; ++index) Run(index);
  }
  if (plan_.common->has_invariants && plan_.plans_memory) workspace_.invariants_stamp = stamp_;
}

template <typename Events>
[[gnu::noinline]] void Runner::Prepare(int index, Events& events) {
  const Instruction& instruction = instructions_[index];
  const bool is_dynamic = calls_[instruction.call].is_dynamic;
  try {
    if (!is_dynamic || instruction.copies > 0) events.Enter(kPrepareData);
    for (int copy = index - instruction.copies; copy < index; ++copy) Run(copy);
    if (is_dynamic) {
      events.Enter(kInferShape);
      workspace_.dynamic.Infer(instruction.call, data_);
      events.Enter(kPrepareData);
    }
    if (uses_pool_) workspace_.AcquireBuffers(plan_, index);
  } catch (Error& error) {
    Locate(error, instruction.call);
    throw;
  }
  for (const int call : plan_.CallsOf(index)) {
    if (workspace_.is_settled && calls_[call].weights >= 0 && !is_dynamic) continue;
    if (KernelOf(call).pack != nullptr && (instruction.group >= 0 || !calls_[call].RunsUnpacked(KernelOf(call))))
      Pack(call);
  }
  if (!events.has_phases() || is_dynamic) return;
  events.Enter(kInferShape);
  for (const int call : plan_.CallsOf(index)) ConfirmShapes(call);
}

template <bool kIsRecorded>
void Runner::Dispatch(int index) {
  const Instruction& instruction = instructions_[index];
  {
    std::conditional_t<kIsRecorded, InstructionEvents, NoEvents> events(
        instruction, calls_[instruction.call], first_node_id_ + index, records_phases_, follows_an_event_);
    if constexpr (kIsRecorded) {
      if (runs_back_to_back_) follows_an_event_ = events.begun();
    }
    if (events.has_phases() || uses_pool_ || instruction.needs_preparing) Prepare(index, events);
    events.Enter(kCompute);
    instruction.group < 0 ? Compute(instruction.call, instruction.run) : RunGroup(plan_.groups[instruction.group]);
  }
  if (uses_pool_) workspace_.ReleaseBuffers(plan_, index);
}
template void Runner::Dispatch<false>(int index);
template void Runner::Dispatch<true>(int index);

uint32_t Runner::RecordReplayed(int instruction) const {
  // The phases have nothing to do here, but a report has the same rows whether or not its steps were replayed.
  InstructionEvents events(instructions_[instruction], plan_.LastCallOf(instruction), first_node_id_ + instruction,
                           records_phases_);
  for (const Phase phase : {kPrepareData, kInferShape, kCompute}) events.Enter(phase);
  return profiler::MarkLaunch();
}

void Runner::Pack(int call) {
  const auto pack_into = [&](Memory& memory) {
    Invoke(call, data_, place_, [&](const KernelContext& ctx) { KernelOf(call).pack(ctx, memory); });
  };
  const WeightsUse* shared = calls_[call].weights < 0 ? nullptr : &plan_.common->weights[calls_[call].weights];
  Memory& memory = shared != nullptr ? shared->packed->memory : workspace_.own_packed[call];
  if (shared == nullptr) {
    if (!has_invariants_ || !calls_[call].packs_once) pack_into(memory);
  } else if (!IsCurrent(*shared)) {
    // The counters cannot move while any run holds the scope, so nobody is reading a stale copy when it is replaced.
    const profiler::Event event(PackName());
    const std::lock_guard lock(shared->packed->mutex);
    if (!IsCurrent(*shared)) pack_into(memory);
    shared->packed->stamp.store(StampOf(shared->sources), std::memory_order_release);
  }
  // Other threads read the neighbouring entries, so a needless store would cost them their cache line.
  if (packed_[call].packed != memory.data()) {
    packed_[call].packed = memory.data();
    // Once the packed copy is in use, the weights that only it reads need not stay in memory.
    if (shared != nullptr && owns_scope_) std::ranges::for_each(shared->sole_sources, &Variable::ReleaseReloadable);
  }
  if (KernelOf(call).expand != nullptr) Expand(call, shared);
}

void Runner::Expand(int call, const WeightsUse* shared) {
  const Kernel& kernel = KernelOf(call);
  Memory& memory = shared != nullptr ? shared->packed->expanded : workspace_.own_expanded[call];
  const void* expanded = nullptr;
  Invoke(call, data_, place_, [&](const KernelContext& ctx) {
    if (!kernel.gains_from_expanding(ctx)) return;
    if (shared == nullptr) {
      if (!has_invariants_ || !calls_[call].packs_once || calls_[call].is_dynamic) kernel.expand(ctx, memory);
    } else if (const uint64_t stamp = StampOf(shared->sources); shared->packed->expanded_stamp != stamp) {
      const profiler::Event event(PackName());
      const std::lock_guard lock(shared->packed->mutex);
      if (shared->packed->expanded_stamp != stamp) kernel.expand(ctx, memory);
      shared->packed->expanded_stamp = stamp;
    }
    expanded = memory.data();
  });
  if (packed_[call].expanded != expanded) packed_[call].expanded = expanded;
}

// Runs the shape rule again, on the sizes that this run has computed, where the plan used those that it foresaw.
void Runner::ConfirmShapes(int call) const {
  const InferredTypes& planned = plan_.inferred;
  const auto source = [&](ValueId value) -> const void* {
    return place_.device == nullptr ? data_[value] : planned.sizes.at(value).data();
  };
  const auto sink = [&](ValueId value, const TensorType& type) {
    CHECK(planned.types[value].dtype == type.dtype && planned.types[value].shape == type.shape)
        << calls_[call].def->type << " was to give " << planned.types[value].ToString() << ", not " << type.ToString();
  };
  ShapePlan shapes;
  ShapeContext(calls_[call], planned.types.data(), shapes, source, sink).Infer();
}

void Runner::Locate(Error& error, int call) const {
  if (!calls_[call].prepares_next) plan_.common->Locate(error, call, types_);  // The user wrote the op that it serves.
}

void* Runner::Allocate(ValueId output, const TensorType& type) {
  type.RequireValid();
  workspace_.dynamic.Set(output, type);
  workspace_.PlaceDynamic(plan_, output);
  return data_[output];
}

SubBlock& Runner::BlockOf(const OpCall& call) {
  const int block = static_cast<const Call&>(call).block;
  BlockCall& block_call = workspace_.CallOf(block);
  block_call.Begin(plan_.common->blocks[block], workspace_, *this, is_recorded());
  return block_call;
}

}  // namespace scull::core
