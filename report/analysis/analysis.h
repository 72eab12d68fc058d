// All that the views know of one profile, or of several summed. Its parts point into the files' definitions.
#pragma once

#include <list>

#include "report/analysis/budget.h"
#include "report/analysis/gpu_times.h"
#include "report/analysis/models.h"
#include "report/analysis/op_groups.h"
#include "report/analysis/rank_times.h"
#include "report/analysis/timed_plan.h"
#include "report/events/events_report.h"
#include "report/import/profile_file.h"

namespace scull::core {

struct AnalysisOptions {
  std::optional<profiler::SortKey> sorted_key;  // Without one, as when the first recording stopped.
  std::string model;                            // If not empty, all but that model's steps is left out.
};

struct Analysis {
  explicit Analysis(std::span<const std::string> paths, const AnalysisOptions& options = {});
  Analysis(const Analysis&) = delete;
  Analysis& operator=(const Analysis&) = delete;

  const proto::Recording& recording() const { return files.front().timeline().recording(); }
  // Whether scull recorded it, as opposed to another profiler.
  bool is_native() const { return !recording().scull_version().empty(); }

  // Null if it is of no known model, as in another profiler's file.
  const ModelTimes* ModelOf(const profiler::Timeline& timeline, const proto::Plan& plan) const;
  const ModelTimes* ModelOf(const OpTime& op) const;
  // The same for TimelineEvent::model.
  const ModelTimes* ModelAt(const profiler::Timeline& timeline, int model) const;
  // The model with the step that most exceeds its like, to which OpTime::slowest_step_ns refers. It may be null.
  const ModelTimes* ModelOfSlowestStep() const;

  std::list<ProfileFile> files;
  std::vector<ModelTimes> models;  // Those that ran steps, the longest first.
  EventsReport events;             // With the steps and the recording's health.
  Budget budget;
  OpTimes op_times;
  std::vector<OpGroup> ops;
  std::vector<TimedPlan> plans;
  GpuTimes gpu;
  JobTimes job;
  proto::Totals::Usage usage;

 private:
  void ListModels(const std::string& only);
  void SumModels(std::span<const Budgets> budgets);

  std::deque<Steps> steps_;                                               // By file.
  std::map<const profiler::Timeline*, std::vector<int>> models_by_file_;  // Indices into `models`, or -1.
};

}  // namespace scull::core
