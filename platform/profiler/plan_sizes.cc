#include "platform/profiler/plan_sizes.h"

#include <span>

namespace scull::core::profiler {

bool Complete(proto::Plan& plan, const proto::Plan& full) {
  if (plan.costs_size() != 2 * full.nodes_size()) return false;
  *plan.mutable_nodes() = full.nodes();
  for (int node = 0; node < plan.nodes_size(); ++node) {
    plan.mutable_nodes(node)->set_flops(plan.costs(2 * node));
    plan.mutable_nodes(node)->set_bytes(plan.costs(2 * node + 1));
  }
  *plan.mutable_values() = full.values();
  std::span<const int64_t> rest(plan.shapes().data(), plan.shapes_size());
  for (proto::Plan::Value& value : *plan.mutable_values()) {
    if (std::ssize(rest) < value.shape_size()) return false;
    for (int64_t& size : *value.mutable_shape()) {
      size = rest.front();
      rest = rest.subspan(1);
    }
  }
  for (const proto::Plan::Edge& edge : full.edges()) {
    if (edge.kind() != proto::Plan::Edge::REUSE) *plan.add_edges() = edge;
  }
  for (const proto::Plan::Buffer& buffer : full.buffers()) {
    if (buffer.kind() == proto::Plan::Buffer::PARAMETER) *plan.add_buffers() = buffer;
  }
  *plan.mutable_feeds() = full.feeds();
  *plan.mutable_gradients() = full.gradients();
  plan.set_program(full.program());
  plan.set_model(full.model());
  plan.clear_costs();
  plan.clear_shapes();
  return true;
}

proto::Plan WithoutSizes(proto::Plan full) {
  for (proto::Plan::Node& node : *full.mutable_nodes()) {
    node.clear_flops();
    node.clear_bytes();
  }
  for (proto::Plan::Value& value : *full.mutable_values()) value.set_dynamic(!value.persistable());
  return full;
}

}  // namespace scull::core::profiler
