#include "framework/executor/executor.h"

#include <glog/logging.h>

#include "framework/core/stray_bools.h"
#include "framework/runtime/largest_tensors.h"
#include "framework/runtime/record_plan.h"
#include "framework/runtime/runner.h"
#include "platform/collective/replica.h"
#include "platform/os/clock.h"
#include "platform/os/float_mode.h"
#include "platform/os/machine.h"
#include "platform/profiler/event.h"
#include "platform/profiler/recording.h"
#include "platform/profiler/well_known.h"
#include "platform/text.h"

namespace scull::core {
namespace {

constexpr size_t kHostPoolLimitBytes = size_t{512} << 20;

DeviceKind KindOf(const ExecutorOptions& options) { return options.device ? DeviceKind::kGpu : DeviceKind::kCpu; }

// Keeps the op and the loops around it, and leaves out their inputs.
void NoteFailure(std::string_view message) {
  constexpr size_t kLongestNotice = 600;
  std::string notice = "A step failed in";
  for (const std::string& line : Split(message, '\n')) {
    if (!line.starts_with("  ")) notice += " " + line;
    if (line.starts_with("  in ")) notice += "; " + line.substr(2);
  }
  profiler::AddNotice(notice.substr(0, kLongestNotice));
}

}  // namespace

// One call of Run, with the locks and the workspace that it holds.
class Executor::ActiveRun {
 public:
  ActiveRun(Executor& executor, const Request& request, std::span<const TensorView> feeds)
      : executor_(executor),
        scope_(executor.scope_),
        device_(executor.options_.device.get()),
        request_(request),
        feeds_(feeds),
        reading_(scope_.mutex()),
        writing_(scope_.mutex(), std::defer_lock) {}

  ~ActiveRun() {
    if (workspace_) executor_.workspaces_.Give(std::move(workspace_));
  }

  void Prepare() {
    static const profiler::NameId kPrepare = profiler::Intern(profiler::kPrepareName);
    const profiler::Event event(kPrepare);
    FindPlan();
    // Runs that only read share the scope. The state may change while the lock is traded, hence the second look.
    if (!binding_ || binding_->compiled->writes_state || !StateIsReady()) {
      const uint64_t epoch = scope_.type_epoch();
      reading_.unlock();
      writing_.lock();
      if (!binding_ || scope_.type_epoch() != epoch) FindPlan();
      if (!binding_) CompilePlan();
    }
    NamingTheProgram([&] {
      if (writing_) MakeStateReady();
    });
    if (event.begun()) first_node_id_ = RecordPlan(*binding_, device_, [&] { return executor_.plans_.bytes(); });
  }

  // After Prepare, which has checked their types.
  void NormalizeFeeds() {
    if (std::ranges::none_of(feeds_, HasStrayBools)) return;
    normalized_feeds_.assign(feeds_.begin(), feeds_.end());
    for (TensorView& feed : normalized_feeds_) {
      if (!HasStrayBools(feed)) continue;
      Tensor& copy = copies_.emplace_back(feed);
      NormalizeBools(feed.type, copy.data());
      feed.data = copy.data();
    }
    feeds_ = normalized_feeds_;
  }

  void BindMemory(std::vector<Tensor>& results) {
    NamingTheProgram([&] {
      if (device_ != nullptr) {
        queueing_ = device_->Lock();
        device_->SetPrecision(executor_.options_.precision);
      }
      workspace_ = executor_.workspaces_.Take(*binding_);
      try {
        workspace_->Bind(*binding_, feeds_, results);
      } catch (const OutOfMemory&) {
        if (!executor_.workspaces_.FreeAll()) throw;
        workspace_->Bind(*binding_, feeds_, results);
      }
      workspace_->backup.Save(*binding_->compiled, device_);
    });
  }

  void Execute() {
    const CompiledGraph& compiled = *binding_->compiled;
    const int places = executor_.options_.replica != nullptr ? executor_.options_.replica->place_count() : 0;
    for (const StateUse& state : compiled.states) {
      if (state.final >= 0) state.variable->MarkWritten(DeviceOf(state), places);
    }
    StepRunner runner(*binding_, *workspace_, device_, first_node_id_, writing_.owns_lock());
    const bool gauges = binding_->gauges_help;
    workspace_->team.set_works_alone(gauges && workspace_->help.WorksAlone());
    const int64_t start = gauges ? SteadyNanoseconds() : 0;
    try {
      runner.RunAll();
      if (device_ != nullptr) NamingTheProgram([&] { device_->Synchronize(); });  // Free after a fetch from there.
    } catch (...) {
      workspace_->backup.Restore(compiled, device_);
      throw;
    }
    if (gauges) workspace_->help.Record(SteadyNanoseconds() - start);
    for (const StateUse& state : compiled.states) {
      if (state.final < 0 || runner.types()[state.final].form == Form::kUnset) continue;
      scope_.SetType(*state.variable, runner.types()[state.final]);
    }
  }

  profiler::StepKind kind() const { return kind_; }

  [[noreturn]] void Rethrow() const {
    try {
      throw;
    } catch (const Error& error) {
      if (profiler::IsRecording()) NoteFailure(error.what());
      if (!binding_ || dynamic_cast<const OutOfMemory*>(&error) == nullptr) throw;
      throw OutOfMemory(error.what() + DescribeLargestTensors(*binding_));
    } catch (const std::bad_alloc&) {
      Fail("{}: out of memory; use a smaller batch or input", Printable(request_.program->path));
    }
  }

 private:
  Device* DeviceOf(const StateUse& state) const { return state.on_device ? device_ : nullptr; }

  void NamingTheProgram(FunctionRef<void()> action) const {
    try {
      action();
    } catch (const Error& error) {
      FailAgain(error, fmt::format("{}: {}", Printable(request_.program->path), error.what()));
    }
  }

  void FindPlan() {
    binding_ = executor_.plans_.FindBinding(request_, feeds_, scope_);
    if (binding_) return;
    binding_ = executor_.plans_.BindKnownGraph(request_, feeds_, OptionsOfBindings());
    if (binding_) kind_ = profiler::StepKind::kNewShape;
  }

  void CompilePlan() {
    const ExecutorOptions& options = executor_.options_;
    binding_ = executor_.plans_.BindNewGraph(
        [&] {
          return Compile(request_, feeds_, executor_.registry_, scope_, options.passes, KindOf(options),
                         options.replica);
        },
        feeds_, OptionsOfBindings());
    kind_ = profiler::StepKind::kCold;
  }

  BindOptions OptionsOfBindings() const {
    const ExecutorOptions& options = executor_.options_;
    BindOptions bind{executor_.threads(), options.scheduling, options.passes, device_ != nullptr};
    if (bind.has_device) bind.passes.remove_copies = false;
    // The host weighs a replica's loss in each step.
    if (bind.has_device && options.replica != nullptr) bind.passes.replay_steps = false;
    return bind;
  }

  bool StateIsReady() const {
    const std::vector<StateUse>& states = binding_->compiled->states;
    for (size_t i = 0; i < states.size(); ++i) {
      if (!states[i].variable->IsReadyOn(DeviceOf(states[i]), binding_->state_bytes[i]) && states[i].IsNeeded())
        return false;
    }
    return true;
  }

  void MakeStateReady() {
    const std::vector<StateUse>& states = binding_->compiled->states;
    for (size_t i = 0; i < states.size(); ++i) {
      if (!states[i].IsNeeded()) continue;
      states[i].variable->MakeReadyOn(states[i].on_device ? executor_.options_.device : nullptr,
                                      binding_->state_bytes[i]);
    }
  }

  Executor& executor_;
  Scope& scope_;
  Device* const device_;
  const Request& request_;
  std::span<const TensorView> feeds_;
  std::vector<TensorView> normalized_feeds_;
  std::vector<Tensor> copies_;
  std::shared_lock<FairSharedMutex> reading_;
  std::unique_lock<FairSharedMutex> writing_;
  std::unique_lock<std::mutex> queueing_;
  std::shared_ptr<const Binding> binding_;
  std::unique_ptr<Workspace> workspace_;
  profiler::StepKind kind_ = profiler::StepKind::kSteady;
  uint32_t first_node_id_ = 0;
};

Executor::Executor(const OpRegistry& registry, Scope& scope, ExecutorOptions options)
    : registry_(registry),
      scope_(scope),
      options_(std::move(options)),
      threads_(ThreadPool::Shared(options_.threads != 0 ? options_.threads : AvailableCpus())),
      host_pool_(HostAllocator(), kHostPoolLimitBytes),
      plans_(options_.cache_limits),
      workspaces_(*threads_, options_.device.get(), host_pool_) {}

void Executor::Run(const Request& request, std::span<const TensorView> feeds, std::vector<Tensor>& results) {
  static const profiler::NameId kStep = profiler::StepName();
  profiler::CountStep();
  profiler::Event step(kStep);
  step.set_outcome(static_cast<uint32_t>(RunWithinStep(request, feeds, results)));
}

profiler::StepKind Executor::RunWithinStep(const Request& request, std::span<const TensorView> feeds,
                                           std::vector<Tensor>& results) {
  CHECK_EQ(feeds.size(), request.feeds.size());
  const SubnormalMode mode(/*flushes=*/!options_.keep_subnormals);
  ActiveRun run(*this, request, feeds);
  try {
    run.Prepare();
    run.NormalizeFeeds();
    run.BindMemory(results);
    run.Execute();
  } catch (...) {
    // Other replicas may be at work in this run's memory.
    if (options_.replica != nullptr) options_.replica->Abandon(TextOfCurrentException());
    run.Rethrow();
  }
  return run.kind();
}

void Executor::Check(const Request& request, std::span<const TensorView> feeds) {
  CHECK_EQ(feeds.size(), request.feeds.size());
  const std::unique_lock lock(scope_.mutex());
  BuildCheckedGraph(request, feeds, registry_, scope_, options_.passes);
}

}  // namespace scull::core
