// Copies of the state that a training step writes before its updates, such as running means, to put back if it fails.
#pragma once

#include "framework/plan/plan_template.h"
#include "platform/device.h"

namespace scull::core {

// The caller holds the scope exclusively, and the device's lock if there is one.
class StateBackup {
 public:
  void Save(const PlanTemplate& common, Device* device) {
    if (common.backs_up_state) Copy(common, device, /*restores=*/false);
  }
  void Restore(const PlanTemplate& common, Device* device) noexcept;

 private:
  void Copy(const PlanTemplate& common, Device* device, bool restores);

  std::vector<Memory> on_host_;  // These two by state.
  std::vector<Memory> on_device_;
  std::vector<DeviceCopy> copies_;
};

}  // namespace scull::core
