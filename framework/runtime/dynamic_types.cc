#include "framework/runtime/dynamic_types.h"

namespace scull::core {

void DynamicTypes::Reset(const Binding& binding) {
  graph_ = &binding.compiled->graph;
  types_ = binding.inferred.types;
  revisions_.assign(types_.size(), 0);
  nodes_.assign(graph_->nodes.size(), {});
}

void DynamicTypes::Set(ValueId value, TensorType type) {
  // The layouts were chosen before the rank was known.
  type.layout = type.shape.rank() == 4 ? graph_->values[value].sample.layout : Layout::kPlain;
  if (types_[value] == type) return;
  types_[value] = std::move(type);
  ++revisions_[value];
}

const Kernel& DynamicTypes::Infer(int node, void* const* data) {
  Inferred& inferred = nodes_[node];
  uint64_t revisions = 0;
  graph_->nodes[node].ForEachInput([&](ValueId value) { revisions += revisions_[value]; });
  if (inferred.kernel != nullptr && !inferred.read_data && inferred.revisions == revisions) return *inferred.kernel;

  inferred = {.revisions = revisions};
  const auto source = [&](ValueId value) -> const void* {
    inferred.read_data = true;
    return data[value];
  };
  const auto sink = [this](ValueId value, const TensorType& type) { Set(value, type); };
  inferred.kernel = &ShapeContext(graph_->nodes[node], types_.data(), inferred.plan, source, sink).Infer();
  return *inferred.kernel;
}

}  // namespace scull::core
