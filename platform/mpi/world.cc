#include "platform/mpi/world.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "platform/collective/launcher.h"
#include "platform/error.h"
#include "platform/limits.h"
#include "platform/os/clock.h"
#include "platform/os/machine.h"
#include "platform/text.h"

namespace scull::core {
namespace {

constexpr int kNoticeTag = 1;
constexpr std::chrono::microseconds kNap(50);
// Ranks that keep step wait for less. Yielding would be no gentler: on a busy core, each call costs a whole time slice.
constexpr int64_t kLongestSpinNs = 300'000;
constexpr int64_t kLongestTellingNs = 1'000'000'000;
// mpirun leaves a second between SIGTERM and SIGKILL, and rank 0 has yet to save.
constexpr int64_t kLongestLastWaitNs = 250'000'000;
constexpr int64_t kLongestLastTellingNs = 20'000'000;

}  // namespace

MpiWorld::MpiWorld(std::function<bool()> wants_stop)
    : wants_stop_(std::move(wants_stop)), longest_wait_s_(LimitOf(Limit::kRankWaitSeconds)) {
  int is_initialised = 0;
  int level = MPI_THREAD_SINGLE;
  MPI_Initialized(&is_initialised);
  owns_mpi_ = is_initialised == 0;
  Check(owns_mpi_ ? MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level) : MPI_Query_thread(&level),
        "MPI_Init_thread");
  Require(level >= (owns_mpi_ ? MPI_THREAD_SERIALIZED : MPI_THREAD_MULTIPLE),
          "MPI may not be called from scull's threads; start it with MPI_THREAD_MULTIPLE, or leave that to scull");
  Check(MPI_Comm_dup(MPI_COMM_WORLD, &comm_), "MPI_Comm_dup");
  MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN);
  MPI_Comm_rank(comm_, &rank_);
  MPI_Comm_size(comm_, &size_);
  RankLaunch launch = ExpectedLaunch().value();
  Require(rank_ == launch.rank && (size_ == launch.ranks || launch.ranks == 0),
          "the launcher made this process rank {}{}, but MPI finds rank {} of {}; use the mpirun of the MPI that scull "
          "was built with, "
          "or set SCULL_MPI=0 to run the ranks apart",
          launch.rank, launch.ranks == 0 ? "" : fmt::format(" of {}", launch.ranks), rank_, size_);
  if (!CurrentLaunch()) {
    MPI_Comm machine = MPI_COMM_NULL;
    Check(MPI_Comm_split_type(comm_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &machine), "MPI_Comm_split_type");
    MPI_Comm_rank(machine, &launch.local_rank);
    MPI_Comm_size(machine, &launch.local_ranks);
    MPI_Comm_free(&machine);
    launch.ranks = size_;
    SetCurrentLaunch(launch);
  }
  Listen();
}

void MpiWorld::Check(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  Abandon(fmt::format("{} failed: {}; check the network and the other machines", call, text.data()));
  throw Error(failure_);
}

void MpiWorld::RequireIntact() const {
  Require(failure_.empty(), "the job cannot go on, and must be started again: {}", failure_);
}

void MpiWorld::BeginRound() {
  RequireIntact();
  ++rounds_;
}

void MpiWorld::Break(const std::string& why) {
  failure_ = why;
  throw Error(why);
}

void MpiWorld::Listen() {
  Check(MPI_Irecv(&incoming_, sizeof(incoming_), MPI_BYTE, MPI_ANY_SOURCE, kNoticeTag, comm_, &listening_),
        "MPI_Irecv");
}

void MpiWorld::ReadNotices() {
  for (int has_one = 0; MPI_Test(&listening_, &has_one, MPI_STATUS_IGNORE) == MPI_SUCCESS && has_one != 0; Listen()) {
    if (incoming_.kind == Notice::kFailed) Break(incoming_.text.data());
    if (incoming_.kind == Notice::kLeft) departures_.push_back(incoming_);
    if (incoming_.kind == Notice::kWrote) writes_.push_back(incoming_.rounds);
  }
  // Those from before this round are of files that rank 0 alone asked for.
  std::erase_if(writes_, [this](uint64_t round) { return round < rounds_; });
  for (const Notice& departure : departures_) {
    if (departure.rounds >= rounds_) continue;
    Break(fmt::format("rank {} has ended while rank {} goes on; run the same steps on every rank", departure.rank,
                      rank_));
  }
}

void MpiWorld::Tell(Notice::Kind kind, const std::string& text) {
  outgoing_ = {kind, rank_, rounds_, {}};
  text.copy(outgoing_.text.data(), outgoing_.text.size() - 1);
  std::vector<MPI_Request> requests(size_, MPI_REQUEST_NULL);
  for (int other = 0; other < size_; ++other) {
    if (other != rank_) MPI_Isend(&outgoing_, sizeof(outgoing_), MPI_BYTE, other, kNoticeTag, comm_, &requests[other]);
  }
  const int64_t start_ns = SteadyNanoseconds();
  const int64_t longest_ns = wants_stop_() ? kLongestLastTellingNs : kLongestTellingNs;
  int are_sent = 0;
  while (MPI_Testall(size_, requests.data(), &are_sent, MPI_STATUSES_IGNORE) == MPI_SUCCESS && are_sent == 0 &&
         SteadyNanoseconds() - start_ns < longest_ns) {
    std::this_thread::sleep_for(kNap);
  }
}

void MpiWorld::WaitUntil(FunctionRef<bool()> is_done, FunctionRef<bool()> is_urgent) {
  const int64_t start_ns = SteadyNanoseconds();
  int64_t relaxed_ns = start_ns;
  while (!is_done()) {
    ReadNotices();
    const int64_t now_ns = SteadyNanoseconds();
    const bool is_relaxed = !is_urgent();
    if (is_relaxed) relaxed_ns = now_ns;
    if (is_relaxed || now_ns - relaxed_ns > kLongestSpinNs) std::this_thread::sleep_for(kNap);
    if (rank_ == 0 && now_ns - start_ns > kLongestLastWaitNs && wants_stop_()) {
      Abandon("a signal stopped the job while it waited for the other ranks");
      throw Error(failure_);
    }
    if ((now_ns - start_ns) / 1'000'000'000 >= longest_wait_s_) {
      Abandon(fmt::format("it waited for the other ranks past {}", DescribeLimit(Limit::kRankWaitSeconds)));
      throw Error(failure_);
    }
  }
}

void MpiWorld::Await(MPI_Request& request, FunctionRef<bool()> is_urgent) {
  const auto is_done = [&] {
    int done = 0;
    Check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
    return done != 0;
  };
  WaitUntil(is_done, is_urgent);
}

void MpiWorld::Await(MPI_Request& request) {
  Await(request, [] { return true; });
}

void MpiWorld::AnnounceWrite() {
  if (failure_.empty()) Tell(Notice::kWrote, "");
}

void MpiWorld::AwaitWrite() {
  RequireIntact();
  ReadNotices();  // It drops the writes of earlier rounds.
  const auto is_written = [this] {
    if (writes_.empty() && std::ranges::count(departures_, 0, &Notice::rank) > 0)
      Break(fmt::format("rank {} waits for a file that rank 0 has not saved; save on all ranks, or on rank 0", rank_));
    return !writes_.empty();
  };
  WaitUntil(is_written, [] { return false; });
  writes_.erase(writes_.begin());
}

void MpiWorld::Abandon(const std::string& why) noexcept {
  if (!failure_.empty()) return;
  failure_ = fmt::format("rank {} on {} failed: {}", rank_, Printable(HostName()), why);
  if (comm_ != MPI_COMM_NULL) Tell(Notice::kFailed, failure_);
}

void MpiWorld::Leave(int exit_status) noexcept {
  if (!failure_.empty()) return;
  int is_finalised = 0;
  MPI_Finalized(&is_finalised);
  if (is_finalised != 0) return;
  if (exit_status != 0) Abandon(fmt::format("it exited with status {}", exit_status));
  if (!failure_.empty()) return;  // mpirun ends the job when a rank leaves without shutting MPI down.
  try {
    Tell(Notice::kLeft, "");
    for (ReadNotices(); std::ssize(departures_) < size_ - 1; ReadNotices()) std::this_thread::sleep_for(20 * kNap);
  } catch (const Error&) {
    return;  // The rank that failed reports it.
  }
  MPI_Cancel(&listening_);
  MPI_Wait(&listening_, MPI_STATUS_IGNORE);
  if (owns_mpi_) MPI_Finalize();
}

}  // namespace scull::core
