// CUPTI gives 0 for a time that it could not take, and profilers write that as it is.
#include <fmt/core.h>

#include <algorithm>

#include "platform/text.h"
#include "report/import/trace.h"

namespace scull::core {
namespace {

// A trace may count from its own start, and then 0 is a real time. So it is doubted only where all else comes after a
// silence that is longer than the trace itself, and than these. A host's clock seldom fails, and a host may well idle.
constexpr int64_t kLongestDeviceSilenceNs = 1'000'000'000;
constexpr int64_t kLongestHostSilenceNs = 3600 * kLongestDeviceSilenceNs;

// From 0 to the first event that begins at another time, or 0 if that is no longer than those events last.
int64_t OpeningSilenceNs(const Trace& trace) {
  int64_t first_ns = kLatestTraceNs;
  int64_t last_ns = 0;
  const auto add = [&](const auto& event) {
    if (event.start_ns == 0) return;
    first_ns = std::min(first_ns, event.start_ns);
    last_ns = std::max({last_ns, event.start_ns, event.end_ns});
  };
  for (const Track& track : trace.tracks) std::ranges::for_each(track.slices, add);
  std::ranges::for_each(trace.activities, add);
  return first_ns <= last_ns && first_ns > last_ns - first_ns ? first_ns : 0;
}

// Their children go to the nearest ancestor that stays.
void RemoveSlicesAtZero(Track& track) {
  const std::vector<Slice> all = std::exchange(track.slices, {});
  std::vector<int64_t> new_index;
  for (const Slice& slice : all) {
    new_index.push_back(std::ssize(track.slices));
    if (slice.start_ns != 0) track.slices.push_back(slice);
  }
  for (Slice& slice : track.slices) {
    while (slice.parent >= 0 && all[slice.parent].start_ns == 0) slice.parent = all[slice.parent].parent;
    if (slice.parent >= 0) slice.parent = new_index[slice.parent];
  }
}

}  // namespace

void LeaveOutUntimed(Trace& trace) {
  const int64_t silence_ns = OpeningSilenceNs(trace);
  uint64_t untimed = trace.untimed + std::erase_if(trace.activities, [&](const TraceActivity& activity) {
                       return activity.start_ns == 0 ? silence_ns > kLongestDeviceSilenceNs
                                                     : activity.start_ns > 0 && activity.end_ns == 0;
                     });
  for (Track& track : trace.tracks) {
    const uint64_t at_zero = std::ranges::count(track.slices, 0, &Slice::start_ns);
    if (at_zero == 0 || silence_ns <= kLongestHostSilenceNs) continue;
    untimed += at_zero;
    RemoveSlicesAtZero(track);
  }
  std::erase_if(trace.tracks, [](const Track& track) { return track.slices.empty(); });
  if (untimed > 0)
    trace.notices.insert(trace.notices.begin(),
                         fmt::format("Left out: {} with no time or no beginning.", Count(untimed, "event")));
}

}  // namespace scull::core
