// Ties each activity to the launch that caused it, by correlation id and never by order or time.
#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "platform/cuda/event_timer.h"

namespace scull::core {

class CudaTracer final : public profiler::DeviceTracer {
 public:
  // Which step of a graph each of its traced nodes belongs to.
  using StepOfNode = std::unordered_map<uint64_t, size_t>;

  // `idle_stream` is the tracer's alone.
  CudaTracer(CudaApi& api, Stream idle_stream) : api_(api), idle_stream_(idle_stream) {}

  void Start() override;
  profiler::DeviceActivityBatch Collect() override;
  profiler::DeviceActivityBatch Stop() override;

  // Pauses CUPTI while the profiler leaves steps out, and resumes it after.
  void FollowTheSwitch();
  bool is_tracing() const { return is_tracing_.load(std::memory_order_acquire); }
  // Set while it runs without CUPTI.
  std::shared_ptr<EventTimer> timer() const;

  // Says that `launch` was of a graph, whose steps are to be charged to `launches`.
  void AddReplay(uint32_t launch, std::shared_ptr<const StepOfNode> steps, std::span<const uint32_t> launches);

 private:
  struct Replay {
    std::shared_ptr<const StepOfNode> steps;
    std::vector<uint32_t> launches;
  };

  // Entries are never known to be done with, so they are forgotten a generation at a time.
  template <typename Value>
  struct Recent {
    std::unordered_map<uint32_t, Value> newer;
    std::unordered_map<uint32_t, Value> older;

    const Value* Find(uint32_t key) const {
      for (const auto* entries : {&newer, &older}) {
        if (const auto found = entries->find(key); found != entries->end()) return &found->second;
      }
      return nullptr;
    }
    void Age(size_t most) {
      if (newer.size() > most) older = std::exchange(newer, {});
    }
  };

  profiler::DeviceActivityBatch Join(TraceRecords records, bool last);
  uint32_t LaunchOf(uint32_t linked, uint64_t graph_node) const;

  CudaApi& api_;
  Stream idle_stream_;
  std::mutex switch_mutex_;  // Held to change the next two.
  std::atomic<bool> has_cupti_ = false;
  std::atomic<bool> is_tracing_ = false;
  std::atomic<bool> has_timer_ = false;
  std::string notice_;
  std::vector<TraceRecords::Activity> waiting_;
  Recent<uint32_t> launch_of_;
  mutable std::mutex mutex_;  // For the next two.
  Recent<Replay> replays_;
  std::shared_ptr<EventTimer> timer_;
};

}  // namespace scull::core
