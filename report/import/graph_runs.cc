// TensorFlow and ONNX Runtime run graphs, and their traces tie a kernel to its op only by the node's name.
#include <algorithm>
#include <map>

#include "platform/profiler/well_known.h"
#include "report/import/trace.h"

namespace scull::core {

void LinkKernelsByNode(std::span<Slice* const> ops, std::span<TraceActivity> activities, uint32_t last_launch) {
  std::map<std::string_view, std::vector<Slice*>> by_node;
  for (Slice* slice : ops) by_node[slice->op->instance].push_back(slice);
  for (auto& [node, calls] : by_node) std::ranges::stable_sort(calls, {}, &Slice::start_ns);
  for (TraceActivity& activity : activities) {
    const auto named = by_node.find(activity.node);
    if (activity.node.empty() || named == by_node.end()) continue;
    const std::vector<Slice*>& calls = named->second;
    const auto after = std::ranges::upper_bound(calls, activity.start_ns, {}, &Slice::start_ns);
    // The two clocks differ a little, so a kernel may seem to begin before the first call.
    Slice& call = **(after == calls.begin() ? after : std::prev(after));
    if (call.launch == 0) call.launch = ++last_launch;
    activity.activity.set_launch(call.launch);
  }
}

std::vector<Slice> TensorFlowRuns(std::span<Slice* const> ops, std::span<const TraceActivity> activities,
                                  std::vector<int64_t> starts_ns) {
  std::ranges::sort(starts_ns);
  if (starts_ns.empty()) starts_ns.push_back(0);
  struct Run {
    int64_t start_ns = kLatestTraceNs;
    int64_t host_end_ns = -kLatestTraceNs;
    int64_t end_ns = -kLatestTraceNs;
  };
  std::vector<Run> runs(starts_ns.size());
  const auto run_at = [&](int64_t ns) -> Run& {
    return runs[std::max<int64_t>(std::ranges::upper_bound(starts_ns, ns) - starts_ns.begin() - 1, 0)];
  };
  for (const Slice* slice : ops) {
    Run& run = run_at(slice->start_ns);
    run.start_ns = std::min(run.start_ns, slice->start_ns);
    run.host_end_ns = std::max(run.host_end_ns, slice->end_ns);
  }
  for (const TraceActivity& activity : activities) {
    Run& run = run_at(activity.start_ns);
    run.end_ns = std::max(run.end_ns, activity.end_ns);
  }
  std::vector<Slice> slices;
  for (const Run& run : runs) {
    if (run.start_ns > run.host_end_ns) continue;
    slices.push_back(
        {profiler::kStepName, proto::EventName::STEP, run.start_ns, std::max(run.host_end_ns, run.end_ns)});
    if (run.end_ns > run.host_end_ns)
      slices.push_back({profiler::kDeviceWaitName, proto::EventName::DETAIL, run.host_end_ns, run.end_ns});
  }
  return slices;
}

}  // namespace scull::core
