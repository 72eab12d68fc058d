// A training step that fails changes no state. The optimizer's updates wait until all else has succeeded, and the
// little that is written before them, such as running means and counters, is copied first and put back.
#pragma once

#include <vector>

#include "framework/compiler/specialize/fusions.h"

namespace scull::core {

// Sets `is_backed_up` in the graph's states.
void ChooseStateToBackUp(CompiledGraph& compiled);

// Adds the edges by which no update starts before all the nodes ahead of the first have ended.
void HoldUpdatesBack(const Graph& graph, const Fusions& fusions, std::vector<Edge>& edges);

// The caller holds the scope exclusively, and the device's lock if there is one.
class StateBackup {
 public:
  void Save(const CompiledGraph& compiled, Device* device) {
    if (compiled.backs_up_state) Copy(compiled, device, /*restores=*/false);
  }
  void Restore(const CompiledGraph& compiled, Device* device) noexcept;

 private:
  void Copy(const CompiledGraph& compiled, Device* device, bool restores);

  std::vector<Memory> on_host_;  // These two by state.
  std::vector<Memory> on_device_;
  std::vector<DeviceCopy> copies_;
};

}  // namespace scull::core
