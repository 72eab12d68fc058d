#include <algorithm>

#include "framework/runtime/packed_weights.h"
#include "framework/runtime/runner.h"
#include "platform/profiler/event.h"
#include "platform/profiler/well_known.h"
#include "platform/threads/interrupt.h"

namespace scull::core {
namespace {

// The first run packs weights and chooses algorithms, and a second shows that the shapes recur.
constexpr int kRunsBeforeCapture = 2;

class DeviceRun {
 public:
  DeviceRun(const Plan& plan, Runner& runner, Workspace& workspace, Device& device)
      : plan_(plan),
        streams_(*plan.streams),
        runner_(runner),
        workspace_(workspace),
        state_(workspace.replay),
        device_(device) {}

  void Run() {
    for (int index = 0; index < streams_.body_begin; ++index) RunOne(index);
    if (IsSteady()) {
      if (!state_.replay || !state_.replay->CanBeTraced() || !HasCapturedAddresses()) Capture();
      Replay();
    } else {
      const uint64_t contacts = device_.host_contacts();
      QueueBody([&](int index) { RunOne(index); });
      state_.quiet_runs = device_.host_contacts() == contacts ? std::min(state_.quiet_runs + 1, kRunsBeforeCapture) : 0;
    }
    for (int index = streams_.body_end; index < std::ssize(plan_.instructions); ++index) RunOne(index);
    if (!runner_.HasConstants()) device_.Synchronize();  // They count as made only if no kernel failed.
  }

 private:
  void RunOne(int index) {
    if (plan_.LastCallOf(index).prepares_next) return;
    is_updating_ |= plan_.LastCallOf(index).def->role == Role::kUpdate;
    // The host learns that a kernel met bad data only by waiting.
    if (plan_.LastCallOf(index).def->role == Role::kUpdate && !plan_.LastCallOf(index).on_device())
      device_.Synchronize();
    if (interrupt_ != nullptr && !is_updating_) interrupt_->Poll();
    device_.BeginRange(plan_.NameOf(index).c_str());
    const auto end_range = [](Device* device) { device->EndRange(); };
    const std::unique_ptr<Device, decltype(end_range)> range(&device_);
    runner_.Run(index);
  }

  void QueueBody(FunctionRef<void(int)> run) {
    if (!streams_.end_marks.empty()) device_.SetMark(StreamPlan::kStartMark);
    for (int index = streams_.body_begin; index < streams_.body_end; ++index) {
      if (plan_.LastCallOf(index).prepares_next) continue;
      const StreamPlan::Entry& entry = streams_.entries[index];
      device_.UseStream(entry.stream);
      for (const int mark : entry.awaits) device_.AwaitMark(mark);
      run(index);
      if (entry.mark >= 0) device_.SetMark(entry.mark);
    }
    device_.UseStream(0);
    for (const int mark : streams_.end_marks) device_.AwaitMark(mark);
  }

  bool IsSteady() const {
    return state_.quiet_runs >= kRunsBeforeCapture && plan_.may_replay && device_.CanCapture() &&
           runner_.HasConstants() && std::ranges::all_of(plan_.common->weights, IsCurrent);
  }

  void ForEachAddress(FunctionRef<void(const void*)> visit) const {
    for (const StateUse& state : plan_.common->states) {
      if (state.on_device) visit(state.variable->DataOn(&device_));
    }
    for (const WeightsUse& weights : plan_.common->weights) visit(weights.packed->memory.data());
  }

  bool HasCapturedAddresses() const {
    bool are_same = true;
    auto captured = state_.addresses.begin();
    ForEachAddress([&](const void* address) { are_same &= address == *captured++; });
    return are_same;
  }

  void Capture() {
    static const profiler::NameId kCapture = profiler::Intern(profiler::kCaptureName, profiler::EventKind::kDetail);
    const profiler::Event event(kCapture);
    state_.replay.reset();
    Runner unrecorded(plan_, workspace_, &device_, /*first_node_id=*/0);
    device_.BeginCapture();
    QueueBody([&](int index) {
      if (!plan_.LastCallOf(index).on_device() || runner_.Skips(index)) return;
      unrecorded.Run(index);
      device_.EndCapturedStep();
    });
    state_.replay = device_.EndCapture();
    state_.addresses.clear();
    ForEachAddress([&](const void* address) { state_.addresses.push_back(address); });
  }

  // Nothing passes between the two sides here, so the host's instructions may all go first.
  void Replay() {
    state_.launches.clear();
    for (int index = streams_.body_begin; index < streams_.body_end; ++index) {
      if (plan_.LastCallOf(index).prepares_next || runner_.Skips(index)) continue;
      if (!plan_.LastCallOf(index).on_device()) {
        runner_.Run(index);
      } else if (runner_.is_recorded()) {
        state_.launches.push_back(runner_.RecordReplayed(index));
      }
    }
    state_.replay->Launch(state_.launches);
    is_updating_ = true;
  }

  const Plan& plan_;
  const StreamPlan& streams_;
  Runner& runner_;
  Workspace& workspace_;
  ReplayState& state_;
  Device& device_;
  const InterruptCheck* const interrupt_ = InterruptCheck::Current();
  bool is_updating_ = false;
};

}  // namespace

void RunOnDevice(const Plan& plan, Runner& runner, Workspace& workspace, Device& device) {
  try {
    DeviceRun(plan, runner, workspace, device).Run();
  } catch (...) {
    device.Recover();
    workspace.replay = {};
    throw;
  }
}

}  // namespace scull::core
