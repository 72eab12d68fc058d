// What the ranks of one job spent on communication, and on waiting for each other.
#pragma once

#include <optional>
#include <vector>

#include "report/analysis/budget.h"
#include "report/analysis/steps.h"

namespace scull::core {

// Times are those of one steady step, on average.
struct RankTime {
  const profiler::Timeline* timeline = nullptr;
  Budget budget;
  double steps = 0;
  double blocked_ns = 0;  // The sum of the exposed and the waiting.

  // Data moves only while all ranks take part. That is hidden if this rank computes meanwhile, and exposed if not.
  // These need events that were kept one by one.
  std::optional<double> hidden_ns;
  std::optional<double> exposed_ns;
  std::optional<double> waiting_ns;  // For a rank that is not there yet. It takes another rank's timeline to tell.

  const proto::Recording::Rank& rank() const { return timeline->recording().rank(); }
};

struct JobTimes {
  std::vector<RankTime> ranks;  // In order. Empty unless all the files are of different ranks of one job.
};

class RankCollector {
 public:
  void Add(const profiler::Timeline& timeline, const UnusualSteps& unusual, const Budget& budget);
  JobTimes Finish();

  struct Track {
    RankTime time;
    double kept_steps = 0;
    std::vector<Interval> blocked;  // These two are on the job's clock.
    std::vector<Interval> taking_part;
  };

 private:
  std::vector<Track> tracks_;
  bool is_one_job_ = true;
};

}  // namespace scull::core
