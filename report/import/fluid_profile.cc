// The files of fluid.profiler. Their clock has only microseconds, so nesting is taken from the events' full names.
#include <algorithm>
#include <map>

#include "platform/profiler/well_known.h"
#include "proto/profiler.pb.h"
#include "report/import/foreign.h"
#include "report/import/trace.h"

namespace scull::core {
namespace {

using proto::fluid::Event;
using Activity = proto::DeviceActivities::Activity;

bool IsApiCall(const Event& event) { return event.type() == Event::CPU && event.device_id() < 0; }

// The executor's spans, which Paddle's report leaves out.
bool IsBlockSpan(std::string_view name) {
  return name.starts_with("block_") && name.size() > 6 && name.find_first_not_of("-0123456789", 6) == std::string::npos;
}

bool IsExecutorsOwn(std::string_view name) {
  return name == profiler::kPrepareName || name == profiler::kInitLocalVarsName || name == profiler::kEagerDeletionName;
}

class FluidImport {
 public:
  Trace Run(const proto::fluid::Profile& profile) {
    trace_.producer = kFluid;
    std::vector<const Event*> events;
    for (const Event& event : profile.events()) events.push_back(&event);
    std::ranges::stable_sort(events, {}, &Event::start_ns);
    for (const Event* event : events) {
      if (event->type() == Event::CPU && !IsBlockSpan(event->name())) AddSlice(*event);
    }
    for (const auto& [thread, track] : tracks_) NameAndNest(thread, *track);
    for (const Event* event : events) {
      if (event->type() != Event::CPU) AddActivity(*event);
    }
    return std::move(trace_);
  }

 private:
  struct Place {
    int64_t thread;
    int64_t index;
  };

  Slice& At(Place place) { return tracks_.at(place.thread)->slices[place.index]; }

  // "sgd%w%" stands for the op that writes w, and is shown as sgd0, sgd1 and so on.
  std::string WithInstanceNumbers(std::string name) {
    for (size_t open = name.find('%'); open != std::string::npos; open = name.find('%', open)) {
      const size_t close = name.find('%', open + 1);
      if (close == std::string::npos || (close + 1 < name.size() && name[close + 1] != '/')) break;
      std::map<std::string, size_t>& numbers = instances_[name.substr(0, open)];
      const size_t number = numbers.try_emplace(name.substr(open, close - open), numbers.size()).first->second;
      name.replace(open, close + 1 - open, std::to_string(number));
    }
    return name;
  }

  void AddSlice(const Event& event) {
    Track*& track = tracks_[event.sub_device_id()];
    if (track == nullptr) {
      track = &trace_.tracks.emplace_back(
          Track{"thread " + std::to_string(event.sub_device_id()), {}, ForeignThreadId(0, tracks_.size())});
    }
    Slice slice{.name = WithInstanceNumbers(event.name()),
                .start_ns = static_cast<int64_t>(event.start_ns()),
                .end_ns = static_cast<int64_t>(event.end_ns())};
    if (IsApiCall(event)) {
      slice.kind = proto::EventName::GPU_API;
      if (event.has_detail_info() && event.detail_info() != event.name()) slice.name += "/" + event.detail_info();
    }
    const Place place{event.sub_device_id(), std::ssize(track->slices)};
    by_name_[slice.name].push_back(place);
    by_thread_and_name_[{place.thread, slice.name}].push_back(place);
    track->slices.push_back(std::move(slice));
  }

  // The last of `places` that starts by `ns`.
  const Place* LatestBy(const std::vector<Place>& places, int64_t ns) {
    const auto after = std::ranges::upper_bound(places, ns, {}, [&](Place place) { return At(place).start_ns; });
    return after == places.begin() ? nullptr : &*std::prev(after);
  }

  // A "/" nests only if an event of the name before it encloses this one.
  void NameAndNest(int64_t thread, Track& track) {
    for (Slice& slice : track.slices) {
      for (size_t cut = slice.name.rfind('/'); cut != std::string::npos && cut > 0;
           cut = slice.name.rfind('/', cut - 1)) {
        const auto named = by_thread_and_name_.find({thread, slice.name.substr(0, cut)});
        const Place* parent = named == by_thread_and_name_.end() ? nullptr : LatestBy(named->second, slice.start_ns);
        if (parent == nullptr || At(*parent).end_ns < slice.start_ns) continue;
        slice.parent = parent->index;
        slice.name.erase(0, cut + 1);
        break;
      }
      if (slice.parent < 0 && slice.kind == proto::EventName::RANGE && !IsExecutorsOwn(slice.name))
        slice.kind = proto::EventName::OP;
    }
  }

  // The file ties a kernel to a name alone, so it goes to the latest event of that name.
  void AddActivity(const Event& event) {
    TraceActivity& added = trace_.activities.emplace_back();
    added.start_ns = static_cast<int64_t>(event.start_ns());
    added.end_ns = static_cast<int64_t>(event.end_ns());
    Activity& activity = added.activity;
    activity.set_name(event.has_detail_info() ? event.detail_info() : event.name());
    activity.set_kind(event.has_memcopy()           ? Activity::COPY
                      : activity.name() == "MEMSET" ? Activity::FILL
                                                    : Activity::KERNEL);
    activity.set_bytes(event.memcopy().bytes());
    activity.set_device(event.device_id());
    activity.set_stream(event.sub_device_id());
    const auto named = by_name_.find(event.name());
    const Place* launcher = named == by_name_.end() ? nullptr : LatestBy(named->second, added.start_ns);
    if (launcher == nullptr) return;
    if (At(*launcher).launch == 0) At(*launcher).launch = trace_.activities.size();
    activity.set_launch(At(*launcher).launch);
  }

  Trace trace_;
  std::map<int64_t, Track*> tracks_;
  std::map<std::string, std::map<std::string, size_t>> instances_;
  // These two hold full names, and places in order of their starts.
  std::map<std::string, std::vector<Place>> by_name_;
  std::map<std::pair<int64_t, std::string>, std::vector<Place>> by_thread_and_name_;
};

}  // namespace

std::optional<Trace> ImportFluidProfile(std::string_view bytes) {
  proto::fluid::Profile profile;
  if (bytes.size() > INT_MAX || !profile.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return std::nullopt;
  const auto is_timed = [](const Event& event) {
    return event.has_name() && event.has_start_ns() && event.has_end_ns() &&
           std::max(event.start_ns(), event.end_ns()) < kLatestTraceNs;
  };
  const bool is_profile = profile.events().empty()
                              ? profile.has_start_ns() && profile.has_end_ns()
                              : std::all_of(profile.events().begin(), profile.events().end(), is_timed);
  return is_profile ? std::optional(FluidImport().Run(profile)) : std::nullopt;
}

}  // namespace scull::core
