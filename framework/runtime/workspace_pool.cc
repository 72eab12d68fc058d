#include "framework/runtime/workspace_pool.h"

#include <algorithm>

namespace scull::core {
namespace {

constexpr size_t kMostOnADevice = 16;
constexpr size_t kMostBytesBesideTheLargest = size_t{1} << 30;

bool HoldTooMuch(const std::vector<std::unique_ptr<Workspace>>& workspaces) {
  size_t total = 0;
  size_t largest = 0;
  for (const std::unique_ptr<Workspace>& workspace : workspaces) {
    total += workspace->arena_bytes();
    largest = std::max(largest, workspace->arena_bytes());
  }
  return total - largest > kMostBytesBesideTheLargest;
}

}  // namespace

std::unique_ptr<Workspace> WorkspacePool::Take(const Binding& binding) {
  const std::lock_guard lock(mutex_);
  auto chosen = idle_.end();
  if (device_ == nullptr) {
    if (!idle_.empty()) --chosen;
  } else {
    chosen = std::ranges::find(idle_, binding.serial, &Workspace::bound_serial);
    if (chosen == idle_.end() && idle_.size() == kMostOnADevice) chosen = idle_.begin();
  }
  if (chosen == idle_.end()) return std::make_unique<Workspace>(threads_, device_, pool_);
  std::unique_ptr<Workspace> taken = std::move(*chosen);
  idle_.erase(chosen);
  return taken;
}

void WorkspacePool::Give(std::unique_ptr<Workspace> workspace) {
  workspace->ReleaseAllBuffers();
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(workspace));
  while (device_ != nullptr && HoldTooMuch(idle_)) idle_.erase(idle_.begin());
}

bool WorkspacePool::FreeAll() {
  const std::lock_guard lock(mutex_);
  return !std::exchange(idle_, {}).empty();
}

}  // namespace scull::core
