#include "framework/executor/parallel_run.h"

#include <climits>
#include <exception>

namespace scull::core {
namespace {

constexpr int kNone = -1;

// A thread keeps a stack of its own for the nodes that it makes ready, and shares a node only when it has another to
// go on with. Nobody leaves while the shared queue holds anything, so the run is over when all have left.
class ParallelRun final : public Job {
 public:
  ParallelRun(const Schedule& schedule, StepRunner& runner, Workspace& workspace)
      : schedule_(schedule), runner_(runner), workspace_(workspace), shares_(workspace.team.threads() > 1) {
    const size_t count = schedule.nodes.size();
    workspace.waiting_for.Reserve(count);
    workspace.ready_queue.Reserve(count);
    workspace.next_local.resize(count);
    for (size_t node = 0; node < count; ++node) {
      workspace.waiting_for[node].store(schedule.nodes[node].predecessors, std::memory_order_relaxed);
      workspace.ready_queue[node].store(kNone, std::memory_order_relaxed);
    }
  }

  void Work() noexcept override {
    int local = kNone;
    if (!roots_taken_) {  // The caller is first, and recruits only after this.
      roots_taken_ = true;
      for (const int root : schedule_.roots) MakeReady(root, local);
    }
    while (local != kNone || PopShared(local)) {
      const int node = local;
      local = workspace_.next_local[node];
      if (const int queued = tail_.load(std::memory_order_relaxed) - head_.load(std::memory_order_relaxed);
          queued > 0) {
        workspace_.team.Recruit(*this, queued);
      }
      RunNode(node);
      const Schedule::Entry& entry = schedule_.nodes[node];
      for (int i = entry.first_successor; i < entry.end_successor; ++i) {
        const int successor = schedule_.successors[i];
        if (IsLastPredecessor(successor)) MakeReady(successor, local);
      }
    }
  }

  void RethrowFirstError() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  bool IsLastPredecessor(int node) {
    std::atomic<int>& waiting_for = workspace_.waiting_for[node];
    // At 1 nobody else will touch the counter, so a chain needs no atomic step.
    return waiting_for.load(std::memory_order_acquire) == 1 || waiting_for.fetch_sub(1, std::memory_order_acq_rel) == 1;
  }

  void MakeReady(int node, int& local) {
    if (shares_ && local != kNone && schedule_.nodes[node].worth_sharing) {
      // Each node is queued at most once, so the queue never wraps.
      workspace_.ready_queue[tail_.fetch_add(1, std::memory_order_relaxed)].store(node, std::memory_order_release);
    } else {
      workspace_.next_local[node] = std::exchange(local, node);
    }
  }

  bool PopShared(int& local) {
    int head = head_.load(std::memory_order_relaxed);
    do {
      if (head >= tail_.load(std::memory_order_relaxed)) return false;
    } while (!head_.compare_exchange_weak(head, head + 1, std::memory_order_relaxed));
    // The place is claimed before it is filled.
    for (Backoff backoff; (local = workspace_.ready_queue[head].load(std::memory_order_acquire)) == kNone;) {
      backoff.Pause();
    }
    workspace_.next_local[local] = kNone;
    return true;
  }

  void RunNode(int node) noexcept {
    // A node's successors come later in the program, and see this store through the edge.
    if (node > first_failed_.load(std::memory_order_relaxed)) return;
    try {
      runner_.Run(node);
    } catch (...) {
      const std::lock_guard lock(error_mutex_);
      if (node > first_failed_.load(std::memory_order_relaxed)) return;
      first_failed_.store(node, std::memory_order_relaxed);
      error_ = std::current_exception();
    }
  }

  const Schedule& schedule_;
  StepRunner& runner_;
  Workspace& workspace_;
  const bool shares_;
  bool roots_taken_ = false;
  std::atomic<int> first_failed_ = INT_MAX;
  std::mutex error_mutex_;
  std::exception_ptr error_;
  alignas(kCacheLineBytes) std::atomic<int> head_ = 0;
  std::atomic<int> tail_ = 0;
};

}  // namespace

void RunInParallel(const Schedule& schedule, StepRunner& runner, Workspace& workspace) {
  ParallelRun run(schedule, runner, workspace);
  workspace.team.Lead(run);
  run.RethrowFirstError();
}

}  // namespace scull::core
