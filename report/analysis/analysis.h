// All that the views know of one profile, or of several summed. Its parts point into the files' definitions.
#pragma once

#include <list>

#include "report/analysis/budget.h"
#include "report/analysis/gpu_times.h"
#include "report/analysis/op_groups.h"
#include "report/analysis/rank_times.h"
#include "report/analysis/timed_plan.h"
#include "report/events/events_report.h"
#include "report/import/profile_file.h"

namespace scull::core {

struct Analysis {
  // Without a key, the events are sorted as they were when the first recording stopped.
  explicit Analysis(std::span<const std::string> paths, std::optional<profiler::SortKey> sorted_key = std::nullopt);
  Analysis(const Analysis&) = delete;
  Analysis& operator=(const Analysis&) = delete;

  const proto::Recording& recording() const { return files.front().timeline().recording(); }
  // Whether scull recorded it, as opposed to another profiler.
  bool is_native() const { return !recording().scull_version().empty(); }

  std::list<ProfileFile> files;
  EventsReport events;  // With the steps and the recording's health.
  Budget budget;
  OpTimes op_times;
  std::vector<OpGroup> ops;
  std::vector<TimedPlan> plans;
  GpuTimes gpu;
  JobTimes job;
  double slowest_step_ns = 0;  // Among the steady ones that were kept one by one.
};

}  // namespace scull::core
