#pragma once

#include <memory>
#include <vector>

#include "platform/device.h"

namespace scull::core {

struct Binding;
class StepRunner;
class Workspace;

// What a workspace knows about replaying the body of its binding.
struct ReplayState {
  int quiet_runs = 0;  // The last so many needed nothing of the host between the feeds and the fetches.
  std::unique_ptr<DeviceReplay> replay;
  std::vector<const void*> addresses;  // Of the state and the packed weights, as captured.
  std::vector<uint32_t> launches;
};

// Queues the nodes on their streams, or replays them once they are steady. After an error the device is idle.
void RunOnDevice(const Binding& binding, StepRunner& runner, Workspace& workspace, Device& device);

}  // namespace scull::core
