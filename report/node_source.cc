#include "report/node_source.h"

#include <fmt/core.h>

#include "platform/text.h"

namespace scull::core {

std::string OutputOf(const profiler::PlannedNode& planned) {
  if (planned.node->outputs().empty()) return "";
  return planned.plan->values(static_cast<int>(planned.node->outputs(0))).name();
}

std::string SourceOf(const profiler::PlannedNode& planned) {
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

}  // namespace scull::core
