// What an importer makes of another profiler's file, on the way to a timeline.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "proto/timeline.pb.h"

namespace scull::core {

// Times are nanoseconds from any origin, and under 2^62 in size, so that no difference overflows.
inline constexpr int64_t kLatestTraceNs = int64_t{1} << 62;

struct Slice {
  std::string name;
  proto::EventName::Kind kind = proto::EventName::RANGE;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  int64_t parent = -1;  // Among its track's slices.
  uint32_t launch = 0;  // What the activities that it started have too.
  bool finished = true;
};

struct Track {
  std::string name;
  std::vector<Slice> slices;
};

struct TraceActivity {
  proto::DeviceActivities::Activity activity;  // Without its times.
  int64_t start_ns = 0;
  int64_t end_ns = 0;
};

struct Trace {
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
void AddByTime(const std::string& name, std::vector<Slice> slices, Trace& trace);

// Takes out the events whose time of 0 stands for none, and adds a notice of all the untimed ones.
void LeaveOutUntimed(Trace& trace);

// The bytes of a timeline file.
std::string EncodeAsTimeline(const Trace& trace);

}  // namespace scull::core
