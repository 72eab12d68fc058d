#include "framework/runtime/packed_weights.h"

namespace scull::core {
namespace {

// All that a packing may depend on, but for attributes. With the op's place in it, no two calls of one plan share
// weights, which a device's streams could not do without an edge between them.
std::vector<intptr_t> KeyOf(const PlanTemplate& common, int index) {
  const Call& call = common.calls[index];
  std::vector<intptr_t> key = {common.provenance[index].origins.at(0), common.block,
                               reinterpret_cast<intptr_t>(call.kernel),
                               static_cast<intptr_t>(call.constants->precision())};
  for (int slot = 0; slot < call.inputs.size(); ++slot) {
    if (call.def->inputs[slot].Is(kWeight)) key.push_back(std::ssize(call.inputs[slot]));
  }
  for (int slot = 0; slot < call.outputs.size(); ++slot) key.push_back(std::ssize(call.outputs[slot]));
  for (const Variable* source : common.weights[call.weights].sources) key.push_back(reinterpret_cast<intptr_t>(source));
  return key;
}

}  // namespace

void WeightStore::Link(PlanTemplate& common) {
  const std::lock_guard lock(mutex_);
  std::erase_if(weights_, [](const auto& entry) { return entry.second.expired(); });
  for (int index = 0; index < std::ssize(common.calls); ++index) {
    if (common.calls[index].weights < 0) continue;
    WeightsUse& use = common.weights[common.calls[index].weights];
    const Attributes* attrs = common.provenance[index].attrs;
    const float epsilon = common.constants[index].epilogue.epsilon;
    std::vector<intptr_t> key = KeyOf(common, index);
    auto [known, end] = weights_.equal_range(key);
    for (; known != end && !use.packed; ++known) {
      const std::shared_ptr<PackedWeights> packed = known->second.lock();
      if (packed && packed->epsilon == epsilon && packed->attrs->values() == attrs->values()) use.packed = packed;
    }
    if (use.packed) continue;
    use.packed = std::make_shared<PackedWeights>();
    const std::shared_ptr<const Attributes>& own = common.provenance[index].own_attrs;
    use.packed->attrs = own ? own : std::shared_ptr<const Attributes>(common.ops, attrs);
    use.packed->epsilon = epsilon;
    for (const Variable* source : use.sources) use.packed->source_bytes += source->type().bytes();
    weights_.emplace_hint(end, std::move(key), use.packed);
  }
}

size_t WeightStore::bytes() const {
  const std::lock_guard lock(mutex_);
  size_t total = 0;
  for (const auto& [key, weights] : weights_) {
    if (const std::shared_ptr<PackedWeights> packed = weights.lock()) total += packed->source_bytes;
  }
  return total;
}

}  // namespace scull::core
