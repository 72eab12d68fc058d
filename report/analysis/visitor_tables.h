// What a visitor keeps for each thread, name or node, found without hashing at each of millions of events.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "platform/profiler/timeline.h"

namespace scull::core {

// A thread's events come in long stretches, so the last one is remembered.
template <typename T>
class PerThread {
 public:
  T& operator[](uint32_t thread) {
    if (last_ == nullptr || thread != last_thread_) [[unlikely]] {
      last_ = &all_[last_thread_ = thread];
    }
    return *last_;
  }

  std::map<uint32_t, T>& all() { return all_; }
  const std::map<uint32_t, T>& all() const { return all_; }

 private:
  std::map<uint32_t, T> all_;
  uint32_t last_thread_ = 0;
  T* last_ = nullptr;
};

template <typename T>
class PerName {
 public:
  // `make` is called the first time that the event's name is met.
  template <typename Make>
  T& Of(const profiler::TimelineEvent& event, Make make) {
    if (event.name_index >= all_.size()) all_.resize(event.name_index + 1);
    std::optional<T>& known = all_[event.name_index];
    return known ? *known : known.emplace(make());
  }

 private:
  std::vector<std::optional<T>> all_;
};

// Lets several visitors share one reading of a timeline.
class Visitors final : public profiler::EventVisitor {
 public:
  explicit Visitors(std::vector<profiler::EventVisitor*> all) : all_(std::move(all)) {}

  void Begin(const profiler::TimelineEvent& event) override {
    for (profiler::EventVisitor* visitor : all_) visitor->Begin(event);
  }
  void End(const profiler::TimelineEvent& event) override {
    for (profiler::EventVisitor* visitor : all_) visitor->End(event);
  }
  void Launch(uint32_t thread, uint32_t launch, uint64_t time_ns) override {
    for (profiler::EventVisitor* visitor : all_) visitor->Launch(thread, launch, time_ns);
  }

 private:
  std::vector<profiler::EventVisitor*> all_;
};

// A visitor that has something to say at the end.
template <typename Result>
class Measure : public profiler::EventVisitor {
 public:
  virtual Result Finish() = 0;
};

}  // namespace scull::core
