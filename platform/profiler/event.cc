#include "platform/profiler/event.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "platform/profiler/cpu_watch.h"
#include "platform/profiler/thread_context.h"
#include "platform/profiler/thread_registry.h"

namespace scull::core::profiler {
namespace {

struct ThreadContext {
  ThreadLog* log = nullptr;  // The thread's own, or that of the task whose turn it is.
  uint64_t last_ticks = 0;   // Of its latest record, in whichever log.
  CpuWatch cpu_watch;
  HelperAbsence absence;
  int lane = 0;
  bool is_ending = false;
};

// Plain data, so it needs no guard. The initial-exec model would save a call too, but a library that uses it fails to
// load in a process whose other libraries have taken the little room that glibc keeps for that.
constinit thread_local ThreadContext context;

// The compiler would make that call again at each use, if it knew where the address came from.
[[gnu::always_inline]] inline ThreadContext& OwnContext() noexcept {
  ThreadContext* own = &context;
  asm("" : "+r"(own));
  return *own;
}

// The logs of a thread and of its tasks, by lane.
class Membership {
 public:
  ~Membership() {
    context.log = nullptr;
    context.is_ending = true;
    for (RecordedThread* lane : lanes_) {
      if (lane != nullptr) ThreadRegistry::Get().Retire(*lane);
    }
  }

  ThreadLog& LogOf(int lane) {
    if (lane >= std::ssize(lanes_)) lanes_.resize(lane + 1);
    if (lanes_[lane] == nullptr) lanes_[lane] = &ThreadRegistry::Get().AddCurrentThread(lane);
    return lanes_[lane]->log;
  }

 private:
  std::vector<RecordedThread*> lanes_;
};

[[gnu::noinline]] ThreadLog* FindLog(int lane) noexcept {
  if (context.is_ending) return nullptr;
  thread_local Membership membership;
  return &membership.LogOf(lane);
}

// Puts a wait that ends now into the log. Short ones may have been anywhere since the last look, and are left out if
// they cannot have been since the last record.
void RecordCpuWait(uint64_t now, uint64_t ticks) {
  const uint64_t gap = now - std::min(context.last_ticks, now);
  const bool fits = 2 * gap >= ticks || context.cpu_watch.IsLong(gap);
  if (ticks == 0 || !fits || context.log == nullptr || !IsRecording()) return;
  context.log->Append(CpuWaitName(), 0, now - std::min(ticks, gap));
  context.log->Append(kEndRecord, 0, now);
  context.last_ticks = now;
}

[[gnu::noinline]] void LookAndAppend(NameId name, uint32_t detail) noexcept {
  const CpuWatch::Wait wait = context.cpu_watch.Look();
  RecordCpuWait(wait.now_ticks, wait.ticks);
  context.last_ticks = wait.now_ticks;
  context.log->Append(name, detail, wait.now_ticks);
}

[[gnu::always_inline]] inline void AppendRecord(ThreadContext& own, NameId name, uint32_t detail) noexcept {
  const uint64_t ticks = Ticks();
  if (own.cpu_watch.IsDue(ticks, own.last_ticks)) [[unlikely]] {
    return LookAndAppend(name, detail);
  }
  own.last_ticks = ticks;
  own.log->Append(name, detail, ticks);
}

}  // namespace

std::atomic<bool> recording = false;

bool BeginEvent(uint32_t name, uint32_t detail) noexcept {
  ThreadContext& own = OwnContext();
  if (own.log == nullptr) [[unlikely]] {
    if ((own.log = FindLog(own.lane)) == nullptr) return false;
  }
  AppendRecord(own, name, detail);
  return true;
}

bool BeginEventAtOnce(uint32_t name, uint32_t detail) noexcept {
  ThreadContext& own = OwnContext();
  if (own.log == nullptr) [[unlikely]] {
    return BeginEvent(name, detail);
  }
  own.log->Append(name, detail, own.last_ticks);
  return true;
}

void EndEvent(uint32_t outcome) noexcept {
  ThreadContext& own = OwnContext();
  if (own.log == nullptr) [[unlikely]] {
    if ((own.log = FindLog(own.lane)) == nullptr) return;
  }
  AppendRecord(own, kEndRecord, outcome);
}

uint32_t MarkLaunch() noexcept {
  static std::atomic<uint32_t> last_launch = 0;
  if (!IsRecording()) return 0;
  const uint32_t launch = last_launch.fetch_add(1, std::memory_order_relaxed) + 1;
  return BeginEvent(kLaunchRecord, launch) ? launch : 0;
}

int SwitchLane(int lane) noexcept {
  if (lane != context.lane) context.log = nullptr;  // The next event finds it.
  return std::exchange(context.lane, lane);
}

uint64_t TakeCpuWait() noexcept {
  CpuWatch::Wait wait{Ticks(), 0};
  if (context.cpu_watch.IsDue(wait.now_ticks, context.last_ticks)) wait = context.cpu_watch.Look();
  RecordCpuWait(wait.now_ticks, wait.ticks);
  context.last_ticks = wait.now_ticks;
  return wait.ticks;
}

void RecordWaitForHelpers(const HinderedLoop& loop) noexcept {
  const uint64_t start = context.last_ticks;
  const bool is_starved = loop.lacked_a_helper && context.absence.HasLasted(start, Ticks());
  if (!is_starved && loop.helpers_wait_ticks == 0) return;
  const CpuWatch::Wait own = context.cpu_watch.Look();
  // A thread that waits for another gives its CPU away, so that is where its own wait most likely was.
  const uint64_t length = own.now_ticks - std::min(start, own.now_ticks);
  const uint64_t running = length - std::min(own.ticks, length);
  const uint64_t working = std::min(running, loop.join_ticks > start ? loop.join_ticks - start : length);
  const uint64_t lost = running - working + static_cast<uint64_t>(loop.extra_share * static_cast<double>(working));
  RecordCpuWait(own.now_ticks, length - running + (is_starved ? lost : std::min(lost, loop.helpers_wait_ticks)));
}

}  // namespace scull::core::profiler
