#include "tests/simulated_gpu/simulated_blocks.h"

#include <glog/logging.h>

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <numeric>
#include <random>

#include "platform/memory/allocator.h"

namespace scull::core {
namespace {

using boost::context::fiber;

constexpr int kWarps = kBlockThreads / kWarpThreads;

std::vector<int> Shuffled(int64_t count, std::minstd_rand& engine) {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, engine);
  return order;
}

class FiberBlock final : public BlockSimulator {
 public:
  FiberBlock(const KernelLaunch& launch, std::minstd_rand& engine)
      : launch_(launch), engine_(engine), shared_(launch.shared_bytes + 1) {
    constexpr size_t kStackBytes = 32 << 10;
    for (int thread = 0; thread < kBlockThreads; ++thread) {
      threads_[thread].body =
          fiber(std::allocator_arg, boost::context::fixedsize_stack(kStackBytes), [this, thread](fiber&& scheduler) {
            threads_[thread].scheduler = std::move(scheduler);
            for (; block_ >= 0; Stop(thread, Waiting::kForNextBlock))
              launch_.call_on_host(launch_.body, {static_cast<unsigned>(block_), thread, shared_.data(), this});
            return std::move(threads_[thread].scheduler);
          });
    }
  }
  ~FiberBlock() {
    block_ = -1;
    for (Thread& thread : threads_) thread.body = std::move(thread.body).resume();
  }

  void Run(int block) {
    block_ = block;
    std::memset(shared_.data(), 0xff, shared_.bytes());  // As floats, these are NaNs.
    do {
      any_voted_ = std::exchange(votes_, 0) > 0;
      for (const int warp : Shuffled(kWarps, engine_)) RunToBarrier(warp);
      CHECK(WaitAlike(threads_)) << "only some threads of a block reached a barrier";
    } while (threads_[0].waiting == Waiting::kAtBarrier);
  }

  bool SyncAny(int thread, bool vote) override {
    votes_ += vote ? 1 : 0;
    Stop(thread, Waiting::kAtBarrier);
    return any_voted_;
  }

  uint32_t ShuffleXor(int thread, uint32_t word, int lane_mask) override {
    threads_[thread].offered = word;
    Stop(thread, Waiting::kAtShuffle);
    return threads_[thread ^ lane_mask].shown;
  }

 private:
  enum class Waiting { kAtShuffle, kAtBarrier, kForNextBlock };

  struct Thread {
    fiber body;
    fiber scheduler;
    Waiting waiting = Waiting::kForNextBlock;
    uint32_t offered = 0;
    uint32_t shown = 0;  // What it offered to the last shuffle that its whole warp reached.
  };

  static bool WaitAlike(std::span<const Thread> threads) {
    return std::ranges::count(threads, threads[0].waiting, &Thread::waiting) == std::ssize(threads);
  }

  void Stop(int thread, Waiting waiting) {
    threads_[thread].waiting = waiting;
    threads_[thread].scheduler = std::move(threads_[thread].scheduler).resume();
  }

  void RunToBarrier(int warp) {
    const std::span lanes = std::span(threads_).subspan(static_cast<size_t>(warp) * kWarpThreads, kWarpThreads);
    const std::vector<int> order = Shuffled(kWarpThreads, engine_);
    do {
      for (Thread& lane : lanes) lane.shown = lane.offered;
      for (const int lane : order) lanes[lane].body = std::move(lanes[lane].body).resume();
      CHECK(WaitAlike(lanes)) << "only some threads of a warp reached a shuffle or a barrier";
    } while (lanes[0].waiting == Waiting::kAtShuffle);
  }

  const KernelLaunch& launch_;
  std::minstd_rand& engine_;
  const Memory shared_;
  std::array<Thread, kBlockThreads> threads_;
  int block_ = -1;
  int votes_ = 0;
  bool any_voted_ = false;
};

}  // namespace

void RunBlocks(const KernelLaunch& launch, uint32_t seed) {
  std::minstd_rand engine(seed);
  const std::vector<int> blocks = Shuffled(launch.blocks, engine);
  if (launch.cooperates) {
    FiberBlock threads(launch, engine);
    for (const int block : blocks) threads.Run(block);
    return;
  }
  const std::vector<int> threads = Shuffled(kBlockThreads, engine);
  for (const int block : blocks) {
    for (const int thread : threads)
      launch.call_on_host(launch.body, {static_cast<unsigned>(block), thread, nullptr, nullptr});
  }
}

}  // namespace scull::core
