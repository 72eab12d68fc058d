#include <algorithm>

#include "report/import/trace.h"

namespace scull::core {
namespace {

// Many writers cut a start to whole microseconds and not a length, so neighbours seem to overlap by up to this.
constexpr int64_t kRoundingNs = 1000;
constexpr size_t kMostLanes = 256;

struct Lane {
  Track track;
  std::vector<int64_t> open;

  // Closes what has ended, and says whether the slice then fits inside what is left.
  bool Admits(const Slice& slice) {
    while (!open.empty()) {
      const Slice& top = track.slices[open.back()];
      if (slice.start_ns < top.end_ns && slice.end_ns <= top.end_ns) return true;
      const int64_t overlap = top.end_ns - slice.start_ns;
      const int64_t overhang = slice.end_ns - top.end_ns;
      if (overlap >= kRoundingNs || (overlap > 0 && overhang < overlap)) return overhang < kRoundingNs;
      open.pop_back();
    }
    return true;
  }
};

}  // namespace

void AddByTime(Track track, Trace& trace) {
  auto& [name, slices, thread] = track;
  std::ranges::stable_sort(slices, {}, [](const Slice& slice) {
    return std::tuple(slice.start_ns, -slice.end_ns, slice.kind != proto::EventName::STEP);
  });
  std::vector<Lane> lanes;
  bool is_crowded = false;
  for (Slice& slice : slices) {
    size_t index = 0;
    while (index < lanes.size() && !lanes[index].Admits(slice)) ++index;
    is_crowded |= index == kMostLanes;
    if (index == kMostLanes) --index;
    if (index == lanes.size()) lanes.push_back({{index == 0 ? name : name + ", overlapping", {}, thread}});
    Lane& lane = lanes[index];
    slice.parent = lane.open.empty() ? -1 : lane.open.back();
    lane.open.push_back(std::ssize(lane.track.slices));
    lane.track.slices.push_back(std::move(slice));
  }
  for (Lane& lane : lanes) trace.tracks.push_back(std::move(lane.track));
  if (is_crowded) trace.notices.push_back("Too many events overlap on " + name + ", so some were cut short.");
}

}  // namespace scull::core
