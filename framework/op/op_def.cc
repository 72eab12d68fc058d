#include "framework/op/op_def.h"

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
  const auto match = [](std::optional<DataType> a, std::optional<DataType> b) { return !a || !b || a == b; };
  for (const Kernel& kernel : kernels) {
    if (kernel.device == device && match(kernel.dtype, dtype) && match(kernel.weight_dtype, weight_dtype) &&
        match(kernel.output_dtype, output_dtype))
      return &kernel;
  }
  return nullptr;
}

}  // namespace scull::core
