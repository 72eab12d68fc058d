#include "platform/profiler/recording.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <memory>
#include <thread>

#include "platform/error.h"
#include "platform/machine.h"
#include "platform/profiler/event.h"
#include "platform/profiler/timeline_writer.h"
#include "platform/text.h"

namespace scull::core::profiler {
namespace {

constexpr std::chrono::milliseconds kDrainPeriod(20);
// A thread that does nothing but record fills its log in 50 ms. Short rounds also keep its blocks in the cache.
constexpr std::chrono::milliseconds kBusyDrainPeriod(1);
constexpr uint64_t kBusyEvents = 10'000;
constexpr int64_t kDeviceFlushPeriodNs = 500'000'000;

double MeasureEventCostNs() {
  constexpr int kEvents = 200;
  ThreadLog log;
  int64_t fastest = INT64_MAX;
  for (int attempt = 0; attempt < 5; ++attempt) {
    const uint64_t start = Ticks();
    for (int i = 0; i < kEvents; ++i) {
      log.Append(kFirstNameId, 0);
      log.Append(kEndRecord, 0);
    }
    const uint64_t end = Ticks();
    fastest = std::min(fastest, TicksToNanoseconds(end) - TicksToNanoseconds(start));
  }
  return static_cast<double>(fastest) / kEvents;
}

proto::Recording Describe(State state, TracerOption option) {
  static const double kEventCostNs = MeasureEventCostNs();
  static const std::string kCpuModel = CpuModel();
  static const int kCpuCount = AvailableCpus();
  proto::Recording description;
  description.set_state(Spelling(state));
  description.set_tracer_option(Spelling(option));
  description.set_start_unix_ns(std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count());
  description.set_process_id(getpid());
  description.set_scull_version(SCULL_VERSION);
  description.set_event_cost_ns(kEventCostNs);
  description.set_cpu_model(kCpuModel);
  description.set_cpu_count(kCpuCount);
  description.set_memory_bytes(PhysicalMemoryBytes());
  return description;
}

class Recorder {
 public:
  static Recorder& Get() {
    static auto* const recorder = new Recorder;  // A process may exit without stopping its recording.
    return *recorder;
  }

  void Start(State state, TracerOption option, const std::string& path) {
    const std::lock_guard control(control_mutex_);
    if (drainer_.joinable()) return;
    if (!path.empty()) {
      std::error_code ignored;
      Require(!std::filesystem::is_other(path, ignored), "{}: is a pipe or a device; a timeline needs a file",
              Printable(path));
      RequireWritable(path);
    }
    state_ = state;
    option_ = option;
    temporary_ = path.empty();
    path_ = temporary_ ? CreateTemporaryFile() : std::filesystem::absolute(path).string();
    Open();
  }

  void Reset() {
    const std::lock_guard control(control_mutex_);
    if (!drainer_.joinable()) return;
    Close(SortKey::kFirstEnd);
    Open();
  }

  std::optional<FinishedRecording> Stop(SortKey sorted_key) {
    const std::lock_guard control(control_mutex_);
    if (!drainer_.joinable()) return std::nullopt;
    return FinishedRecording{path_, temporary_, Close(sorted_key)};
  }

  uint32_t DefinePlan(proto::Plan plan) {
    // Its own lock, so that a step never waits for the disk.
    const std::lock_guard lock(plans_mutex_);
    const auto nodes = static_cast<uint32_t>(plan.nodes_size());
    if (next_node_id_ > UINT32_MAX - nodes) next_node_id_ = 1;
    const uint32_t first = std::exchange(next_node_id_, next_node_id_ + nodes);
    plan.set_first_node_id(first);
    if (IsRecording()) new_plans_.push_back(std::move(plan));
    return first;
  }

  void AddTracer(DeviceTracer& tracer) {
    const std::lock_guard lock(writer_mutex_);
    tracers_.push_back(&tracer);
    if (writer_) StartTracer(tracer);
  }

  void RemoveTracer(DeviceTracer& tracer) {
    const std::lock_guard lock(writer_mutex_);
    std::erase(tracers_, &tracer);
    if (std::erase(running_tracers_, &tracer) > 0) Guarded([&] { writer_->AddDeviceActivity(tracer.Stop()); });
  }

  std::atomic<bool> records_phases = false;
  std::atomic<uint32_t> serial = 0;

 private:
  void Open() {
    const std::lock_guard lock(writer_mutex_);
    // Tracers are slow to start, so they go before the writer starts the clock.
    for (DeviceTracer* tracer : tracers_) StartTracer(*tracer);
    writer_ = std::make_unique<TimelineWriter>(path_, Describe(state_, option_));
    ThreadRegistry::Get().Visit(/*keep_retired=*/true, [](RecordedThread& thread) {
      thread.log.Drain([](std::span<const Record> /*left over from an earlier recording*/) {});
      thread.log.TakeDropped();
    });
    closing_ = false;
    drainer_ = std::thread([this] { DrainUntilClosed(); });
    records_phases = option_ != TracerOption::kDefault;
    ++serial;
    recording = true;
  }

  std::string Close(SortKey sorted_key) {
    recording = false;
    const uint64_t stop_ticks = Ticks();
    {
      const std::lock_guard lock(writer_mutex_);
      closing_ = true;
    }
    closing_changed_.notify_one();
    drainer_.join();

    const std::lock_guard lock(writer_mutex_);
    for (DeviceTracer* tracer : running_tracers_) Guarded([&] { writer_->AddDeviceActivity(tracer->Stop()); });
    running_tracers_.clear();
    Gather(/*more_to_come=*/false);
    writer_->Finish(sorted_key, stop_ticks);
    return std::exchange(writer_, nullptr)->write_error();
  }

  void DrainUntilClosed() {
    pthread_setname_np(pthread_self(), "scull-timeline");
    std::unique_lock lock(writer_mutex_);
    int64_t device_flushed_ns = SteadyNanoseconds();
    for (auto period = kBusyDrainPeriod; !closing_changed_.wait_for(lock, period, [this] { return closing_; });) {
      if (SteadyNanoseconds() - device_flushed_ns > kDeviceFlushPeriodNs) {
        for (DeviceTracer* tracer : running_tracers_) Guarded([&] { writer_->AddDeviceActivity(tracer->Collect()); });
        device_flushed_ns = SteadyNanoseconds();
      }
      const uint64_t before = writer_->recorded();
      Gather(/*more_to_come=*/true);
      writer_->Flush();
      period = writer_->recorded() - before > kBusyEvents ? kBusyDrainPeriod : kDrainPeriod;
    }
  }

  void Gather(bool more_to_come) {
    ThreadRegistry::Get().Visit(more_to_come, [this](RecordedThread& thread) { writer_->TakeRecords(thread); });
    for (const std::string& notice : std::exchange(notices_, {})) writer_->AddNotice(notice);
    // After the records, so that the plan of each of them is here.
    const std::lock_guard lock(plans_mutex_);
    for (proto::Plan& plan : new_plans_) writer_->AddPlan(std::move(plan));
    new_plans_.clear();
  }

  void StartTracer(DeviceTracer& tracer) {
    if (state_ == State::kCpu) return;
    Guarded([&] {
      tracer.Start();
      running_tracers_.push_back(&tracer);
    });
  }

  void Guarded(FunctionRef<void()> tracer_call) {
    try {
      tracer_call();
    } catch (const Error& error) {
      notices_.push_back(fmt::format("GPU times are missing: {}", error.what()));
    }
  }

  std::mutex control_mutex_;  // Held through a start, reset or stop.
  std::thread drainer_;
  State state_ = State::kCpu;
  TracerOption option_ = TracerOption::kDefault;
  std::string path_;
  bool temporary_ = false;

  std::mutex writer_mutex_;
  std::condition_variable closing_changed_;
  bool closing_ = false;
  std::unique_ptr<TimelineWriter> writer_;
  std::vector<DeviceTracer*> tracers_;
  std::vector<DeviceTracer*> running_tracers_;
  std::vector<std::string> notices_;

  std::mutex plans_mutex_;
  std::vector<proto::Plan> new_plans_;
  uint32_t next_node_id_ = 1;
};

}  // namespace

void StartRecording(State state, TracerOption option, const std::string& path) {
  Recorder::Get().Start(state, option, path);
}
void ResetRecording() { Recorder::Get().Reset(); }
std::optional<FinishedRecording> StopRecording(SortKey sorted_key) { return Recorder::Get().Stop(sorted_key); }
bool RecordsPhases() { return Recorder::Get().records_phases.load(std::memory_order_relaxed); }
uint32_t RecordingSerial() { return Recorder::Get().serial.load(std::memory_order_relaxed); }
uint32_t DefinePlan(proto::Plan plan) { return Recorder::Get().DefinePlan(std::move(plan)); }
void AddDeviceTracer(DeviceTracer& tracer) { Recorder::Get().AddTracer(tracer); }
void RemoveDeviceTracer(DeviceTracer& tracer) { Recorder::Get().RemoveTracer(tracer); }

}  // namespace scull::core::profiler
