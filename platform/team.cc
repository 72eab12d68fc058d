#include "platform/team.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <optional>

#include "platform/float_mode.h"
#include "platform/profiler/event.h"
#include "platform/profiler/well_known.h"
#include "platform/scratch.h"

namespace scull::core {
namespace {

// Spare pieces let the others take over from a thread that is late or slow.
constexpr int kMostPiecesPerThread = 8;
constexpr double kSparePieceNs = 4 * kSmallestPieceNs;
constexpr double kWidestRecordedLoop = 127;  // It fits a byte of the file.

// A thread starts on its own lane of neighbouring pieces, so that from op to op it meets the rows in its own cache.
struct alignas(kCacheLineBytes) Lane {
  std::atomic<int64_t> next;
  int64_t end;
};

class Loop final : public Job {
 public:
  Loop(int64_t count, int64_t pieces, int lane_count, FunctionRef<void(int64_t, int64_t)> body)
      : count_(count), pieces_(pieces), lane_count_(lane_count), lanes_(lane_count), body_(body) {
    for (int i = 0; i < lane_count; ++i) {
      new (&lanes_.data()[i]) Lane{pieces * i / lane_count, pieces * (i + 1) / lane_count};
    }
  }

  void Work() noexcept override {
    const FlushScope flush(is_flushing_);
    RunPieces([] {});
  }

  void RunPieces(FunctionRef<void()> before_each) noexcept {
    const int seat = ThreadPool::CurrentSeat();
    for (int i = 0; i < lane_count_; ++i) {
      Lane& lane = lanes_.data()[(seat + i) % lane_count_];
      while (lane.next.load(std::memory_order_relaxed) < lane.end) {
        const int64_t piece = lane.next.fetch_add(1, std::memory_order_relaxed);
        if (piece >= lane.end) break;
        before_each();
        RunPiece(piece);
      }
    }
  }

  void RethrowFirstError() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  void RunPiece(int64_t piece) noexcept {
    try {
      body_(count_ * piece / pieces_, count_ * (piece + 1) / pieces_);
    } catch (...) {
      const std::lock_guard lock(error_mutex_);
      if (error_ && failed_piece_ < piece) return;
      error_ = std::current_exception();
      failed_piece_ = piece;
    }
  }

  const int64_t count_;
  const int64_t pieces_;
  const int lane_count_;
  const Scratch<Lane> lanes_;
  const FunctionRef<void(int64_t, int64_t)> body_;
  const bool is_flushing_ = IsFlushing();  // Results must not depend on who does the work.
  std::mutex error_mutex_;
  std::exception_ptr error_;
  int64_t failed_piece_ = 0;
};

// Tells a report how much of an op threads share, or could. A loop with an item for each thread was cut for them.
void RecordLoop(int64_t count, double item_ns, int threads, std::optional<profiler::Event>& event) {
  static const profiler::NameId kLoop = profiler::Intern(profiler::kLoopName, profiler::EventKind::kDetail);
  const double width = std::min(static_cast<double>(count) * item_ns / kSmallestPieceNs, kWidestRecordedLoop);
  if (width >= 2)
    event.emplace(kLoop).set_outcome(
        static_cast<uint32_t>(count == threads ? width : std::min(width, static_cast<double>(count))));
}

}  // namespace

int64_t Team::Pieces(int64_t count, double item_ns) const {
  if (threads_ == 1) return 1;
  const double total_ns = static_cast<double>(count) * item_ns;
  const auto lanes = static_cast<int64_t>(std::clamp<double>(total_ns / kSmallestPieceNs, 1, threads_));
  const auto each =
      static_cast<int64_t>(std::clamp<double>(total_ns / threads_ / kSparePieceNs, 1, kMostPiecesPerThread));
  return std::max<int64_t>(1, std::min(count, lanes * each));
}

void Team::ParallelFor(int64_t count, double item_ns, FunctionRef<void(int64_t, int64_t)> body) {
  if (count <= 0) return;
  std::optional<profiler::Event> event;
  if (profiler::IsRecording() && pool_ != nullptr) RecordLoop(count, item_ns, threads_, event);
  const int64_t pieces = Pieces(count, item_ns);
  if (pieces == 1) return body(0, count);

  const int lanes = static_cast<int>(std::min<int64_t>(pieces, threads_));
  Loop loop(count, pieces, lanes, body);
  int wanted = lanes - 1;
  loop.RunPieces([&] {
    if (wanted > 0) wanted -= Recruit(loop, wanted);  // Threads that were busy may be idle by now.
  });
  if (loop.HasHelpers()) WithdrawOffers(loop);
  for (Backoff backoff; loop.HasHelpers();) backoff.Pause();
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

void Team::WithdrawOffers(Job& job) {
  leader_.Withdraw(job);
  for (Mailbox& mailbox : pool_->mailboxes()) mailbox.Withdraw(job);
}

}  // namespace scull::core
