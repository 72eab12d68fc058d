#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "framework/runtime/workspace.h"

namespace scull::core {

// The workspaces that no run is using. A device's captured step holds its workspace's addresses, so there each of the
// recent bindings keeps a workspace of its own, and requests that alternate are all replayed.
class WorkspacePool {
 public:
  WorkspacePool(ThreadPool& threads, Device* device, Allocator& pool)
      : threads_(threads), device_(device), pool_(pool) {}

  // With a device, the caller of these holds its lock.
  std::unique_ptr<Workspace> Take(const Binding& binding);
  void Give(std::unique_ptr<Workspace> workspace);
  // Returns whether there was anything to free.
  bool FreeAll();

 private:
  ThreadPool& threads_;
  Device* const device_;
  Allocator& pool_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Workspace>> idle_;  // The last used is last.
};

}  // namespace scull::core
