#include "framework/runtime/workspace_pool.h"

namespace scull::core {
namespace {

// Past these, a new plan takes over the workspace that has been idle longest.
constexpr size_t kMostOnTheHost = 4;
constexpr size_t kMostBytesOnTheHost = size_t{4} << 20;
constexpr size_t kMostOnADevice = 16;
constexpr size_t kMostSpareBytesOnADevice = size_t{1} << 30;

}  // namespace

size_t WorkspacePool::SpareBytes() const {
  size_t total = 0;
  size_t largest = 0;
  for (const std::unique_ptr<Workspace>& workspace : idle_) {
    total += workspace->bytes();
    largest = std::max(largest, workspace->bytes());
  }
  return total - largest;
}

std::unique_ptr<Workspace> WorkspacePool::Take(const Plan& plan) {
  const std::lock_guard lock(mutex_);
  auto chosen = std::ranges::find(idle_, plan.serial, &Workspace::bound_serial);
  if (chosen == idle_.end() && !idle_.empty()) {
    const bool is_full = device_ != nullptr
                             ? idle_.size() >= kMostOnADevice
                             : idle_.size() >= kMostOnTheHost || idle_[0]->bytes() + SpareBytes() > kMostBytesOnTheHost;
    if (is_full) chosen = idle_.begin();
  }
  if (chosen == idle_.end()) return std::make_unique<Workspace>(threads_, device_);
  std::unique_ptr<Workspace> taken = std::move(*chosen);
  idle_.erase(chosen);
  return taken;
}

void WorkspacePool::Give(std::unique_ptr<Workspace> workspace) {
  workspace->Unbind();
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(workspace));
  while (device_ != nullptr && idle_.size() > 1 && SpareBytes() > kMostSpareBytesOnADevice) idle_.erase(idle_.begin());
}

void WorkspacePool::Clear() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
}

}  // namespace scull::core
