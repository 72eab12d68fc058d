#include "platform/mpi/sum_queue.h"

#include <pthread.h>

#include <algorithm>

#include "platform/error.h"
#include "platform/os/fork.h"
#include "platform/profiler/event.h"
#include "platform/profiler/well_known.h"

namespace scull::core {
namespace {

// Bounds the memory for the others' parts, and keeps MPI's counts within an int.
constexpr size_t kSegmentBytes = size_t{16} << 20;

}  // namespace

SumQueue::SumQueue(MpiWorld& world) : world_(world) {
  std::thread([this] { Serve(); }).detach();
}

void SumQueue::Add(const Addend& addend) {
  {
    const std::lock_guard lock(mutex_);
    queue_.push_back(addend);
  }
  changed_.notify_all();
}

void SumQueue::Finish() {
  std::unique_lock lock(mutex_);
  if (!queue_.empty()) {
    static const profiler::NameId kWait = profiler::Intern(profiler::kRankWaitName, profiler::EventKind::kDetail);
    const profiler::Event event(kWait);
    is_awaited_ = true;
    changed_.wait(lock, [this] { return queue_.empty(); });
    is_awaited_ = false;
  }
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void SumQueue::Drop(const std::string& why) noexcept {
  std::unique_lock lock(mutex_);
  why_dropped_ = why;
  is_dropped_ = true;
  changed_.wait(lock, [this] { return queue_.empty(); });
  error_ = nullptr;
}

void SumQueue::ForgetThread() {
  ReplaceWithoutDestroying(mutex_);
  ReplaceWithoutDestroying(changed_);
  ReplaceWithoutDestroying(queue_);
}

void SumQueue::Serve() {
  pthread_setname_np(pthread_self(), "scull-mpi");
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return !queue_.empty(); });
    const Addend addend = queue_.front();
    lock.unlock();
    std::exception_ptr error;
    try {
      Sum(addend);
    } catch (const std::exception& failure) {
      world_.Abandon(failure.what());
      error = std::current_exception();
    }
    lock.lock();
    if (!error_) error_ = error;
    queue_.pop_front();
    if (queue_.empty()) changed_.notify_all();
  }
}

void SumQueue::Sum(const Addend& addend) {
  static const profiler::NameId kInFlight = profiler::Intern(profiler::kInFlightName, profiler::EventKind::kDetail);
  const profiler::Event event(kInFlight);
  world_.BeginRound();
  const size_t most = kSegmentBytes / addend.element_bytes;
  for (size_t done = 0; done < addend.count; done += most) {
    SumSegment({addend.data + done * addend.element_bytes, std::min(most, addend.count - done), addend.element_bytes,
                addend.add});
  }
}

// Each rank collects and sums one slice, and then all are handed round. MPI_Iallreduce takes over twice as long in
// Open MPI 4, which sends whole arrays up and down a tree, and MPI_Allreduce could not be given up.
void SumQueue::SumSegment(const Addend& segment) {
  const int ranks = world_.size();
  const int me = world_.rank();
  const auto start_of = [&](int rank) {
    return static_cast<int>(segment.count * rank / ranks * segment.element_bytes);
  };
  const int own_bytes = start_of(me + 1) - start_of(me);
  std::vector<int> starts(ranks);
  std::vector<int> sizes(ranks);
  std::vector<int> part_starts(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    starts[rank] = start_of(rank);
    sizes[rank] = start_of(rank + 1) - start_of(rank);
    part_starts[rank] = own_bytes * (rank > me ? rank - 1 : rank);
  }
  std::vector<int> sent = sizes;
  std::vector<int> received(ranks, own_bytes);
  sent[me] = received[me] = 0;
  parts_.Reserve(static_cast<size_t>(own_bytes) * (ranks - 1));

  MPI_Request request = MPI_REQUEST_NULL;
  world_.Check(MPI_Ialltoallv(segment.data, sent.data(), starts.data(), MPI_BYTE, parts_.data(), received.data(),
                              part_starts.data(), MPI_BYTE, world_.comm(), &request),
               "MPI_Ialltoallv");
  Await(request);
  for (int part = 0; part < ranks - 1; ++part) {
    segment.add(parts_.data<std::byte>() + static_cast<size_t>(part) * own_bytes, own_bytes / segment.element_bytes,
                segment.data + starts[me]);
  }
  world_.Check(MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_BYTE, segment.data, sizes.data(), starts.data(), MPI_BYTE,
                               world_.comm(), &request),
               "MPI_Iallgatherv");
  Await(request);
}

void SumQueue::Await(MPI_Request& request) {
  world_.Await(request, [this] {
    if (is_dropped_) throw Error(why_dropped_);
    return is_awaited_.load();
  });
}

}  // namespace scull::core
