#include "framework/runtime/workspace.h"

#include <cstring>

#include "framework/core/scope.h"

namespace scull::core {

void StateBackup::Copy(const PlanTemplate& common, Device* device, bool restores) {
  on_host_.resize(common.states.size());
  on_device_.resize(common.states.size());
  copies_.clear();
  for (size_t index = 0; index < common.states.size(); ++index) {
    const StateUse& state = common.states[index];
    const size_t bytes = state.is_backed_up ? state.variable->type().bytes() : 0;
    if (bytes == 0) continue;
    Memory& backup = (state.on_device ? on_device_ : on_host_)[index];
    backup.Reserve(bytes, state.on_device ? device->allocator() : HostAllocator());
    void* to = backup.data();
    void* from = state.variable->DataOn(state.on_device ? device : nullptr);
    if (restores) std::swap(to, from);
    if (state.on_device) {
      copies_.push_back({to, from, bytes});
    } else {
      std::memcpy(to, from, bytes);
    }
  }
  if (!copies_.empty()) device->CopyAll(copies_);
}

void StateBackup::Restore(const PlanTemplate& common, Device* device) noexcept {
  try {
    Copy(common, device, /*restores=*/true);
  } catch (const std::exception&) {
    // The device is lost, with all its state. The caller has the error that says so.
  }
}

}  // namespace scull::core
