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

const Kernel* OpDef::FindKernel(DeviceKind device, DataType dtype) const {
  for (const Kernel& kernel : kernels) {
    if (kernel.device == device && kernel.dtype.value_or(dtype) == dtype) return &kernel;
  }
  return nullptr;
}

}  // namespace scull::core
