#include "platform/threads/team.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <optional>

#include "platform/memory/scratch.h"
#include "platform/os/clock.h"
#include "platform/os/float_mode.h"
#include "platform/profiler/event.h"
#include "platform/profiler/thread_context.h"
#include "platform/profiler/well_known.h"

namespace scull::core {
namespace {

// Spare shards let the others take over from a thread that is late or slow.
constexpr int kMostShardsPerThread = 8;
constexpr double kSpareShardNs = 4 * kSmallestShardNs;
constexpr double kWidestRecordedLoop = 127;  // It fits a byte of the file.

// A thread starts on its own lane of neighbouring shards, so that from op to op it meets the rows in its own cache.
struct alignas(kCacheLineBytes) Lane {
  std::atomic<int64_t> next;
  int64_t end;
};

class Loop final : public Job {
 public:
  Loop(int64_t count, int64_t shards, int lane_count, FunctionRef<void(int64_t, int64_t)> body)
      : count_(count), shards_(shards), lane_count_(lane_count), lanes_(lane_count), body_(body) {
    for (int i = 0; i < lane_count; ++i) {
      new (&lanes_.data()[i]) Lane{shards * i / lane_count, shards * (i + 1) / lane_count};
    }
  }

  void Work() noexcept override {
    const FlushScope flush(is_flushing_);
    RunShards([] {});
    if (!profiler::IsRecording()) return;
    if (const uint64_t ticks = profiler::TakeCpuWait(); ticks > helpers_wait_ticks())
      helpers_wait_ticks_.store(ticks, std::memory_order_relaxed);
  }

  // About the longest for which a helper had no CPU.
  uint64_t helpers_wait_ticks() const { return helpers_wait_ticks_.load(std::memory_order_relaxed); }

  void RunShards(FunctionRef<void()> before_each) noexcept {
    const int worker = ThreadPool::WorkerIndex();
    for (int i = 0; i < lane_count_; ++i) {
      Lane& lane = lanes_.data()[(worker + i) % lane_count_];
      while (lane.next.load(std::memory_order_relaxed) < lane.end) {
        const int64_t shard = lane.next.fetch_add(1, std::memory_order_relaxed);
        if (shard >= lane.end) break;
        before_each();
        RunShard(shard);
      }
    }
  }

  void RethrowFirstError() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  void RunShard(int64_t shard) noexcept {
    try {
      body_(count_ * shard / shards_, count_ * (shard + 1) / shards_);
    } catch (...) {
      const std::lock_guard lock(error_mutex_);
      if (error_ && failed_shard_ < shard) return;
      error_ = std::current_exception();
      failed_shard_ = shard;
    }
  }

  const int64_t count_;
  const int64_t shards_;
  const int lane_count_;
  const Scratch<Lane> lanes_;
  const FunctionRef<void(int64_t, int64_t)> body_;
  const bool is_flushing_ = IsFlushing();  // Results must not depend on who does the work.
  std::atomic<uint64_t> helpers_wait_ticks_ = 0;
  std::mutex error_mutex_;
  std::exception_ptr error_;
  int64_t failed_shard_ = 0;
};

// Tells a report how much of an op threads share, or could. A loop with an item for each thread was cut for them.
void RecordLoop(int64_t count, double item_ns, int threads, std::optional<profiler::Event>& event) {
  static const profiler::NameId kLoop = profiler::Intern(profiler::kLoopName, profiler::EventKind::kDetail);
  const double width = std::min(static_cast<double>(count) * item_ns / kSmallestShardNs, kWidestRecordedLoop);
  event.emplace(kLoop).set_outcome(
      static_cast<uint32_t>(count == threads ? width : std::min(width, static_cast<double>(count))));
}

}  // namespace

int64_t Team::Shards(int64_t count, double item_ns) const {
  if (threads_ == 1) return 1;
  const double total_ns = static_cast<double>(count) * item_ns;
  const auto lanes = static_cast<int64_t>(std::clamp<double>(total_ns / kSmallestShardNs, 1, threads_));
  const auto each =
      static_cast<int64_t>(std::clamp<double>(total_ns / threads_ / kSpareShardNs, 1, kMostShardsPerThread));
  return std::max<int64_t>(1, std::min(count, lanes * each));
}

void Team::ParallelFor(int64_t count, double item_ns, FunctionRef<void(int64_t, int64_t)> body) {
  if (count <= 0) return;
  if (IsShort(static_cast<double>(count) * item_ns)) return body(0, count);
  std::optional<profiler::Event> event;
  if (profiler::IsRecording() && pool_ != nullptr) RecordLoop(count, item_ns, threads_, event);
  const int64_t shards = Shards(count, item_ns);
  if (shards == 1) return body(0, count);

  const int lanes = static_cast<int>(std::min<int64_t>(shards, threads_));
  Loop loop(count, shards, lanes, body);
  int wanted = lanes - 1;
  int64_t own_shards = 0;
  loop.RunShards([&] {
    ++own_shards;
    if (wanted > 0) wanted -= Recruit(loop, wanted);  // Threads that were busy may be idle by now.
  });
  const bool lacked_a_helper = loop.HasHelpers() && WithdrawOffers(loop);
  const uint64_t join_ticks = event && loop.HasHelpers() ? Ticks() : 0;
  for (Backoff backoff; loop.HasHelpers();) backoff.Pause();
  if (event && (lacked_a_helper || loop.helpers_wait_ticks() > 0)) {
    const double fair_shards = static_cast<double>(shards) / std::min(lanes - wanted, pool_->cpus());
    const double extra_share = 1 - fair_shards / std::max(fair_shards, static_cast<double>(own_shards));
    profiler::RecordWaitForHelpers({loop.helpers_wait_ticks(), lacked_a_helper, extra_share, join_ticks});
  }
  loop.RethrowFirstError();
}

int Team::Recruit(Job& job, int wanted) {
  if (threads_ == 1 || works_alone_) return 0;
  int found = leader_.Offer(job) ? 1 : 0;
  for (Mailbox& mailbox : pool_->mailboxes()) {
    if (found >= wanted) break;
    if (mailbox.Offer(job)) ++found;
  }
  return found;
}

void Team::Lead(Job& job) {
  job.Work();
  if (!job.HasHelpers()) return;
  static const profiler::NameId kWait = profiler::Intern(profiler::kWaitName, profiler::EventKind::kDetail);
  const profiler::Event event(kWait);
  WithdrawOffers(job);
  leader_.Open();
  for (Backoff backoff; job.HasHelpers();) {
    if (leader_.ServeOffer()) {
      backoff = Backoff();
    } else if (backoff.tired()) {
      // A nap needs no waking, so the last helper never has to touch a run that may already be over.
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    } else {
      backoff.Pause();
    }
  }
  leader_.Close();  // Only the job's helpers make offers here, and they have left.
}

bool Team::WithdrawOffers(Job& job) {
  bool any = leader_.Withdraw(job);
  for (Mailbox& mailbox : pool_->mailboxes()) any |= mailbox.Withdraw(job);
  return any;
}

}  // namespace scull::core
