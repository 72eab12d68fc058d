#include "report/node_source.h"

#include <fmt/core.h>

#include <algorithm>

#include "platform/profiler/well_known.h"
#include "platform/text.h"
#include "report/import/foreign.h"

namespace scull::core {
namespace {

std::string ListOf(const proto::Plan& plan, const google::protobuf::RepeatedField<uint32_t>& values, bool has_names) {
  constexpr int kMostShown = 8;
  std::vector<std::string> parts;
  for (int i = 0; i < std::min(values.size(), kMostShown); ++i) {
    const proto::Plan::Value& value = plan.values(static_cast<int>(values[i]));
    parts.push_back((has_names ? value.name() : "") + ShapeText(value));
  }
  if (values.size() > kMostShown) parts.push_back(fmt::format("and {} more", values.size() - kMostShown));
  return Join(parts, " ");
}

}  // namespace

std::string OutputOf(const profiler::PlannedNode& planned) {
  if (planned.node->outputs().empty()) return "";
  return planned.plan->values(static_cast<int>(planned.node->outputs(0))).name();
}

std::string SourceOf(const profiler::PlannedNode& planned) {
  if (IsForeign(*planned.plan)) return ForeignSourceOf(planned);
  const auto& origins = planned.node->origins();
  if (origins.empty()) return "added by scull, for " + OutputOf(planned);
  std::vector<std::string> indices;
  for (const proto::Plan::Origin& origin : origins) indices.push_back(std::to_string(origin.op_index()));
  std::string source = fmt::format("block {}, op{} {}, writes {}", origins[0].block(), indices.size() > 1 ? "s" : "",
                                   Join(indices, ", "), OutputOf(planned));
  if (origins[0].name_scope().size() > 1) source += ", in " + origins[0].name_scope();
  if (!origins[0].source_line().empty()) source += ", made at " + origins[0].source_line();
  return source;
}

std::string LineOf(const profiler::PlannedNode& planned) {
  if (planned.node->origins().empty()) return "";
  constexpr std::string_view kBetween = "\", line ";
  const std::string& frame = planned.node->origins(0).source_line();
  const size_t end = frame.rfind(kBetween);
  if (end == std::string::npos || end == 0) return frame;
  const size_t file = frame.find_last_of("/\\\"", end - 1) + 1;
  const size_t number = end + kBetween.size();
  return frame.substr(file, end - file) + ":" + frame.substr(number, frame.find(',', number) - number);
}

std::string ShapeText(const proto::Plan::Value& value) {
  if (value.dynamic()) return "[?]";
  std::vector<std::string> sizes;
  for (const int64_t size : value.shape()) sizes.push_back(std::to_string(size));
  return "[" + Join(sizes, ",") + "]";
}

std::string ShapesText(const proto::Plan& plan, const google::protobuf::RepeatedField<uint32_t>& values) {
  return ListOf(plan, values, false);
}
std::string TensorsText(const proto::Plan& plan, const google::protobuf::RepeatedField<uint32_t>& values) {
  return ListOf(plan, values, true);
}

bool IsProfilersWork(const profiler::Timeline& timeline, const profiler::TimelineEvent& event, uint32_t outer_node) {
  if (event.Is(proto::EventName::DETAIL)) return event.name->text() == profiler::kDescribeName;
  if (outer_node == 0 || !event.Is(proto::EventName::RANGE) || event.name->text() != profiler::kInferShapeName)
    return false;
  // Shapes that were bound are inferred again only to confirm them.
  const profiler::PlannedNode op = timeline.FindNode(outer_node);
  return op.node != nullptr && !op.node->outputs().empty() &&
         !op.plan->values(static_cast<int>(op.node->outputs(0))).dynamic();
}

}  // namespace scull::core
