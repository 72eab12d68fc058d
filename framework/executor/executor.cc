#include "framework/executor/executor.h"

#include <glog/logging.h>

#include "framework/core/tensor.h"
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

CompileOptions CompileOptionsOf(const ExecutorOptions& options, int threads) {
  CompileOptions compile{threads,         options.scheduling, options.passes, options.device != nullptr,
                         options.replica, options.precision,  options.tuned};
  if (compile.has_device) compile.passes.remove_copies = false;
  // The host weighs a replica's loss in each step.
  if (compile.has_device && options.replica != nullptr) compile.passes.replay_steps = false;
  return compile;
}

// Keeps the op and the loops around it, and leaves out their inputs.
void NoteFailure(const Error::Details& error) {
  constexpr size_t kLongestNotice = 600;
  std::string notice = "A step failed in " + (error.place.empty() ? "" : error.place + ": ") + error.cause;
  for (const std::string& place : error.within) notice += "; in " + place;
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
    MemoryPool::OfProcess().CountRun();
  }

  void Prepare() {
    static const profiler::NameId kPrepare = profiler::Intern(profiler::kPrepareName);
    const profiler::Event event(kPrepare);
    FindPlan();
    // Runs that only read share the scope. The state may change while the lock is traded, hence the second look.
    if (!plan_ || plan_->common->writes_state || !StateIsReady()) {
      const uint64_t epoch = scope_.type_epoch();
      reading_.unlock();
      writing_.lock();
      if (!plan_ || scope_.type_epoch() != epoch) FindPlan();
      if (!plan_) {
        plan_ = executor_.plans_.CompileNew(request_, feeds_);
        kind_ = profiler::StepKind::kCold;
      }
    }
    NamingTheProgram([&] {
      if (writing_) MakeStateReady();
    });
    const auto notes = [&](bool compares_passes) { return executor_.plans_.Notes(request_, feeds_, compares_passes); };
    if (event.begun()) first_node_id_ = RecordPlan(*plan_, device_, notes);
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
      workspace_ = executor_.workspaces_.Take(*plan_);
      try {
        workspace_->Bind(*plan_, feeds_, results, ScopeWriters());
      } catch (const OutOfMemory&) {
        workspace_->Unbind();
        executor_.workspaces_.Clear();
        MemoryPool::OfProcess().ReleaseIdle();
        workspace_->Bind(*plan_, feeds_, results, ScopeWriters());
      }
      workspace_->backup.Save(*plan_->common, device_);
    });
  }

  void Execute() {
    const PlanTemplate& common = *plan_->common;
    const auto written = std::span(common.states).first(common.writes_state ? common.states.size() : 0);
    for (const StateUse& state : written) {
      if (state.final >= 0) state.variable->MarkWritten(DeviceOf(state), common.places);
    }
    Runner runner(*plan_, *workspace_, device_, first_node_id_, writing_.owns_lock());
    const bool tunes = plan_->tunes_threads;
    workspace_->team.set_works_alone(tunes && workspace_->tuner.WorksAlone());
    const int64_t start = tunes ? SteadyNanoseconds() : 0;
    try {
      runner.RunAll();
      if (device_ != nullptr) NamingTheProgram([&] { device_->Synchronize(); });  // Free after a fetch from there.
    } catch (...) {
      workspace_->backup.Restore(common, device_);
      throw;
    }
    if (tunes) workspace_->tuner.Record(SteadyNanoseconds() - start);
    workspace_->settled_at = ScopeWriters();
    for (const StateUse& state : written) {
      if (state.final < 0 || runner.types()[state.final].form == Form::kUnset) continue;
      scope_.SetType(*state.variable, runner.types()[state.final]);
    }
  }

  profiler::StepKind kind() const { return kind_; }

  [[noreturn]] void Rethrow() const {
    try {
      throw;
    } catch (Error& error) {
      if (profiler::IsRecording()) NoteFailure(error.details());
      if (plan_ && dynamic_cast<const OutOfMemory*>(&error) != nullptr) {
        for (const std::string& line : DescribeLargestTensors(*plan_)) error.AddNote(line);
      }
      throw;
    } catch (const std::bad_alloc&) {
      Fail("{}: out of memory; use a smaller batch or input", Printable(request_.program->path));
    }
  }

 private:
  Device* DeviceOf(const StateUse& state) const { return state.on_device ? device_ : nullptr; }

  std::optional<uint64_t> ScopeWriters() const {
    return writing_ ? std::nullopt : std::optional(scope_.mutex().writers());
  }

  void NamingTheProgram(FunctionRef<void()> action) const {
    try {
      action();
    } catch (Error& error) {
      error.Amend([&](Error::Details& details) { details.place = Printable(request_.program->path); });
      throw;
    }
  }

  void FindPlan() {
    plan_ = executor_.plans_.Find(request_, feeds_);
    if (plan_) return;
    plan_ = executor_.plans_.LowerKnown(request_, feeds_);
    if (plan_) kind_ = profiler::StepKind::kNewShape;
  }

  // A parameter is not needed while the packed weights that are its only reader are current.
  bool IsNeeded(const StateUse& state) const {
    return state.sole_reader < 0 || !IsCurrent(plan_->common->weights[state.sole_reader]);
  }

  bool StateIsReady() const {
    const uint64_t occasion = plan_->serial << 32 | static_cast<uint32_t>(scope_.mutex().writers());
    if (executor_.ready_for_.load(std::memory_order_acquire) == occasion) return true;
    const std::vector<StateUse>& states = plan_->common->states;
    for (size_t i = 0; i < states.size(); ++i) {
      if (!states[i].variable->IsReadyOn(DeviceOf(states[i]), plan_->state_bytes[i]) && IsNeeded(states[i]))
        return false;
    }
    // Whoever skips these checks must see all that they saw, such as weights that another reader has just packed.
    executor_.ready_for_.store(occasion, std::memory_order_release);
    return true;
  }

  void MakeStateReady() {
    const std::vector<StateUse>& states = plan_->common->states;
    for (size_t i = 0; i < states.size(); ++i) {
      if (!IsNeeded(states[i])) continue;
      states[i].variable->MakeReadyOn(states[i].on_device ? executor_.options_.device : nullptr, plan_->state_bytes[i]);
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
  std::shared_ptr<const Plan> plan_;
  std::unique_ptr<Workspace> workspace_;
  profiler::StepKind kind_ = profiler::StepKind::kSteady;
  uint32_t first_node_id_ = 0;
};

Executor::Executor(const OpRegistry& registry, Scope& scope, ExecutorOptions options)
    : registry_(registry),
      scope_(scope),
      options_(std::move(options)),
      threads_(ThreadPool::Shared(options_.threads != 0 ? options_.threads : AvailableCpus())),
      plans_({registry, scope, weights_, CompileOptionsOf(options_, threads()), options_.cache_limits}),
      workspaces_(*threads_, options_.device.get()) {}

void Executor::ShrinkMemory() {
  {
    const std::unique_lock lock = options_.device ? options_.device->Lock() : std::unique_lock<std::mutex>();
    workspaces_.Clear();
    if (options_.device) options_.device->ReleaseIdleMemory();
  }
  MemoryPool::OfProcess().ReleaseIdle();
}

void Executor::Run(const Request& request, std::span<const TensorView> feeds, std::vector<Tensor>& results) {
  static const profiler::NameId kStep = profiler::StepName();
  profiler::CountStep();
  profiler::Event step(kStep, request.program->model);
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
