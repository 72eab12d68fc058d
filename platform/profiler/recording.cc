#include "platform/profiler/recording.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <memory>
#include <thread>

#include "platform/collective/launcher.h"
#include "platform/error.h"
#include "platform/limits.h"
#include "platform/os/fork.h"
#include "platform/os/machine.h"
#include "platform/os/path_claim.h"
#include "platform/profiler/bounded_timeline.h"
#include "platform/profiler/describe_machine.h"
#include "platform/profiler/event.h"
#include "platform/profiler/pending_definitions.h"
#include "platform/profiler/ring.h"
#include "platform/profiler/switch.h"
#include "platform/profiler/usage_meter.h"
#include "platform/text.h"

namespace scull::core::profiler {
namespace {

constexpr std::chrono::milliseconds kDrainPeriod(20);
// A thread that does nothing but record fills its log in 50 ms. Short rounds also keep its blocks in the cache.
constexpr std::chrono::milliseconds kBusyDrainPeriod(1);
constexpr uint64_t kBusyRecords = 20'000;
constexpr int64_t kDeviceFlushPeriodNs = 500'000'000;

proto::Recording Describe(const RecordingOptions& options) {
  proto::Recording description = DescribeMachine();
  description.set_state(Spelling(options.state));
  description.set_tracer_option(Spelling(options.tracer_option));
  description.set_start_unix_ns(std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count());
  description.set_load_ns(options.load_ns);
  // A recording may begin before the program that makes this process join the others.
  if (const std::optional<RankLaunch> launch = ExpectedLaunch(); launch && launch->ranks > 0) {
    proto::Recording::Rank& rank = *description.mutable_rank();
    rank.set_index(launch->rank);
    rank.set_count(launch->ranks);
    rank.set_host(HostName());
    rank.set_job(launch->job);
  }
  return description;
}

std::unique_ptr<PathClaim> Claim(const std::string& path) {
  std::unique_ptr<PathClaim> claim = PathClaim::Try(path);
  Require(claim != nullptr, "{}: another process is recording a profile there; give each process its own path",
          Printable(path));
  return claim;
}

class Recorder {
 public:
  static Recorder& Get() {
    static Recorder* const recorder = [] {
      auto* const made = new Recorder;  // A process may exit without stopping its recording.
      // The parent's recording, and its file, stay the parent's.
      WatchForks(made, [made] {
        const uint32_t last_serial = made->serial;
        ReplaceWithoutDestroying(*made);
        made->serial = last_serial + 1;
        recording = false;
      });
      return made;
    }();
    return *recorder;
  }

  void Start(const RecordingOptions& options) {
    const std::string& path = options.path;
    const std::lock_guard control(control_mutex_);
    if (drainer_.joinable()) return;
    std::unique_ptr<PathClaim> claim;
    if (!path.empty()) {
      std::error_code ignored;
      Require(!std::filesystem::is_other(path, ignored), "{}: is a pipe or a device; a timeline needs a file",
              Printable(path));
      RequireWritable(path);
      claim = Claim(path);
    }
    options_ = options;
    path_ = path.empty() ? "" : std::filesystem::absolute(path).string();
    on_off.SetPaused(false);
    Open();
    claim_ = std::move(claim);
  }

  void RequireNoOtherAt(const std::string& path) {
    const std::lock_guard control(control_mutex_);
    std::error_code ignored;
    if (!claim_ || std::filesystem::weakly_canonical(std::filesystem::absolute(path), ignored) !=
                       std::filesystem::weakly_canonical(path_, ignored))
      Claim(path);
  }

  void Reset() {
    const std::lock_guard control(control_mutex_);
    if (!drainer_.joinable()) return;
    std::unique_ptr<PathClaim> claim = std::move(claim_);  // It ends if the recording cannot go on.
    Close(SortKey::kFirstEnd);
    Open();
    claim_ = std::move(claim);
  }

  std::optional<FinishedRecording> Stop(SortKey sorted_key) {
    const std::lock_guard control(control_mutex_);
    if (!drainer_.joinable()) return std::nullopt;
    const std::unique_ptr<PathClaim> claim = std::move(claim_);
    return Close(sorted_key);
  }

  OpenFile Snapshot() {
    const std::lock_guard control(control_mutex_);
    if (!drainer_.joinable()) return {};
    const std::lock_guard lock(sink_mutex_);
    Gather(/*more_to_come=*/true);
    Flush(Ticks());
    return sink_->Snapshot(totals_);
  }

  void AddTracer(DeviceTracer& tracer) {
    const std::lock_guard lock(sink_mutex_);
    tracers_.push_back(&tracer);
    if (sink_) StartTracer(tracer);
  }

  void RemoveTracer(DeviceTracer& tracer) {
    const std::lock_guard lock(sink_mutex_);
    std::erase(tracers_, &tracer);
    if (std::erase(running_tracers_, &tracer) > 0) Guarded([&] { AddDeviceActivity(tracer.Stop()); });
  }

  Switch on_off;
  PendingDefinitions pending;
  std::atomic<bool> records_phases = false;
  std::atomic<uint32_t> serial = 0;

 private:
  void Open() {
    const std::lock_guard lock(sink_mutex_);
    totals_.Clear();
    if (options_.ring_bytes) {
      sink_ = std::make_unique<Ring>(path_, Describe(options_), start_ns_, *options_.ring_bytes, options_.slow_step_ns);
    } else {
      sink_ =
          std::make_unique<BoundedTimeline>(path_, Describe(options_), start_ns_, BytesOfLimit(Limit::kTimelineMib));
    }
    for (DeviceTracer* tracer : tracers_) StartTracer(*tracer);
    ThreadRegistry::Get().Visit(/*keep_retired=*/true, [](RecordedThread& thread) {
      const auto discard = [](auto /*left over from an earlier recording*/) {};
      thread.log.Drain(discard, discard);
    });
    RenewRecordingNames();
    CpuWaitName();  // So that no event has to take the names' lock.
    usage_.emplace();
    closing_ = false;
    drainer_ = std::thread([this] { DrainUntilClosed(); });
    records_phases = options_.tracer_option != TracerOption::kDefault;
    pending.Open();
    ++serial;
    start_ns_ = TicksToNanoseconds(Ticks());  // Last, so that none of the above is in the wall time.
    on_off.Open(options_.schedule);
  }

  FinishedRecording Close(SortKey sorted_key) {
    on_off.Close();
    pending.Close();
    const uint64_t stop_ticks = Ticks();
    {
      const std::lock_guard lock(sink_mutex_);
      closing_ = true;
    }
    closing_changed_.notify_one();
    drainer_.join();

    const std::lock_guard lock(sink_mutex_);
    for (DeviceTracer* tracer : running_tracers_) Guarded([&] { AddDeviceActivity(tracer->Stop()); });
    running_tracers_.clear();
    Gather(/*more_to_come=*/false);
    totals_.set_stopped(true);
    totals_.set_sorted_key(Spelling(sorted_key));
    Flush(stop_ticks);
    const std::unique_ptr<TimelineSink> sink = std::move(sink_);
    return {path_, sink->file(), sink->write_error()};
  }

  void DrainUntilClosed() {
    pthread_setname_np(pthread_self(), "scull-timeline");
    std::unique_lock lock(sink_mutex_);
    int64_t device_flushed_ns = SteadyNanoseconds();
    for (auto period = kBusyDrainPeriod; !closing_changed_.wait_for(lock, period, [this] { return closing_; });) {
      if (SteadyNanoseconds() - device_flushed_ns > kDeviceFlushPeriodNs) {
        for (DeviceTracer* tracer : running_tracers_) Guarded([&] { AddDeviceActivity(tracer->Collect()); });
        device_flushed_ns = SteadyNanoseconds();
      }
      period = Gather(/*more_to_come=*/true) > kBusyRecords ? kBusyDrainPeriod : kDrainPeriod;
      Flush(Ticks());
    }
  }

  // Returns how many records there were.
  uint64_t Gather(bool more_to_come) {
    // Retirements are taken before the records, and plans after, so that each record is here along with its plan.
    const std::vector<uint32_t> retired = pending.TakeRetiredPlans();
    uint64_t count = 0;
    ThreadRegistry::Get().Visit(more_to_come, [&](RecordedThread& thread) { count += TakeRecords(thread); });
    for (proto::Plan& plan : pending.TakePlans()) sink_->AddPlan(std::move(plan));
    for (const uint32_t first_node_id : retired) sink_->RetirePlan(first_node_id);
    return count;
  }

  uint64_t TakeRecords(RecordedThread& thread) {
    uint64_t count = 0;
    const auto take = [&](std::span<const Record> records) {
      count += records.size();
      sink_->AddRecords(thread.identity, records);
    };
    thread.log.Drain(take, [&](std::span<const Aggregate::Row> rows) {
      for (const Aggregate::Row& row : rows) {
        if (row.key.name != CpuWaitName()) totals_.set_dropped(totals_.dropped() + row.calls);
      }
      sink_->AddAggregate(thread.identity, rows);
    });
    if (thread.retired) sink_->RetireThread(thread.identity);
    return count;
  }

  void AddDeviceActivity(const DeviceActivityBatch& batch) {
    totals_.set_device_dropped(totals_.device_dropped() + batch.dropped);
    if (!batch.notice.empty()) totals_.add_notices(batch.notice);
    sink_->AddDeviceActivity(batch);
  }

  void Flush(uint64_t ticks) {
    totals_.set_time_ns(std::max<int64_t>(TicksToNanoseconds(ticks) - start_ns_, 0));
    totals_.set_paused_ns(on_off.OffNs());
    usage_->Update(totals_.stopped(), *totals_.mutable_usage());
    pending.Update(totals_, start_ns_);
    sink_->Flush(totals_);
  }

  void StartTracer(DeviceTracer& tracer) {
    if (options_.state == State::kCpu) return;
    Guarded([&] {
      tracer.Start();
      running_tracers_.push_back(&tracer);
    });
  }

  void Guarded(FunctionRef<void()> tracer_call) {
    try {
      tracer_call();
    } catch (const Error& error) {
      totals_.add_notices(fmt::format("GPU times are missing: {}", error.what()));
    }
  }

  std::mutex control_mutex_;  // Held through a start, reset or stop.
  std::thread drainer_;
  RecordingOptions options_;
  std::string path_;
  std::unique_ptr<PathClaim> claim_;

  std::mutex sink_mutex_;
  std::condition_variable closing_changed_;
  bool closing_ = false;
  int64_t start_ns_ = 0;
  std::unique_ptr<TimelineSink> sink_;
  std::vector<DeviceTracer*> tracers_;
  std::vector<DeviceTracer*> running_tracers_;
  std::optional<UsageMeter> usage_;
  proto::Totals totals_;
};

}  // namespace

void StartRecording(const RecordingOptions& options) { Recorder::Get().Start(options); }
void RequireNoOtherRecordingAt(const std::string& path) { Recorder::Get().RequireNoOtherAt(path); }
void SetRecordingPaused(bool paused) { Recorder::Get().on_off.SetPaused(paused); }
bool HasRecording() { return Recorder::Get().on_off.is_open(); }
void CountStep() { Recorder::Get().on_off.CountStep(); }
void ResetRecording() { Recorder::Get().Reset(); }
std::optional<FinishedRecording> StopRecording(SortKey sorted_key) { return Recorder::Get().Stop(sorted_key); }
OpenFile SnapshotRecording() { return Recorder::Get().Snapshot(); }
bool RecordsPhases() { return Recorder::Get().records_phases.load(std::memory_order_relaxed); }
uint32_t RecordingSerial() { return Recorder::Get().serial.load(std::memory_order_relaxed); }
uint32_t DefinePlan(proto::Plan plan) { return Recorder::Get().pending.AddPlan(std::move(plan)); }
void RetirePlan(uint32_t first_node_id) { Recorder::Get().pending.RetirePlan(first_node_id); }
void AddNotice(std::string text) { Recorder::Get().pending.AddNotice(std::move(text)); }
void AddClockReading(const ClockReading& reading) { Recorder::Get().pending.AddClockReading(reading); }
void AddDeviceTracer(DeviceTracer& tracer) { Recorder::Get().AddTracer(tracer); }
void RemoveDeviceTracer(DeviceTracer& tracer) { Recorder::Get().RemoveTracer(tracer); }

}  // namespace scull::core::profiler
