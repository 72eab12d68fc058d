#include "report/export/fluid_profile.h"

#include <map>
#include <unordered_map>

#include "platform/text.h"
#include "proto/profiler.pb.h"
#include "report/events/events_report.h"
#include "report/import/profile_file.h"

namespace scull::core {
namespace {

using profiler::TimelineEvent;
using proto::fluid::Event;

// Protobuf messages that follow each other merge, so the profile is written an event at a time.
class FluidWriter final : public profiler::EventVisitor {
 public:
  FluidWriter(const profiler::Timeline& timeline, int64_t& thread_count, TextSink sink)
      : timeline_(timeline),
        origin_ns_(timeline.recording().start_unix_ns()),
        thread_count_(thread_count),
        sink_(sink) {}

  void Write() {
    timeline_.Replay(*this);
    for (const auto& activity : timeline_.device().activities()) {
      const auto launcher = launchers_.find(activity.launch());
      Event& event = Start(launcher != launchers_.end() ? launcher->second : Printable(activity.name()),
                           activity.start_ns(), activity.end_ns());
      event.set_type(Event::GPU_KERNEL);
      event.set_device_id(activity.device());
      event.set_sub_device_id(activity.stream());
      event.set_detail_info(activity.kind() == activity.FILL ? "MEMSET" : Printable(activity.name()));
      if (activity.kind() == activity.COPY) event.mutable_memcopy()->set_bytes(activity.bytes());
      sink_(profile_.SerializeAsString());
    }
    profile_.Clear();
    profile_.set_start_ns(origin_ns_);
    profile_.set_end_ns(origin_ns_ + timeline_.totals().time_ns());
    sink_(profile_.SerializeAsString());
  }

  void Begin(const TimelineEvent& event) override {
    Thread& thread = ThreadOf(event.thread);
    thread.outer_lengths.push_back(thread.path.size());
    if (IsLevel(event, thread)) thread.path += (thread.path.empty() ? "" : "/") + Printable(event.name->text());
  }

  void End(const TimelineEvent& ended) override {
    Thread& thread = ThreadOf(ended.thread);
    const bool is_call = ended.Is(proto::EventName::GPU_API) && ended.aggregated == nullptr;
    if (is_call || IsLevel(ended, thread)) {
      Event& event =
          Start(thread.path.empty() ? Printable(ended.name->text()) : thread.path, ended.start_ns, ended.end_ns);
      event.set_type(Event::CPU);
      event.set_device_id(is_call ? -1 : 0);
      event.set_sub_device_id(thread.number);
      if (is_call) event.set_detail_info(Printable(ended.name->text()));
      sink_(profile_.SerializeAsString());
    }
    thread.path.resize(thread.outer_lengths.back());
    thread.outer_lengths.pop_back();
  }

  void Launch(uint32_t thread, uint32_t launch, uint64_t /*time_ns*/) override {
    if (!ThreadOf(thread).path.empty()) launchers_[launch] = ThreadOf(thread).path;
  }

 private:
  struct Thread {
    int64_t number;
    std::string path;
    std::vector<size_t> outer_lengths;  // Of the path outside each open event.
  };

  static bool IsLevel(const TimelineEvent& event, const Thread& thread) {
    return IsRow(*event.name) && event.aggregated == nullptr && event.name->kind() != proto::EventName::GPU_API &&
           thread.outer_lengths.size() <= kDeepestRow;
  }

  Thread& ThreadOf(uint32_t id) {
    const auto [entry, is_new] = threads_.try_emplace(id, Thread{thread_count_});
    thread_count_ += is_new ? 1 : 0;
    return entry->second;
  }

  Event& Start(const std::string& name, uint64_t start_ns, uint64_t end_ns) {
    profile_.Clear();
    Event& event = *profile_.add_events();
    event.set_name(name);
    event.set_start_ns(origin_ns_ + start_ns);
    event.set_end_ns(origin_ns_ + end_ns);
    return event;
  }

  const profiler::Timeline& timeline_;
  const uint64_t origin_ns_;
  int64_t& thread_count_;
  const TextSink sink_;
  std::map<uint32_t, Thread> threads_;
  std::unordered_map<uint32_t, std::string> launchers_;
  proto::fluid::Profile profile_;
};

}  // namespace

void WriteFluidProfile(std::span<const std::string> paths, TextSink sink) {
  int64_t thread_count = 0;
  for (const std::string& path : paths) FluidWriter(ProfileFile(path).timeline(), thread_count, sink).Write();
}

}  // namespace scull::core
