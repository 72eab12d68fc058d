// What an importer makes of another profiler's file, on the way to a timeline.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "proto/timeline.pb.h"
#include "report/import/op_description.h"

namespace scull::core {

// Times are nanoseconds from any origin, and under 2^62 in size, so that no difference overflows.
inline constexpr int64_t kLatestTraceNs = int64_t{1} << 62;

struct Slice {
  // What it tells about the ops that run during it.
  enum class Context {
    kNone,
    kLayer,
    kFunction,  // Of the user's.
    kBackward,  // Of the forward op that has its sequence number.
  };

  std::string name;
  proto::EventName::Kind kind = proto::EventName::RANGE;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  int64_t parent = -1;  // Among its track's slices.
  uint32_t launch = 0;  // What the activities that it started have too.
  bool finished = true;
  bool is_cold = false;  // Of a step.
  Context context = Context::kNone;
  int64_t sequence = -1;
  std::shared_ptr<OpDescription> op;
};

struct Track {
  std::string name;
  std::vector<Slice> slices;
  uint64_t thread = 0;  // See ForeignThreadId.
};

struct TraceActivity {
  proto::DeviceActivities::Activity activity;  // Without its times.
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  std::string node;  // Of the graph, if only that says who launched it.
};

struct Trace {
  std::string_view producer;  // See foreign.h.
  std::deque<Track> tracks;
  std::vector<TraceActivity> activities;
  std::vector<std::string> notices;
  uint64_t untimed = 0;  // Events that were left out for want of a time.
  bool complete = true;
};

// Each gives nothing if the bytes are not of its format.
std::optional<Trace> ImportFluidProfile(std::string_view bytes);
std::optional<Trace> ImportNodeTrees(std::string_view bytes);
std::optional<Trace> ImportChromeTrace(std::string bytes);

// Adds slices that do not say their parents. They are nested by time, and those that overlap others get further tracks.
void AddByTime(Track track, Trace& trace);

// `ops` must have descriptions. Launches up to `last_launch` are taken.
void LinkKernelsByNode(std::span<Slice* const> ops, std::span<TraceActivity> activities, uint32_t last_launch);
// TensorFlow marks no runs. This makes a step of all the work from each of `starts_ns` to the next.
std::vector<Slice> TensorFlowRuns(std::span<Slice* const> ops, std::span<const TraceActivity> activities,
                                  std::vector<int64_t> starts_ns);

// Takes out the events whose time of 0 stands for none, and adds a notice of all the untimed ones.
void LeaveOutUntimed(Trace& trace);

// Adds scopes, devices and roles to the descriptions of ops that are already nested.
void DescribeOps(Trace& trace);

// The bytes of a timeline file.
std::string EncodeAsTimeline(const Trace& trace);

}  // namespace scull::core
