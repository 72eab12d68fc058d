// The .pb files of paddle.profiler, which hold each thread's events as a tree.
#include <algorithm>

#include "proto/nodetree.pb.h"
#include "report/import/foreign.h"
#include "report/import/trace.h"

namespace scull::core {
namespace {

namespace tree = proto::nodetree;
using Activity = proto::DeviceActivities::Activity;

enum EventType { kOperator = 0, kProfileStep = 2, kMemcpy = 5, kMemset = 6, kForward = 9, kCommunication = 12 };

int64_t Time(uint64_t ns) { return static_cast<int64_t>(std::min<uint64_t>(ns, kLatestTraceNs - 1)); }

void AddCall(const tree::RuntimeNode& node, int64_t parent, Track& track, Trace& trace) {
  const auto launch = static_cast<uint32_t>(node.device_nodes().empty() ? 0 : trace.activities.size() + 1);
  track.slices.push_back({node.call().name(), proto::EventName::GPU_API, Time(node.call().start_ns()),
                          Time(node.call().end_ns()), parent, launch});
  for (const tree::RuntimeNode::DeviceNode& device : node.device_nodes()) {
    const tree::DeviceEvent& event = device.event();
    Activity activity;
    activity.set_kind(event.type() == kMemcpy   ? Activity::COPY
                      : event.type() == kMemset ? Activity::FILL
                                                : Activity::KERNEL);
    activity.set_name(event.name());
    activity.set_launch(launch);
    activity.set_device(event.device_id());
    activity.set_stream(event.stream_id());
    activity.set_bytes(std::max(event.memcpy_info().bytes(), event.memset_info().bytes()));
    trace.activities.push_back({std::move(activity), Time(event.start_ns()), Time(event.end_ns())});
  }
}

void AddThread(const tree::NodeTrees::Thread& thread, std::string name, Trace& trace) {
  Track track{std::move(name), {}, ForeignThreadId(0, trace.tracks.size())};
  std::vector<int64_t> slice_of;  // By node; -1 for the root.
  for (const tree::HostNode& node : thread.nodes()) {
    const tree::HostEvent& event = node.event();
    const bool has_parent = node.parent_id() >= 0 && node.parent_id() < std::ssize(slice_of);
    if (has_parent) {
      const auto kind = event.type() == kOperator      ? proto::EventName::OP
                        : event.type() == kProfileStep ? proto::EventName::STEP
                                                       : proto::EventName::RANGE;
      Slice& slice = track.slices.emplace_back(
          Slice{event.name(), kind, Time(event.start_ns()), Time(event.end_ns()), slice_of[node.parent_id()]});
      if (event.type() == kForward) slice.context = Slice::Context::kLayer;
      if (event.type() == kCommunication)
        slice.op = std::make_shared<OpDescription>(OpDescription{.type = slice.name, .is_collective = true});
    }
    slice_of.push_back(has_parent ? std::ssize(track.slices) - 1 : -1);
    for (const tree::RuntimeNode& call : node.runtime_nodes()) AddCall(call, slice_of.back(), track, trace);
  }
  if (!track.slices.empty()) trace.tracks.push_back(std::move(track));
}

}  // namespace

std::optional<Trace> ImportNodeTrees(std::string_view bytes) {
  tree::NodeTrees trees;
  if (bytes.size() > INT_MAX || !trees.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return std::nullopt;
  if (trees.version().empty() || trees.version().find_first_not_of("0123456789.") != std::string::npos)
    return std::nullopt;
  Trace trace{.producer = kPaddle};
  for (const tree::NodeTrees::Thread& thread : trees.threads()) {
    std::string name = std::to_string(thread.id());
    const auto named = std::find_if(trees.extras().begin(), trees.extras().end(),
                                    [&](const auto& extra) { return extra.key() == name; });
    AddThread(thread, named != trees.extras().end() ? named->value() : name, trace);
  }
  return trace;
}

}  // namespace scull::core
