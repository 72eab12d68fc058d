// The events view: each event's calls and times, by its place in the tree of events.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "platform/profiler/timeline.h"
#include "report/json_writer.h"

namespace scull::core {

struct EventRow {
  std::string name;  // The full path, with "/" between the levels.
  int depth = 0;
  std::string source;  // For the row of a single op: where it is in the program.
  uint64_t calls = 0;
  uint64_t host_ns = 0;
  uint64_t self_ns = 0;  // Host time that is in none of its children.
  uint64_t gpu_ns = 0;
  // These three count the host's time, the GPU's or both, as the state says.
  uint64_t total_ns = 0;
  uint64_t min_ns = UINT64_MAX;
  uint64_t max_ns = 0;
  uint64_t first_end_ns = UINT64_MAX;
};

struct EventTable {
  std::vector<EventRow> rows;  // Each is followed by its children.
  uint64_t total_ns = 0;       // Of the top-level rows.
};

struct ThreadTable {
  uint32_t number = 0;
  std::string name;
  EventTable table;
};

struct RecordingHealth {
  bool complete = true;
  uint64_t recorded = 0;
  uint64_t dropped = 0;
  uint64_t unfinished = 0;
  uint64_t gpu_dropped = 0;
  uint64_t gpu_unattributed = 0;
  std::vector<std::string> notices;
};

struct StepTimes {
  uint64_t count = 0;
  uint64_t steady = 0;
  uint64_t p50_ns = 0;            // Of the steady steps.
  uint64_t corrected_p50_ns = 0;  // Less the measured cost of the events on the calling thread.
};

struct EventsReport {
  profiler::State state = profiler::State::kCpu;
  profiler::SortKey sorted_key = profiler::SortKey::kFirstEnd;
  uint64_t wall_ns = 0;
  RecordingHealth health;
  StepTimes steps;
  EventTable merged;
  std::vector<ThreadTable> threads;
};

// Sums the timelines at `paths`. Without a key, rows are sorted as they were when the first recording stopped.
EventsReport AnalyseEvents(std::span<const std::string> paths, std::optional<profiler::SortKey> sorted_key);

// In the layout of Paddle's fluid profiler.
std::string EventsAsText(const EventsReport& report);
void WriteEventsAsJson(const EventsReport& report, TextSink sink);

}  // namespace scull::core
