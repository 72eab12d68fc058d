#include <climits>
#include <exception>
#include <utility>

#include "framework/runtime/runner.h"
#include "platform/threads/interrupt.h"

namespace scull::core {
namespace {

constexpr int kNone = -1;

// A thread keeps a stack of its own for the instructions that it makes ready, and shares an instruction only when it
// has another to go on with. Nobody leaves while the shared queue holds anything, so the run is over when all have
// left.
class ParallelRun final : public Job {
 public:
  ParallelRun(const Schedule& schedule, Runner& runner, Workspace& workspace, bool may_be_interrupted)
      : schedule_(schedule),
        runner_(runner),
        workspace_(workspace),
        shares_(workspace.team.threads() > 1),
        may_be_interrupted_(may_be_interrupted) {
    workspace.waiting_for.Reserve(schedule.counts.size());
    workspace.ready_queue.Reserve(schedule.entries.size());
    workspace.next_local.resize(schedule.entries.size());
    std::atomic<int>* counter = workspace.waiting_for.data();
    for (const int count : schedule.counts) (counter++)->store(count, std::memory_order_relaxed);
  }

  void Work() noexcept override {
    const Schedule::Entry* const entries = schedule_.entries.data();
    const Schedule::Successor* const successors = schedule_.successors.data();
    std::atomic<int>* const counters = workspace_.waiting_for.data();
    const InterruptCheck* const check = may_be_interrupted_ ? InterruptCheck::Current() : nullptr;
    Ready ready;
    if (!roots_taken_) {  // The caller is first, and recruits only after this.
      roots_taken_ = true;
      for (const Schedule::Successor& root : schedule_.roots) MakeReady(root, ready);
    }
    for (int instruction = TakeNext(ready); instruction != kNone; instruction = TakeNext(ready)) {
      if (shares_) RecruitForQueue();
      RunOne(instruction, check);
      const Schedule::Entry entry = entries[instruction];
      for (int i = entry.first_successor; i < entry.end_successor; ++i) {
        const Schedule::Successor& successor = successors[i];
        if (successor.counter < 0 || CountsDownToZero(counters[successor.counter])) MakeReady(successor, ready);
      }
    }
  }

  void RethrowFirstError() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  // One thread's ready instructions. The first stays out of memory, so a chain touches no list.
  struct Ready {
    int next = kNone;
    int stack = kNone;  // Linked through the workspace's next_local.
  };

  // At 1 nobody else will touch the counter, which spares the atomic step.
  static bool CountsDownToZero(std::atomic<int>& counter) {
    return counter.load(std::memory_order_acquire) == 1 || counter.fetch_sub(1, std::memory_order_acq_rel) == 1;
  }

  void MakeReady(const Schedule::Successor& successor, Ready& ready) {
    if (ready.next == kNone) {
      ready.next = successor.instruction;
    } else if (shares_ && successor.worth_sharing) {
      // Each instruction is queued at most once, so the queue never wraps. A place holds its instruction plus 1, or
      // else 0.
      const int place = tail_.fetch_add(1, std::memory_order_relaxed);
      workspace_.ready_queue[place].store(successor.instruction + 1, std::memory_order_release);
    } else {
      workspace_.next_local[successor.instruction] = std::exchange(ready.stack, successor.instruction);
    }
  }

  int TakeNext(Ready& ready) {
    if (ready.next != kNone) return std::exchange(ready.next, kNone);
    const int top = ready.stack;
    if (top == kNone) return PopShared();
    ready.stack = workspace_.next_local[top];
    return top;
  }

  int PopShared() {
    int head = head_.load(std::memory_order_relaxed);
    do {
      if (head >= tail_.load(std::memory_order_relaxed)) return kNone;
    } while (!head_.compare_exchange_weak(head, head + 1, std::memory_order_relaxed));
    // The place is claimed before it is filled. It is left empty for the next run.
    for (Backoff backoff;; backoff.Pause()) {
      if (const int held = workspace_.ready_queue[head].exchange(0, std::memory_order_acquire)) return held - 1;
    }
  }

  void RecruitForQueue() {
    const int queued = tail_.load(std::memory_order_relaxed) - head_.load(std::memory_order_relaxed);
    if (queued > 0) workspace_.team.Recruit(*this, queued);
  }

  void RunOne(int instruction, const InterruptCheck* check) noexcept {
    // An instruction's successors come later in the program, and see this store through the edge.
    if (instruction > first_failed_.load(std::memory_order_relaxed)) return;
    try {
      if (check != nullptr) check->Poll();
      runner_.Run(instruction);
    } catch (...) {
      const std::lock_guard lock(error_mutex_);
      if (instruction > first_failed_.load(std::memory_order_relaxed)) return;
      first_failed_.store(instruction, std::memory_order_relaxed);
      error_ = std::current_exception();
    }
  }

  const Schedule& schedule_;
  Runner& runner_;
  Workspace& workspace_;
  const bool shares_;
  const bool may_be_interrupted_;
  bool roots_taken_ = false;
  std::atomic<int> first_failed_ = INT_MAX;
  std::mutex error_mutex_;
  std::exception_ptr error_;
  alignas(kCacheLineBytes) std::atomic<int> head_ = 0;
  std::atomic<int> tail_ = 0;
};

}  // namespace

void RunInParallel(const Schedule& schedule, Runner& runner, Workspace& workspace, bool may_be_interrupted) {
  ParallelRun run(schedule, runner, workspace, may_be_interrupted);
  workspace.team.Lead(run);
  run.RethrowFirstError();
}

}  // namespace scull::core
