// The events view: each event's calls and times, by its place in the tree of events.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "report/analysis/steps.h"
#include "report/formats/view.h"

namespace scull::core {

// Full paths grow with the square of the depth. Deeper events count as their ancestor's own time.
inline constexpr size_t kDeepestRow = 128;

inline bool IsRow(const proto::EventName& name) {
  return name.kind() != proto::EventName::STEP && name.kind() != proto::EventName::DETAIL;
}

// scull.profiler numbers the user's steps, as Paddle does. A trace shows the numbers, and the table has one row.
inline std::string RowName(const proto::EventName& name) {
  return name.text().starts_with("ProfileStep#") ? "ProfileStep" : name.text();
}

class EventTree;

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
  std::string model;  // In a table by model.
};

struct EventTable {
  std::vector<EventRow> rows;  // Each is followed by its children.
  uint64_t total_ns = 0;       // Of the top-level rows.
};

struct ThreadTable {
  uint32_t number = 0;
  std::string name;
  EventTable table;
  std::shared_ptr<const EventTree> tree;  // What the table was made from, which tells the models apart.
};

struct RecordingHealth {
  bool complete = true;
  uint64_t recorded = 0;
  uint64_t dropped = 0;
  uint64_t summed = 0;  // In the totals alone: the dropped, and those that left a ring.
  uint64_t unfinished = 0;
  uint64_t gpu_dropped = 0;
  uint64_t gpu_unattributed = 0;
  std::vector<std::string> open_ops;  // The first few of the unfinished, innermost first.
  std::vector<std::string> notices;
};

struct EventsReport {
  profiler::State state = profiler::State::kCpu;
  profiler::SortKey sorted_key = profiler::SortKey::kFirstEnd;
  uint64_t wall_ns = 0;
  RecordingHealth health;
  StepTimes steps;
  std::string medians;  // For the text, where one median of all steady steps would mislead.
  EventTable merged;
  std::vector<ThreadTable> threads;
  // Those that the trees refer to, each as a timeline that has it and its index there.
  std::vector<std::pair<const profiler::Timeline*, int>> models;
};

// Sums timelines of one state. It leaves the steps to a StepCollector.
class EventCollector {
 public:
  // Without a key, the rows are sorted as they were when the first timeline's recording stopped.
  EventCollector(const profiler::Timeline& first, std::optional<profiler::SortKey> sorted_key);

  std::unique_ptr<Measure<void>> Add(const profiler::Timeline& timeline);
  EventsReport Finish();

 private:
  EventsReport report_;
  std::map<profiler::Model, int> model_indices_;
};

// What is missing from the recording, if anything.
std::vector<std::string> HealthLines(const RecordingHealth& health);

// The same report, in whose tables each model has a row above its events. The names are those of `report.models`.
EventsReport ByModel(EventsReport report, std::span<const std::string> names);
// Keeps the rows that match, and of those the `top` among the children of each row.
EventsReport ChooseRows(EventsReport report, const RowChoice& choice);

// In the layout of Paddle's fluid profiler.
std::string EventsAsText(const EventsReport& report, const TextLayout& layout = {.is_wide = true});
// Its keys, in the object that is open.
void WriteEventsAsJson(const EventsReport& report, JsonWriter& json);

}  // namespace scull::core
