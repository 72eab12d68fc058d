#include "report/import/foreign.h"

#include <algorithm>
#include <array>

#include "platform/text.h"
#include "report/node_source.h"

namespace scull::core {

std::string_view ProducerOf(const profiler::Timeline& timeline) {
  if (timeline.plans().empty() || !IsForeign(timeline.plans().begin()->second)) return "";
  return timeline.plans().begin()->second.program();
}

bool HoldsPythonCalls(const profiler::Timeline& timeline, uint32_t thread) {
  const auto track = timeline.threads().find(thread);
  return IsForeign(timeline) && track != timeline.threads().end() &&
         track->second.name().find(kPythonTrackSuffix) != std::string::npos;
}

bool IsDataLoader(std::string_view name) {
  return name.starts_with("enumerate(DataLoader)") || name.starts_with("enumerate(DataPipe)") ||
         name.starts_with("_DataLoaderIter") || name == "DataLoader" || name == "Dataloader";
}

bool IsInputOp(std::string_view producer, std::string_view name) {
  if (producer == kTensorFlow) return name.starts_with("IteratorGetNext") || name.starts_with("QueueDequeue");
  return (producer == kPaddle || producer == kFluid) && name == "read";
}

bool IsCollective(std::string_view name) {
  constexpr std::array<std::string_view, 10> kLibraries = {
      "gloo:", "nccl", "mpi:", "xccl:", "c10d::", "_c10d_functional::", "Nccl", "Horovod", "CollectiveReduce", "rccl"};
  constexpr std::array<std::string_view, 9> kOps = {"allreduce",        "all_reduce",    "allgather",
                                                    "all_gather",       "reducescatter", "reduce_scatter",
                                                    "fused_all_reduce", "alltoall",      "all_to_all"};
  if (name == "record_param_comms" || name == "c_broadcast" || name == "send_v2" || name == "recv_v2") return true;
  for (const std::string_view prefix : {"void ", "pd_op.", "c_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  const auto opens = [&](std::string_view prefix) { return name.starts_with(prefix); };
  return std::ranges::any_of(kLibraries, opens) || std::ranges::any_of(kOps, opens);
}

std::string ForeignSourceOf(const profiler::PlannedNode& planned) {
  const proto::Plan::Node& node = *planned.node;
  std::vector<std::string> parts;
  // Only a graph's nodes have names, and an event that is named for its node does not tell its type.
  if (const std::string instance = OutputOf(planned); !instance.empty()) parts.push_back(node.type() + " " + instance);
  if (!node.inputs().empty()) parts.push_back("of " + ShapesText(*planned.plan, node.inputs()));
  if (!node.origins().empty()) {
    const proto::Plan::Origin& origin = node.origins(0);
    if (!origin.name_scope().empty() && OutputOf(planned).empty()) parts.push_back("in " + origin.name_scope());
    if (!origin.source_line().empty()) parts.push_back("called from " + origin.source_line());
  }
  return parts.empty() ? "of unknown shapes" : Join(parts, ", ");
}

}  // namespace scull::core
