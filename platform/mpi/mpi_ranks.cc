// The plug-in's entry point, and the calls that return only when all ranks have made them.
#include <algorithm>
#include <climits>
#include <cstdlib>
#include <numeric>

#include "platform/collective/ranks.h"
#include "platform/error.h"
#include "platform/mpi/sum_queue.h"
#include "platform/os/clock.h"
#include "platform/os/fork.h"
#include "platform/profiler/event.h"
#include "platform/profiler/recording.h"
#include "platform/profiler/well_known.h"

namespace scull::core {
namespace {

constexpr uint64_t kStopBit = uint64_t{1} << 63;  // Travels with a size, so asking costs no round of its own.
constexpr int kClockTag = 2;
constexpr int kClockTrips = 6;
// Clocks are measured once a second, but for at most a thousandth of the time.
constexpr int64_t kShortestClockPeriodNs = 1'000'000'000;
constexpr int64_t kClockPeriodOverCost = 1000;

int64_t NowNs() { return TicksToNanoseconds(Ticks()); }

class MpiRanks final : public Ranks {
 public:
  MpiRanks() {
    on_exit(Leave, this);
    WatchForks(this, [this] {
      world_.Disown();
      sums_.ForgetThread();
    });
  }

  int index() const override { return world_.rank(); }
  int size() const override { return world_.size(); }

  void BeginSum(const Addend& addend) override { sums_.Add(addend); }
  void FinishSums() override { sums_.Finish(); }

  std::vector<std::string> AllGather(std::string_view bytes) override {
    const profiler::Event event = BeginRound();
    const uint64_t own_size = bytes.size() | (WantsStop() ? kStopBit : 0);
    std::vector<uint64_t> wide_sizes(size());
    Complete(MPI_Iallgather(&own_size, 1, MPI_UINT64_T, wide_sizes.data(), 1, MPI_UINT64_T, world_.comm(), &request_),
             "MPI_Iallgather");
    for (uint64_t& each : wide_sizes) {
      if ((each & kStopBit) != 0) AgreeToStop();
      each &= ~kStopBit;
    }
    const uint64_t total = std::accumulate(wide_sizes.begin(), wide_sizes.end(), uint64_t{0});
    Require(total <= INT_MAX, "the ranks' fetches or sparse gradients pass 2 GiB together; use a smaller batch");
    const std::vector<int> sizes(wide_sizes.begin(), wide_sizes.end());
    std::vector<int> starts(size());
    std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), 0);
    std::string all(total, '\0');
    if (total > 0) {
      Complete(MPI_Iallgatherv(bytes.data(), sizes[index()], MPI_BYTE, all.data(), sizes.data(), starts.data(),
                               MPI_BYTE, world_.comm(), &request_),
               "MPI_Iallgatherv");
    }
    std::vector<std::string> parts(size());
    for (int rank = 0; rank < size(); ++rank) parts[rank] = all.substr(starts[rank], sizes[rank]);
    return parts;
  }

  void Broadcast(void* data, size_t bytes) override {
    constexpr size_t kMostBytes = size_t{1} << 30;
    const profiler::Event event = BeginRound();
    for (size_t done = 0; done < bytes; done += kMostBytes) {
      Complete(MPI_Ibcast(static_cast<char*>(data) + done, static_cast<int>(std::min(kMostBytes, bytes - done)),
                          MPI_BYTE, 0, world_.comm(), &request_),
               "MPI_Ibcast");
    }
  }

  void Abandon(const std::string& why) noexcept override {
    sums_.Drop(why);
    world_.Abandon(why);
  }

  bool AreClocksStale() const override { return NowNs() >= next_measurement_ns_; }

  // Each rank in turn asks rank 0 for the time. The answer is taken to be from the middle of the quickest round trip.
  void MeasureClocks() override {
    const profiler::Event event = BeginRound();
    const int64_t start_ns = NowNs();
    profiler::ClockReading best{start_ns, start_ns, index() == 0 ? 0 : INT64_MAX};
    for (int trip = 0; trip < kClockTrips * (index() == 0 ? size() - 1 : 1); ++trip) {
      if (index() == 0) {
        Receive(1 + trip / kClockTrips);
        Send(1 + trip / kClockTrips, NowNs());
        continue;
      }
      const int64_t asked_ns = NowNs();
      Send(0, 0);
      const int64_t job_ns = Receive(0);
      if (const int64_t half_ns = (NowNs() - asked_ns) / 2; half_ns < best.error_ns)
        best = {asked_ns + half_ns, job_ns, half_ns};
    }
    profiler::AddClockReading(best);
    next_measurement_ns_ = start_ns + std::max(kShortestClockPeriodNs, kClockPeriodOverCost * (NowNs() - start_ns));
  }

  void WriteOnFirst(FunctionRef<void()> write) override {
    if (index() != 0) return world_.AwaitWrite();
    write();  // Also after a failure, when a checkpoint is wanted most.
    world_.AnnounceWrite();
  }

 private:
  static void Leave(int status, void* self) {
    auto& ranks = *static_cast<MpiRanks*>(self);
    ranks.sums_.Drop("it exited in the middle of a step");
    ranks.world_.Leave(status);
  }

  profiler::Event BeginRound() {
    static const profiler::NameId kWait = profiler::Intern(profiler::kRankWaitName, profiler::EventKind::kDetail);
    sums_.Finish();
    world_.BeginRound();
    return profiler::Event(kWait);
  }

  void Complete(int status, const char* call) {
    world_.Check(status, call);
    world_.Await(request_);
  }

  void Send(int rank, int64_t value) {
    Complete(MPI_Isend(&value, 1, MPI_INT64_T, rank, kClockTag, world_.comm(), &request_), "MPI_Isend");
  }

  int64_t Receive(int rank) {
    int64_t value = 0;
    Complete(MPI_Irecv(&value, 1, MPI_INT64_T, rank, kClockTag, world_.comm(), &request_), "MPI_Irecv");
    return value;
  }

  MpiWorld world_{[this] { return WantsStop(); }};
  SumQueue sums_{world_};
  MPI_Request request_ = MPI_REQUEST_NULL;
  int64_t next_measurement_ns_ = 0;
};

}  // namespace
}  // namespace scull::core

extern "C" [[gnu::visibility("default")]] scull::core::Ranks* ScullJoinRanks() { return new scull::core::MpiRanks; }
