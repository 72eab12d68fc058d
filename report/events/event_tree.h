// Totals by path. A path is a chain of names, so a "/" within a name nests nothing. A model's steps make a level too.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "report/events/events_report.h"

namespace scull::core {

// The numbers of an EventRow, which are all that each of millions of events has to touch.
struct EventTimes {
  uint64_t calls = 0;
  uint64_t host_ns = 0;
  uint64_t self_ns = 0;
  uint64_t gpu_ns = 0;
  uint64_t total_ns = 0;
  uint64_t min_ns = UINT64_MAX;
  uint64_t max_ns = 0;
  uint64_t first_end_ns = UINT64_MAX;
};

class EventTree {
 public:
  static constexpr int kRoot = 0;

  // Each finds or adds it. `source` is kept from the call that adds it, and `model` is in EventsReport::models.
  int Child(int parent, std::string_view name, std::string_view source = "");
  int ModelChild(int parent, int model);

  void AddCall(int node, const EventTimes& call) {
    EventTimes& times = times_[node];
    times.calls += call.calls;
    times.host_ns += call.host_ns;
    times.self_ns += call.self_ns;
    times.gpu_ns += call.gpu_ns;
    times.total_ns += call.total_ns;
    times.min_ns = std::min(times.min_ns, call.min_ns);
    times.max_ns = std::max(times.max_ns, call.max_ns);
    times.first_end_ns = std::min(times.first_end_ns, call.first_end_ns);
  }

  void Merge(const EventTree& other) { Merge(other, /*keeps_models=*/true); }

  // Paddle's table, in which all models are pooled.
  EventTable ToTable(profiler::SortKey key) const;
  // With a row for each model, above its events.
  EventTable ToTableByModel(profiler::SortKey key, std::span<const std::string> model_names) const;

 private:
  struct Node {
    int parent = -1;
    int model = profiler::kNoModel;  // If it stands for one.
    std::string name;                // Of the last level alone.
    std::string source;
    std::map<std::string, int, std::less<>> children;
    std::map<int, int> models;
  };

  int Add(Node node);
  void Merge(const EventTree& other, bool keeps_models);
  void AppendChildren(int node, const EventRow* parent, profiler::SortKey key, std::span<const std::string> model_names,
                      EventTable& table) const;

  std::vector<Node> nodes_ = {Node()};
  std::vector<EventTimes> times_ = {EventTimes()};
};

}  // namespace scull::core
