#include "platform/os/fork.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <map>
#include <thread>
#include <vector>

#include "platform/error.h"

namespace scull::core {
namespace {

constexpr std::chrono::seconds kPatience(2);
constexpr std::chrono::microseconds kNap(100);

struct Watcher {
  std::function<void()> forget;
  std::function<void()> restart;
  bool has_forgotten = false;
};

struct Registry {
  std::mutex mutex;
  std::vector<std::mutex*> held_across;
  std::map<const void*, Watcher> watchers;
};

Registry& TheRegistry() {
  static auto* const registry = new Registry;  // Outlives models in static objects.
  return *registry;
}

enum class State { kUsual, kForking, kNewChild, kLostLocks };

std::atomic<State> state = State::kUsual;
std::atomic<int> calls = 0;
thread_local int own_calls = 0;
std::mutex one_fork_at_a_time;
State state_before_fork = State::kUsual;
bool were_others_done = true;

// In no fixed order, so none is held while another is waited for.
void LockAll(Registry& registry) {
  for (;; std::this_thread::sleep_for(kNap)) {
    registry.mutex.lock();
    size_t held = 0;
    while (held < registry.held_across.size() && registry.held_across[held]->try_lock()) ++held;
    if (held == registry.held_across.size()) return;
    while (held > 0) registry.held_across[--held]->unlock();
    registry.mutex.unlock();
  }
}

void UnlockAll(Registry& registry) {
  for (std::mutex* mutex : registry.held_across) mutex->unlock();
  registry.mutex.unlock();
  one_fork_at_a_time.unlock();
}

void BeforeFork() {
  one_fork_at_a_time.lock();
  state_before_fork = state.exchange(State::kForking);
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!(were_others_done = calls <= (own_calls > 0 ? 1 : 0)) && state_before_fork != State::kLostLocks &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(kNap);
  }
  LockAll(TheRegistry());
}

void InParent() {
  state = state_before_fork;
  UnlockAll(TheRegistry());
}

void InChild() {
  state = were_others_done && state_before_fork != State::kLostLocks ? State::kNewChild : State::kLostLocks;
  calls = own_calls > 0 ? 1 : 0;
  Registry& registry = TheRegistry();
  for (auto& [owner, watcher] : registry.watchers) {
    watcher.forget();
    watcher.has_forgotten = true;
  }
  UnlockAll(registry);
}

void RestartThreads() {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  for (auto& [owner, watcher] : registry.watchers) {
    if (watcher.has_forgotten && watcher.restart) watcher.restart();
    watcher.has_forgotten = false;
  }
  State expected = State::kNewChild;
  state.compare_exchange_strong(expected, State::kUsual);
}

[[maybe_unused]] const int kRegistered = (TheRegistry(), pthread_atfork(BeforeFork, InParent, InChild));

}  // namespace

LibraryCall::LibraryCall() {
  // Sequentially consistent with BeforeFork: either it sees this call, or this sees the fork.
  while (own_calls == 0) {
    ++calls;
    const State now = state;
    if (now == State::kUsual) break;
    --calls;
    Require(now != State::kLostLocks,
            "scull cannot be used in this process, which was forked while another thread was in the middle of a long "
            "call to it; fork between calls, or start the process afresh (multiprocessing's spawn)");
    now == State::kNewChild ? RestartThreads() : std::this_thread::sleep_for(kNap);
  }
  ++own_calls;
}

LibraryCall::~LibraryCall() {
  if (--own_calls == 0) --calls;
}

void HoldAcrossFork(std::mutex& mutex) {
  const std::lock_guard lock(TheRegistry().mutex);
  TheRegistry().held_across.push_back(&mutex);
}

void WatchForks(const void* owner, std::function<void()> forget, std::function<void()> restart) {
  const std::lock_guard lock(TheRegistry().mutex);
  TheRegistry().watchers[owner] = {std::move(forget), std::move(restart)};
}

void UnwatchForks(const void* owner) {
  const std::lock_guard lock(TheRegistry().mutex);
  TheRegistry().watchers.erase(owner);
}

}  // namespace scull::core
