// The threads that one run may use: the pool's workers, and the run's caller whenever it has nothing else to do.
// A kernel shares a loop among them by giving its length and a rough time for one item:
//
//   ctx.team().ParallelFor(rows, row_ns, [&](int64_t begin, int64_t end) { ... });
#pragma once

#include <cstdint>

#include "platform/function_ref.h"
#include "platform/threads/thread_pool.h"

namespace scull::core {

// Work under this is not worth another thread: the hand-off and the moved cache lines cost as much.
inline constexpr double kSmallestSharedNs = 2500;
// A shard of a loop must be larger, since its neighbours in the graph want the same data on one core.
inline constexpr double kSmallestShardNs = 6000;
// Running ops in order keeps each thread on the rows in its own cache, and needs less memory, so it wins a near tie.
inline constexpr double kRequiredGainOverOrder = 1.15;

// Whether an op is too short for its own loops to be shared.
inline bool IsShort(double op_ns) { return op_ns < 2 * kSmallestShardNs; }

class Team {
 public:
  Team() = default;  // The calling thread alone.
  explicit Team(ThreadPool& pool) : pool_(&pool), threads_(pool.threads()) {}

  int threads() const { return threads_; }
  // Runs on the caller alone. Loops are split as usual, so results do not change.
  void set_works_alone(bool alone) { works_alone_ = alone; }
  bool works_alone() const { return works_alone_; }

  // Calls body(begin, end) on shards of [0, count), given a rough time for one item. The shards depend only on the
  // arguments and the thread budget, never on who is idle. If shards throw, the first one's error is rethrown.
  void ParallelFor(int64_t count, double item_ns, FunctionRef<void(int64_t, int64_t)> body);

  // How many shards ParallelFor would make.
  int64_t Shards(int64_t count, double item_ns) const;

  // Offers `job` to idle threads, and returns how many of the `wanted` it found.
  int Recruit(Job& job, int wanted);

  // For the run's caller: does `job`, then helps the others with their loops until all have left it.
  void Lead(Job& job);

 private:
  // Returns whether there was any.
  bool WithdrawOffers(Job& job);

  ThreadPool* pool_ = nullptr;
  int threads_ = 1;
  bool works_alone_ = false;
  Mailbox leader_;
};

}  // namespace scull::core
