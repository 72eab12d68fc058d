#include "platform/collective/place_group.h"

#include <algorithm>
#include <cstring>

#include "platform/error.h"
#include "platform/os/fork.h"
#include "platform/profiler/event.h"
#include "platform/profiler/well_known.h"

namespace scull::core {
namespace {

// All places' copies of it stay in the cache between the sum and its return.
constexpr size_t kChunkElements = 16 << 10;

size_t ChunksOf(const Addend& addend) { return (addend.count + kChunkElements - 1) / kChunkElements; }

// In the order of the places, whoever does it, so results repeat.
void SumChunk(const std::vector<Addend>& addends, size_t chunk) {
  const Addend& first = addends[0];
  const size_t count = std::min(kChunkElements, first.count - chunk * kChunkElements);
  const size_t offset = chunk * kChunkElements * first.element_bytes;
  for (size_t i = 1; i < addends.size(); ++i) first.add(addends[i].data + offset, count, first.data + offset);
  for (size_t i = 1; i < addends.size(); ++i)
    std::memcpy(addends[i].data + offset, first.data + offset, count * first.element_bytes);
}

}  // namespace

class PlaceGroup::Member final : public Communicator {
 public:
  Member(PlaceGroup& group, int index) : group_(group), monitor_(group.monitor_), index_(index) {}

  int index() const override { return index_; }
  int size() const override { return static_cast<int>(group_.members_.size()); }

  void Reset() {
    next_round_ = 0;
    sums_.clear();
  }

  // Does its share of the sums that all have begun by now, and leaves the rest to whoever has to wait.
  void BeginSum(const Addend& addend) override {
    Monitor::Lock lock = monitor_.Enter();
    sums_.push_back({&Arrive(addend), (ChunksOf(addend) + size() - 1) / size()});
    for (Sum& sum : sums_) {
      for (; sum.share > 0 && HasWork(*sum.round); --sum.share) SumNextChunk(lock, *sum.round);
    }
  }

  void FinishSums() override {
    Monitor::Lock lock = monitor_.Enter();
    for (const Sum& sum : sums_) {
      Await(lock, [&] { return sum.round->arrived == size(); });
      while (HasWork(*sum.round)) SumNextChunk(lock, *sum.round);
    }
    for (const Sum& sum : sums_) Await(lock, [&] { return sum.round->chunks_done == ChunksOf(sum.round->addends[0]); });
    sums_.clear();
  }

  std::vector<std::string> AllGather(std::string_view bytes) override {
    Monitor::Lock lock = monitor_.Enter();
    Round& round = Arrive({});
    round.gathered.resize(size());
    round.gathered[index_] = bytes;
    Await(lock, [&] { return round.arrived == size(); });
    lock.unlock();
    return round.gathered;
  }

  void Broadcast(void* data, size_t bytes) override {
    Monitor::Lock lock = monitor_.Enter();
    Round& round = Arrive({static_cast<std::byte*>(data), bytes});
    Await(lock, [&] { return round.arrived == size(); });
    if (index_ != 0 && bytes > 0) WithOthersMemory(lock, [&] { std::memcpy(data, round.addends[0].data, bytes); });
    ++round.left;
    monitor_.NotifyAll();
    if (index_ == 0) Await(lock, [&] { return round.left == size(); });
  }

  void Abandon(const std::string& /*why*/) noexcept override {
    Monitor::Lock lock = monitor_.Enter();
    if (group_.first_failed_ < 0) group_.first_failed_ = index_;
    monitor_.NotifyAll();
    monitor_.Await(lock, [&] { return group_.adding_ == 0; });
  }

 private:
  struct Sum {
    Round* round;
    size_t share;  // Of the chunks, still to do.
  };

  bool HasFailed() const { return group_.first_failed_ >= 0; }

  Round& Arrive(const Addend& addend) {
    if (next_round_ == group_.rounds_.size()) group_.rounds_.emplace_back().addends.assign(size(), addend);
    Round& round = group_.rounds_[next_round_++];
    Require(round.addends[index_].count == addend.count,
            "the places have gradients of {} and {} elements; give parameters sizes that do not depend on the batch",
            round.addends[index_].count, addend.count);
    round.addends[index_] = addend;
    ++round.arrived;
    monitor_.NotifyAll();
    return round;
  }

  bool HasWork(const Round& round) const {
    return !HasFailed() && round.arrived == size() && round.chunks_taken < ChunksOf(round.addends[0]);
  }

  void SumNextChunk(Monitor::Lock& lock, Round& round) {
    const size_t chunk = round.chunks_taken++;
    WithOthersMemory(lock, [&] { SumChunk(round.addends, chunk); });
    ++round.chunks_done;
  }

  void WithOthersMemory(Monitor::Lock& lock, FunctionRef<void()> work) {
    ++group_.adding_;
    lock.unlock();
    work();
    lock.lock();
    --group_.adding_;
    monitor_.NotifyAll();
  }

  void Await(Monitor::Lock& lock, FunctionRef<bool()> condition) {
    if (!condition()) {
      static const profiler::NameId kWait = profiler::Intern(profiler::kPlaceWaitName, profiler::EventKind::kDetail);
      const profiler::Event event(kWait);
      monitor_.Await(lock, [&] { return HasFailed() || condition(); });
    }
    Require(!HasFailed(), "place {} has failed", group_.first_failed_);
  }

  PlaceGroup& group_;
  Monitor& monitor_;
  const int index_;
  size_t next_round_ = 0;
  std::vector<Sum> sums_;
};

PlaceGroup::PlaceGroup(int size) {
  for (int place = 0; place < size; ++place) members_.push_back(std::make_unique<Member>(*this, place));
  const auto dismiss = [this] {
    const Monitor::Lock lock = monitor_.Enter();
    is_stopping_ = true;
    monitor_.NotifyAll();
  };
  const auto forget = [this] {
    ReplaceWithoutDestroying(monitor_);
    runs_ = 0;
  };
  workers_ = std::make_unique<Workers>(
      size, Workers::Callbacks{"scull-place", [this](int place) { Serve(place); }, dismiss, forget});
}

PlaceGroup::~PlaceGroup() = default;

Communicator& PlaceGroup::member(int place) { return *members_[place]; }

void PlaceGroup::RunOnAll(FunctionRef<void(int)> work) {
  {
    const Monitor::Lock lock = monitor_.Enter();
    work_ = &work;
    working_ = static_cast<int>(members_.size());
    ++runs_;
    monitor_.NotifyAll();
  }
  Attempt(0, work);
  Monitor::Lock lock = monitor_.Enter();
  if (working_ > 0) {
    static const profiler::NameId kWait = profiler::Intern(profiler::kPlaceWaitName, profiler::EventKind::kDetail);
    const profiler::Event event(kWait);
    monitor_.Await(lock, [&] { return working_ == 0; });
  }
  rounds_.clear();
  first_failed_ = -1;
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void PlaceGroup::Serve(int place) {
  for (uint64_t runs = 0;; ++runs) {
    Monitor::Lock lock = monitor_.Enter();
    monitor_.Await(lock, [&] { return is_stopping_ || runs_ > runs; });
    if (is_stopping_) return;
    const FunctionRef<void(int)> work = *work_;
    lock.unlock();
    Attempt(place, work);
  }
}

void PlaceGroup::Attempt(int place, FunctionRef<void(int)> work) noexcept {
  std::exception_ptr error;
  members_[place]->Reset();
  try {
    work(place);
  } catch (...) {
    error = std::current_exception();
    members_[place]->Abandon("");
  }
  const Monitor::Lock lock = monitor_.Enter();
  if (first_failed_ == place) error_ = std::move(error);
  --working_;
  monitor_.NotifyAll();
}

}  // namespace scull::core
