#include "framework/op/op_registry.h"

#include <glog/logging.h>

#include <algorithm>

namespace scull::core {
namespace {

int IndexOf(const std::vector<SlotDef>& slots, std::string_view name) {
  const auto found = std::ranges::find(slots, name, &SlotDef::name);
  return found == slots.end() ? -1 : static_cast<int>(found - slots.begin());
}

}  // namespace

int OpDef::InputSlot(std::string_view name) const { return IndexOf(inputs, name); }
int OpDef::OutputSlot(std::string_view name) const { return IndexOf(outputs, name); }

const Kernel* OpDef::FindKernel(DeviceKind device, DataType dtype, std::optional<DataType> weight_dtype,
                                std::optional<DataType> output_dtype) const {
  const bool is_complex = IsComplex(dtype) || (output_dtype && IsComplex(*output_dtype));
  if (is_complex && !(takes_complex && device == DeviceKind::kCpu)) return nullptr;
  const auto match = [](std::optional<DataType> a, std::optional<DataType> b) { return !a || !b || a == b; };
  for (const Kernel& kernel : kernels) {
    if (kernel.device == device && match(kernel.dtype, dtype) && match(kernel.weight_dtype, weight_dtype) &&
        match(kernel.output_dtype, output_dtype))
      return &kernel;
  }
  return nullptr;
}

void OpRegistry::Add(OpDef op) {
  op.inputs.emplace_back("attribute", kSizes | kList);
  CHECK(op.infer_shape != nullptr || op.sizes_outputs) << op.type << " has no shape rule";
  const std::string type = op.type;
  CHECK(ops_.emplace(type, std::move(op)).second) << type << " is registered twice";
}

OpDef& OpRegistry::ToAmend(std::string_view type) {
  const auto found = ops_.find(type);
  CHECK(found != ops_.end()) << type << " is not registered";
  return found->second;
}

void OpRegistry::AddKernel(std::string_view type, const Kernel& kernel) { ToAmend(type).kernels.push_back(kernel); }
void OpRegistry::AddEarlyRewrite(std::string_view type, Rewrite rewrite) {
  ToAmend(type).early_rewrites.push_back(rewrite);
}
void OpRegistry::AddRewrite(std::string_view type, Rewrite rewrite) { ToAmend(type).rewrites.push_back(rewrite); }

const OpDef* OpRegistry::Find(std::string_view type) const {
  const auto found = ops_.find(type);
  return found == ops_.end() ? nullptr : &found->second;
}

const OpDef& OpRegistry::Get(std::string_view type) const {
  const OpDef* op = Find(type);
  CHECK(op != nullptr) << type << " is not registered";
  return *op;
}

}  // namespace scull::core
