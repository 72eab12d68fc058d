#include "framework/runtime/workspace.h"

namespace scull::core {

void DynamicTypes::Reset(const Plan& plan) {
  common_ = plan.common.get();
  types_ = plan.inferred.types;
  revisions_.assign(types_.size(), 0);
  calls_.assign(common_->calls.size(), {});
}

void DynamicTypes::Set(ValueId value, TensorType type) {
  // The layouts were chosen before the rank was known.
  type.layout = type.shape.rank() == 4 ? common_->values[value].sample.layout : Layout::kPlain;
  if (types_[value] == type) return;
  types_[value] = std::move(type);
  ++revisions_[value];
}

void DynamicTypes::Infer(int call, void* const* data) {
  Inferred& inferred = calls_[call];
  uint64_t revisions = 0;
  for (const ValueId value : common_->calls[call].inputs.all()) revisions += revisions_[value];
  if (inferred.kernel != nullptr && !inferred.read_data && inferred.revisions == revisions) return;

  inferred = {.revisions = revisions};
  const auto source = [&](ValueId value) -> const void* {
    inferred.read_data = true;
    return data[value];
  };
  const auto sink = [this](ValueId value, const TensorType& type) { Set(value, type); };
  inferred.kernel =
      &ShapeContext(common_->calls[call], types_.data(), inferred.plan, source, sink).Infer(/*is_dynamic=*/true);
}

}  // namespace scull::core
