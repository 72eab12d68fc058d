// The workspaces that no run is using. Each of the recent plans keeps one of its own, so that requests that alternate
// all keep their constants, and on a device are all replayed.
#pragma once

#include "framework/runtime/workspace.h"

namespace scull::core {

// Safe from any thread. With a device, the caller holds its lock.
class WorkspacePool {
 public:
  WorkspacePool(ThreadPool& threads, Device* device) : threads_(threads), device_(device) {}

  std::unique_ptr<Workspace> Take(const Plan& plan);
  void Give(std::unique_ptr<Workspace> workspace);
  void Clear();

 private:
  // Of all but the largest.
  size_t SpareBytes() const;

  ThreadPool& threads_;
  Device* const device_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Workspace>> idle_;  // The last used is last.
};

}  // namespace scull::core
