#include "report/events/events_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "report/events/event_tree.h"
#include "report/node_source.h"

namespace scull::core {
namespace {

using profiler::State;
using profiler::Timeline;
using profiler::TimelineEvent;

constexpr uint32_t kRecentRows = 1024;

class Accumulator final : public Measure<void> {
 public:
  struct OpenEvent {
    int row = -1;        // -1 if it has none.
    int instance = -1;   // Under AllOpDetail, the row of this single op.
    int model_row = -1;  // If it is the outermost event of its model.
    int model = profiler::kNoModel;
    int children_go_under = EventTree::kRoot;
    uint64_t children_ns = 0;
    uint64_t gpu_ns = 0;
  };
  struct Thread {
    EventTree tree;
    std::vector<OpenEvent> open = {OpenEvent()};
    // Recent rows by their parent and name, which spares comparing texts.
    struct Recent {
      int parent = -1;
      uint32_t name = 0;
      int row = 0;
    };
    std::vector<Recent> recent = std::vector<Recent>(kRecentRows);

    int RowOf(int parent, const TimelineEvent& event) {
      Recent& known = recent[(event.name_index + 37 * static_cast<uint32_t>(parent)) % kRecentRows];
      if (known.parent != parent || known.name != event.name_index)
        known = {parent, event.name_index, tree.Child(parent, RowName(*event.name))};
      return known.row;
    }
  };

  Accumulator(const Timeline& timeline, EventsReport& report, std::vector<int> models)
      : timeline_(timeline), report_(report), models_(std::move(models)) {
    for (const auto& activity : timeline.device().activities()) {
      LaunchedWork& work = launched_[activity.launch()];
      work.ns += activity.end_ns() - std::min(activity.start_ns(), activity.end_ns());
      ++work.activities;
    }
    report.health.gpu_unattributed += timeline.device().activities_size();
  }

  void Begin(const TimelineEvent& event) override {
    Thread& thread = threads_[event.thread];
    const int outer_model = thread.open.back().model;
    const int outer_row = thread.open.back().children_go_under;
    const bool has_room = thread.open.size() <= kDeepestRow;
    OpenEvent& opened = thread.open.emplace_back();
    opened.model = event.model;
    opened.children_go_under = outer_row;
    if (event.model != outer_model && event.model != profiler::kNoModel && has_room)
      opened.children_go_under = opened.model_row = thread.tree.ModelChild(outer_row, models_[event.model]);
    if (!IsCpuWait(event))
      (event.aggregated != nullptr ? report_.health.summed : report_.health.recorded) += event.calls();
    if (!IsRow(*event.name) || !has_room) return;
    opened.children_go_under = opened.row = thread.RowOf(opened.children_go_under, event);
    if (timeline_.tracer_option() != profiler::TracerOption::kAllOpDetail) return;
    if (const Instance* instance = InstanceOf(event))
      opened.children_go_under = opened.instance = thread.tree.Child(opened.row, instance->name, instance->source);
  }

  void End(const TimelineEvent& event) override {
    Thread& thread = threads_[event.thread];
    const OpenEvent closed = thread.open.back();
    thread.open.pop_back();
    const uint64_t host_ns = event.length_ns();
    thread.open.back().gpu_ns += closed.gpu_ns;
    thread.open.back().children_ns += closed.row >= 0 ? host_ns : closed.children_ns;
    if (!event.finished) NoteUnfinished(event);
    if (closed.row < 0 && closed.model_row < 0) return;

    const State state = report_.state;
    const uint64_t total_ns = (state == State::kGpu ? 0 : host_ns) + (state == State::kCpu ? 0 : closed.gpu_ns);
    EventTimes call{.calls = event.calls(),
                    .host_ns = host_ns,
                    .self_ns = host_ns - closed.children_ns,
                    .gpu_ns = closed.gpu_ns,
                    .total_ns = total_ns,
                    .min_ns = total_ns,
                    .max_ns = total_ns,
                    .first_end_ns = event.end_ns};
    if (event.aggregated != nullptr && state != State::kGpu) {
      call.min_ns = call.calls > 0 ? event.aggregated->min_ns() : UINT64_MAX;
      call.max_ns = event.aggregated->max_ns();
    }
    if (closed.model_row >= 0) {
      // An op that another thread took adds to its model's time, but is not a call of the model.
      const EventTimes helping{
          .host_ns = host_ns, .gpu_ns = closed.gpu_ns, .total_ns = total_ns, .first_end_ns = event.end_ns};
      thread.tree.AddCall(closed.model_row, event.Is(proto::EventName::STEP) ? call : helping);
      if (closed.row < 0) return;
    }
    if (closed.instance >= 0) {
      thread.tree.AddCall(closed.instance, call);
      call.self_ns = 0;
    }
    thread.tree.AddCall(closed.row, call);
  }

  void Launch(uint32_t thread, uint32_t launch, uint64_t /*time_ns*/) override {
    const auto found = launched_.find(launch);
    if (launch == 0 || found == launched_.end() || threads_[thread].open.size() == 1) return;
    threads_[thread].open.back().gpu_ns += found->second.ns;
    report_.health.gpu_unattributed -= found->second.activities;
    launched_.erase(found);
  }

  void Finish() override {
    for (auto& [id, thread] : threads_.all()) {
      const auto tree = std::make_shared<const EventTree>(std::move(thread.tree));
      const auto named = timeline_.threads().find(id);
      report_.threads.push_back({static_cast<uint32_t>(report_.threads.size()),
                                 named == timeline_.threads().end() ? "" : named->second.name(),
                                 tree->ToTable(report_.sorted_key), tree});
    }
  }

 private:
  struct LaunchedWork {
    uint64_t ns = 0;
    uint64_t activities = 0;
  };
  struct Instance {
    std::string name;
    std::string source;
  };

  void NoteUnfinished(const TimelineEvent& event) {
    constexpr size_t kMostNamed = 8;
    ++report_.health.unfinished;
    if (!event.Is(proto::EventName::OP) || report_.health.open_ops.size() == kMostNamed) return;
    const profiler::PlannedNode& planned = event.planned;
    report_.health.open_ops.push_back(event.name->text() +
                                      (planned.node != nullptr ? " (" + SourceOf(planned) + ")" : ""));
  }

  // "mul0", "mul1" and so on: one name for each op of the program, whichever plans it is in.
  const Instance* InstanceOf(const TimelineEvent& event) {
    if (const auto known = instances_.find(event.node); known != instances_.end()) return &known->second;
    const profiler::PlannedNode& planned = event.planned;
    if (planned.node == nullptr || planned.node->origins().empty()) return nullptr;
    const std::string source = SourceOf(planned);
    std::map<std::string, size_t>& numbers = instance_numbers_[event.name->text()];
    const size_t number = numbers.try_emplace(planned.plan->program() + source, numbers.size()).first->second;
    return &(instances_[event.node] = {event.name->text() + std::to_string(number), source});
  }

  const Timeline& timeline_;
  EventsReport& report_;
  const std::vector<int> models_;  // The index in the report of each of the timeline's.
  PerThread<Thread> threads_;
  std::unordered_map<uint32_t, LaunchedWork> launched_;
  std::unordered_map<uint32_t, Instance> instances_;  // By node.
  std::map<std::string, std::map<std::string, size_t>> instance_numbers_;
};

void AddTotals(const Timeline& timeline, EventsReport& report) {
  const proto::Totals& totals = timeline.totals();
  report.wall_ns += totals.time_ns();
  report.health.complete &= timeline.complete();
  report.health.dropped += totals.dropped();
  report.health.gpu_dropped += totals.device_dropped();
  report.health.notices.insert(report.health.notices.end(), totals.notices().begin(), totals.notices().end());
  if (timeline.unsized_plans() > 0) {
    report.health.notices.push_back(fmt::format(
        "The last {} shapes were too many to keep, so their ops have times but no sizes.", timeline.unsized_plans()));
  }
}

EventTree MergedTree(const EventsReport& report) {
  EventTree merged;
  for (const ThreadTable& thread : report.threads) merged.Merge(*thread.tree);
  return merged;
}

void KeepChosenRows(EventTable& table, const RowChoice& choice, profiler::SortKey key) {
  std::map<int, std::vector<int>> by_parent;
  std::vector<int> parents(table.rows.size(), -1);  // The nearest that matches.
  std::vector<int> path;
  for (int index = 0; index < std::ssize(table.rows); ++index) {
    while (!path.empty() && table.rows[path.back()].depth >= table.rows[index].depth) path.pop_back();
    if (!choice.Matches(table.rows[index].name)) continue;
    if (!path.empty()) parents[index] = path.back();
    by_parent[parents[index]].push_back(index);
    path.push_back(index);
  }
  std::vector<bool> is_kept(table.rows.size());
  for (auto& [parent, rows] : by_parent) {
    // The order in which events first ended ranks nothing, and rows that match may come from all over the table.
    if (key == profiler::SortKey::kFirstEnd || !choice.match.empty())
      std::ranges::stable_sort(rows, std::greater(), [&](int row) { return table.rows[row].total_ns; });
    if (choice.top > 0) rows.resize(std::min(rows.size(), choice.top));
    for (const int row : rows) is_kept[row] = parent < 0 || is_kept[parent];
  }
  std::vector<EventRow> kept;
  for (size_t index = 0; index < table.rows.size(); ++index) {
    if (is_kept[index]) kept.push_back(std::move(table.rows[index]));
  }
  table.rows = std::move(kept);
}

}  // namespace

EventCollector::EventCollector(const Timeline& first, std::optional<profiler::SortKey> sorted_key)
    : report_{.state = first.state(),
              .sorted_key = sorted_key.value_or(profiler::ParseSortKey(first.totals().sorted_key()))} {}

std::unique_ptr<Measure<void>> EventCollector::Add(const Timeline& timeline) {
  AddTotals(timeline, report_);
  std::vector<int> models;
  for (const profiler::Model& model : timeline.models()) {
    const auto [entry, is_new] = model_indices_.try_emplace(model, report_.models.size());
    if (is_new) report_.models.emplace_back(&timeline, models.size());
    models.push_back(entry->second);
  }
  return std::make_unique<Accumulator>(timeline, report_, std::move(models));
}

EventsReport EventCollector::Finish() {
  report_.merged = MergedTree(report_).ToTable(report_.sorted_key);
  return std::move(report_);
}

EventsReport ByModel(EventsReport report, std::span<const std::string> names) {
  report.merged = MergedTree(report).ToTableByModel(report.sorted_key, names);
  for (ThreadTable& thread : report.threads) thread.table = thread.tree->ToTableByModel(report.sorted_key, names);
  return report;
}

EventsReport ChooseRows(EventsReport report, const RowChoice& choice) {
  if (choice.is_all()) return report;
  KeepChosenRows(report.merged, choice, report.sorted_key);
  for (ThreadTable& thread : report.threads) KeepChosenRows(thread.table, choice, report.sorted_key);
  return report;
}

}  // namespace scull::core
