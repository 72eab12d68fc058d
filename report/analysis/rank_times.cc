#include "report/analysis/rank_times.h"

#include <algorithm>

#include "platform/profiler/well_known.h"
#include "report/analysis/intervals.h"
#include "report/job_clock.h"
#include "report/share.h"

namespace scull::core {
namespace {

using profiler::TimelineEvent;

class RankVisitor final : public profiler::EventVisitor {
 public:
  RankVisitor(const UnusualSteps& unusual, RankCollector::Track& track)
      : unusual_(unusual), clock_(*track.time.timeline), track_(track) {}

  void Begin(const TimelineEvent& /*event*/) override {}

  void End(const TimelineEvent& event) override {
    const bool is_kept = event.aggregated == nullptr;
    if (!event.finished || (is_kept && unusual_.IsUnsteadyAt(event.start_ns))) return;
    if (event.Is(proto::EventName::STEP)) {
      track_.time.steps += static_cast<double>(event.calls());
      track_.kept_steps += is_kept ? 1 : 0;
    }
    if (!event.Is(proto::EventName::DETAIL)) return;
    const bool is_blocked = event.name->text() == profiler::kRankWaitName;
    if (is_blocked) track_.time.blocked_ns += static_cast<double>(event.length_ns());
    if (!is_kept || (!is_blocked && event.name->text() != profiler::kInFlightName)) return;
    track_.taking_part.push_back({clock_(event.start_ns), clock_(event.end_ns)});
    if (is_blocked) track_.blocked.push_back(track_.taking_part.back());
  }

 private:
  const UnusualSteps& unusual_;
  const JobClock clock_;
  RankCollector::Track& track_;
};

}  // namespace

void RankCollector::Add(const profiler::Timeline& timeline, const UnusualSteps& unusual, const Budget& budget) {
  const proto::Recording::Rank& rank = timeline.recording().rank();
  is_one_job_ &= rank.count() > 0 && std::ranges::all_of(tracks_, [&](const Track& other) {
                   return other.time.rank().job() == rank.job() && other.time.rank().index() != rank.index();
                 });
  if (!is_one_job_) return;
  Track& track = tracks_.emplace_back(Track{{&timeline, budget}});
  RankVisitor visitor(unusual, track);
  timeline.Replay(visitor);
  track.blocked = UnionOf(std::move(track.blocked));
  track.taking_part = UnionOf(std::move(track.taking_part));
  track.time.blocked_ns = Share(track.time.blocked_ns, track.time.steps);
}

JobTimes RankCollector::Finish() {
  JobTimes job;
  if (!is_one_job_) return job;
  Intervals moving = {{0, UINT64_MAX}};
  for (const Track& track : tracks_) moving = Intersection(moving, track.taking_part);
  for (const Track& track : tracks_) {
    RankTime& time = job.ranks.emplace_back(track.time);
    if (track.kept_steps == 0 || moving.empty()) continue;
    const double exposed_ns = LengthOf(Intersection(moving, track.blocked));
    time.hidden_ns = (LengthOf(moving) - exposed_ns) / track.kept_steps;
    time.exposed_ns = exposed_ns / track.kept_steps;
    if (tracks_.size() > 1) time.waiting_ns = (LengthOf(track.blocked) - exposed_ns) / track.kept_steps;
  }
  std::ranges::sort(job.ranks, {}, [](const RankTime& time) { return time.rank().index(); });
  return job;
}

}  // namespace scull::core
