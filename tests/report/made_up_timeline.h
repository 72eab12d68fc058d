#pragma once

#include <map>
#include <memory>

#include "report/analysis/analysis.h"
#include "tests/support/files.h"

namespace scull::core {

inline constexpr uint64_t kUs = 1000;
inline constexpr uint64_t kMs = 1'000'000;

// A timeline of one thread, whose times are exactly what a test says. Its machine has two CPUs, each with
// 100 GFLOP/s and 10 GB/s, and its events cost nothing.
class MadeUpTimeline {
 public:
  MadeUpTimeline();

  // Adds a node that writes one value and reads those of `after`. Returns its index, which is its value's too.
  int Node(const std::string& name, const std::vector<int>& after = {});

  // Puts `plan` aside, and begins an empty one. It and the steps that follow are of that model.
  void SwitchToModel(const std::string& name, const std::string& path);

  void Wait(uint64_t ns) { now_ns_ += ns; }
  void Event(const std::string& name, proto::EventName::Kind kind, FunctionRef<void()> body, uint32_t outcome = 0,
             uint32_t node = 0);
  void Range(const std::string& name, uint64_t ns, proto::EventName::Kind kind = proto::EventName::RANGE);
  void Op(int node, FunctionRef<void()> body);
  void Op(int node, uint64_t ns);
  // An op that is all one loop, which any number of threads could share.
  void LoopOp(int node, uint64_t ns);
  void Steps(int count, FunctionRef<void()> body, profiler::StepKind kind = profiler::StepKind::kSteady);
  // Work that starts on the GPU now, launched by the open event.
  void Launch(const std::string& name, uint64_t ns,
              proto::DeviceActivities::Activity::Kind kind = proto::DeviceActivities::Activity::KERNEL);
  // Calls of an earlier event that a ring kept only the total of.
  void Aggregate(const std::string& name, uint64_t calls, uint64_t total_ns, uint32_t node = 0);

  // Each call writes the file anew.
  std::string Save();
  const Analysis& Analyse();

  proto::Recording recording;
  proto::Plan plan;
  proto::Totals totals;

 private:
  uint32_t Define(const std::string& name, proto::EventName::Kind kind, const std::string& path = "");
  void Put(uint64_t value);
  void Record(uint64_t tag);

  TemporaryFolder folder_;
  std::unique_ptr<Analysis> analysis_;
  proto::Definitions definitions_;
  std::map<std::string, uint32_t> names_;
  proto::Events events_;
  proto::Tally aggregate_;
  proto::DeviceActivities device_;
  uint64_t now_ns_ = 0;
  uint64_t recorded_ns_ = 0;
  uint32_t last_node_ = 0;
  std::vector<proto::Plan> earlier_plans_;
};

// All that `write` gives its sink.
std::string Collect(FunctionRef<void(TextSink)> write);

}  // namespace scull::core
