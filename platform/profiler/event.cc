#include "platform/profiler/event.h"

#include "platform/profiler/thread_registry.h"

namespace scull::core::profiler {
namespace {

// Plain pointers in the static TLS block: reaching one is a single load, with no call and no guard.
[[gnu::tls_model("initial-exec")]] thread_local ThreadLog* current_log = nullptr;
[[gnu::tls_model("initial-exec")]] thread_local bool thread_is_ending = false;

class Membership {
 public:
  Membership() : thread_(ThreadRegistry::Get().AddCurrentThread()) { current_log = &thread_.log; }
  ~Membership() {
    current_log = nullptr;
    thread_is_ending = true;
    ThreadRegistry::Get().Retire(thread_);
  }

 private:
  RecordedThread& thread_;
};

[[gnu::noinline]] bool JoinAndAppend(NameId name, uint32_t detail) noexcept {
  if (thread_is_ending) return false;
  thread_local const Membership membership;
  current_log->Append(name, detail);
  return true;
}

}  // namespace

std::atomic<bool> recording = false;

bool BeginEvent(uint32_t name, uint32_t detail) noexcept {
  if (current_log == nullptr) [[unlikely]] {
    return JoinAndAppend(name, detail);
  }
  current_log->Append(name, detail);
  return true;
}

void EndEvent(uint32_t outcome) noexcept {
  if (current_log != nullptr) current_log->Append(kEndRecord, outcome);
}

uint32_t MarkLaunch() noexcept {
  static std::atomic<uint32_t> last_launch = 0;
  if (!IsRecording()) return 0;
  const uint32_t launch = last_launch.fetch_add(1, std::memory_order_relaxed) + 1;
  return BeginEvent(kLaunchRecord, launch) ? launch : 0;
}

}  // namespace scull::core::profiler
