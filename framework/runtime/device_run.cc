#include "framework/runtime/device_run.h"

#include <algorithm>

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
  DeviceRun(const Binding& binding, StepRunner& runner, Workspace& workspace, Device& device)
      : binding_(binding),
        compiled_(*binding.compiled),
        nodes_(compiled_.graph.nodes),
        plan_(*binding.streams),
        runner_(runner),
        workspace_(workspace),
        state_(workspace.replay),
        device_(device) {}

  void Run() {
    for (int node = 0; node < plan_.body_begin; ++node) RunNode(node);
    if (IsSteady()) {
      if (!state_.replay || !state_.replay->CanBeTraced() || !HasCapturedAddresses()) Capture();
      Replay();
    } else {
      const uint64_t contacts = device_.host_contacts();
      QueueBody([&](int node) { RunNode(node); });
      state_.quiet_runs = device_.host_contacts() == contacts ? std::min(state_.quiet_runs + 1, kRunsBeforeCapture) : 0;
    }
    for (int node = plan_.body_end; node < std::ssize(nodes_); ++node) RunNode(node);
    if (!runner_.HasConstants()) device_.Synchronize();  // They count as made only if no kernel failed.
  }

 private:
  bool RunsWithALaterNode(int node) const {
    return nodes_[node].prepares_next || binding_.fusions.RunsAt(node) != node;
  }

  void RunNode(int node) {
    if (RunsWithALaterNode(node)) return;
    is_updating_ |= nodes_[node].def->is_update;
    // The host learns that a kernel met bad data only by waiting.
    if (nodes_[node].def->is_update && !nodes_[node].on_device()) device_.Synchronize();
    if (interrupt_ != nullptr && !is_updating_) interrupt_->Poll();
    device_.BeginRange(nodes_[node].name.c_str());
    const auto end_range = [](Device* device) { device->EndRange(); };
    const std::unique_ptr<Device, decltype(end_range)> range(&device_);
    runner_.Run(node);
  }

  void QueueBody(FunctionRef<void(int)> run) {
    if (!plan_.end_marks.empty()) device_.SetMark(StreamPlan::kStartMark);
    for (int node = plan_.body_begin; node < plan_.body_end; ++node) {
      if (RunsWithALaterNode(node)) continue;
      const StreamPlan::Entry& entry = plan_.nodes[node];
      device_.UseStream(entry.stream);
      for (const int mark : entry.awaits) device_.AwaitMark(mark);
      run(node);
      if (entry.mark >= 0) device_.SetMark(entry.mark);
    }
    device_.UseStream(0);
    for (const int mark : plan_.end_marks) device_.AwaitMark(mark);
  }

  bool IsSteady() const {
    if (state_.quiet_runs < kRunsBeforeCapture || !binding_.options.passes.replay_steps || !binding_.memory)
      return false;
    const auto is_packed = [](const Step& step) { return !step.shared_weights || step.shared_weights->IsCurrent(); };
    return device_.CanCapture() && runner_.HasConstants() && std::ranges::all_of(compiled_.steps, is_packed);
  }

  void ForEachAddress(FunctionRef<void(const void*)> visit) const {
    for (const StateUse& state : compiled_.states) {
      if (state.on_device) visit(state.variable->DataOn(&device_));
    }
    for (const Step& step : compiled_.steps) {
      if (step.shared_weights) visit(step.shared_weights->memory.data());
    }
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
    StepRunner unrecorded(binding_, workspace_, &device_, /*first_node_id=*/0);
    device_.BeginCapture();
    QueueBody([&](int node) {
      if (!nodes_[node].on_device() || runner_.Skips(node)) return;
      unrecorded.Run(node);
      device_.EndCapturedStep();
    });
    state_.replay = device_.EndCapture();
    state_.addresses.clear();
    ForEachAddress([&](const void* address) { state_.addresses.push_back(address); });
  }

  // Nothing passes between the two sides here, so the host's nodes may all go first.
  void Replay() {
    state_.launches.clear();
    for (int node = plan_.body_begin; node < plan_.body_end; ++node) {
      if (RunsWithALaterNode(node) || runner_.Skips(node)) continue;
      if (!nodes_[node].on_device()) {
        runner_.Run(node);
      } else if (runner_.is_recorded()) {
        state_.launches.push_back(runner_.RecordReplayed(node));
      }
    }
    state_.replay->Launch(state_.launches);
    is_updating_ = true;
  }

  const Binding& binding_;
  const CompiledGraph& compiled_;
  const std::vector<Node>& nodes_;
  const StreamPlan& plan_;
  StepRunner& runner_;
  Workspace& workspace_;
  ReplayState& state_;
  Device& device_;
  const InterruptCheck* const interrupt_ = InterruptCheck::Current();
  bool is_updating_ = false;
};

}  // namespace

void RunOnDevice(const Binding& binding, StepRunner& runner, Workspace& workspace, Device& device) {
  try {
    DeviceRun(binding, runner, workspace, device).Run();
  } catch (...) {
    device.Recover();
    workspace.replay = {};
    throw;
  }
}

}  // namespace scull::core
