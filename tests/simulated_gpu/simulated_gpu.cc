#include "tests/simulated_gpu/simulated_gpu.h"

#include <glog/logging.h>

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <random>
#include <thread>
#include <utility>

#include "operators/builtin_ops.h"
#include "operators/cuda/cuda_kernels.h"
#include "platform/clock.h"
#include "platform/cuda/cuda_device.h"
#include "platform/error.h"

namespace scull::core {
namespace {

using Kind = profiler::DeviceActivity::Kind;

// Runs its work in order, later and after random delays.
class SimulatedStream {
 public:
  SimulatedStream() : thread_([this] { Serve(); }) {}
  ~SimulatedStream() {
    Queue(nullptr);
    thread_.join();
  }

  void Queue(std::function<void()> work) {
    const std::lock_guard lock(mutex_);
    queue_.push_back(std::move(work));
    changed_.notify_all();
  }

  void Wait() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return queue_.empty(); });
  }

 private:
  void Serve() {
    std::minstd_rand engine(1);
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [this] { return !queue_.empty(); });
      const std::function<void()> work = std::move(queue_.front());
      if (!work) return;
      lock.unlock();
      if (engine() % 4 == 0) std::this_thread::sleep_for(std::chrono::microseconds(engine() % 100));
      work();
      lock.lock();
      queue_.pop_front();
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> queue_;
  std::thread thread_;
};

// Memory of one kind, which starts as NaNs.
class Heap {
 public:
  void* Allocate(size_t bytes) {
    Memory memory(bytes);
    std::memset(memory.data(), 0xff, bytes);
    const std::lock_guard lock(mutex_);
    used_ += bytes;
    char* start = memory.data<char>();
    blocks_[start] = std::move(memory);
    return start;
  }
  void Free(void* data) {
    const std::lock_guard lock(mutex_);
    used_ -= blocks_.extract(static_cast<char*>(data)).mapped().bytes();
  }
  bool Holds(const void* data, size_t bytes) {
    const std::lock_guard lock(mutex_);
    const char* start = static_cast<const char*>(data);
    auto block = blocks_.upper_bound(start);
    if (block == blocks_.begin()) return false;
    --block;
    return start + bytes <= block->first + block->second.bytes();
  }
  size_t used() const { return used_; }

 private:
  std::mutex mutex_;
  std::map<const char*, Memory> blocks_;
  std::atomic<size_t> used_ = 0;
};

// Written from cuBLAS's documentation: element (row, column) of a matrix is at row + column * ld.
void ColumnMajorGemm(const SgemmCall& call) {
  for (int64_t column = 0; column < call.n; ++column) {
    for (int64_t row = 0; row < call.m; ++row) {
      double sum = 0;
      for (int64_t i = 0; i < call.k; ++i) {
        sum += double{call.a[call.transpose_a ? i + row * call.lda : row + i * call.lda]} *
               call.b[call.transpose_b ? column + i * call.ldb : i + column * call.ldb];
      }
      call.c[row + column * call.ldc] = static_cast<float>(call.alpha * sum);
    }
  }
}

thread_local uint32_t pushed_launch = 0;

class SimulatedApi final : public CudaApi {
 public:
  explicit SimulatedApi(const SimulatedGpuOptions& options) : options_(options) {}

  std::string DeviceName() const override { return "simulated"; }
  void MakeCurrent() override {}

  void* Malloc(size_t bytes) override {
    Require(device_.used() + bytes <= options_.memory_bytes, "out of memory on the simulated GPU");
    return device_.Allocate(bytes);
  }
  void Free(void* data) noexcept override {
    if (stream_) stream_->Wait();
    device_.Free(data);
  }
  void* MallocPinned(size_t bytes) override { return pinned_.Allocate(bytes); }
  void FreePinned(void* data) noexcept override { pinned_.Free(data); }

  Stream CreateStream() override { return &stream_.emplace(); }
  void DestroyStream(Stream /*stream*/) noexcept override { stream_.reset(); }
  void Synchronize(Stream stream) override { static_cast<SimulatedStream*>(stream)->Wait(); }

  void MemcpyAsync(void* to, const void* from, size_t bytes, CopyDirection direction, Stream stream) override {
    CHECK((direction == CopyDirection::kToHost ? pinned_ : device_).Holds(to, bytes));
    CHECK((direction == CopyDirection::kToDevice ? pinned_ : device_).Holds(from, bytes));
    Queue(stream, Kind::kCopy, [=] { std::memcpy(to, from, bytes); });
  }

  void Launch(const KernelLaunch& launch, Stream stream) override {
    const auto body = std::make_shared<Memory>(launch.body_bytes);
    std::memcpy(body->data(), launch.body, launch.body_bytes);
    // Backwards, since a body may not rely on the order of the indices.
    Queue(stream, Kind::kKernel, [=] {
      for (int64_t index = launch.count - 1; index >= 0; --index) launch.call_on_host(body->data(), index);
    });
  }

  void Sgemm(const SgemmCall& call, Stream stream) override {
    const auto check = [this](const float* matrix, int rows, int columns, int ld) {
      CHECK_GE(ld, std::max(rows, 1));
      CHECK(device_.Holds(matrix, (static_cast<size_t>(ld) * (columns - 1) + rows) * sizeof(float)));
    };
    check(call.a, call.transpose_a ? call.k : call.m, call.transpose_a ? call.m : call.k, call.lda);
    check(call.b, call.transpose_b ? call.n : call.k, call.transpose_b ? call.k : call.n, call.ldb);
    check(call.c, call.m, call.n, call.ldc);
    Queue(stream, Kind::kKernel, [call, time = options_.gemm_time] {
      ColumnMajorGemm(call);
      std::this_thread::sleep_for(time);
    });
  }

  void StartTracing() override {
    Require(options_.has_cupti, "the simulated GPU has no CUPTI");
    tracing_ = true;
  }

  // Activities come out of order, and a flush before their links.
  TraceRecords FlushTracing(bool stop) override {
    if (stop) tracing_ = false;
    const std::lock_guard lock(records_mutex_);
    TraceRecords out = std::exchange(records_, {});
    std::ranges::reverse(out.activities);
    std::swap(out.links, held_links_);
    if (stop) out.links.insert(out.links.end(), held_links_.begin(), held_links_.end());
    return out;
  }
  void PushLaunch(uint32_t launch) noexcept override { pushed_launch = launch; }
  void PopLaunch() noexcept override { pushed_launch = 0; }

 private:
  void Queue(Stream stream, Kind kind, std::function<void()> work) {
    const uint32_t correlation = tracing_ ? ++last_correlation_ : 0;
    if (correlation != 0 && pushed_launch != 0) {
      const std::lock_guard lock(records_mutex_);
      records_.links.push_back({correlation, pushed_launch});
    }
    static_cast<SimulatedStream*>(stream)->Queue([this, kind, correlation, work = std::move(work)] {
      const int64_t start = TicksToNanoseconds(Ticks());
      work();
      const int64_t end = TicksToNanoseconds(Ticks()) + 1;
      const std::lock_guard lock(records_mutex_);
      if (correlation == 0) return;
      records_.activities.push_back(
          {{.kind = kind, .name = "work", .stream = 1, .start_ns = start, .end_ns = end}, correlation});
    });
  }

  const SimulatedGpuOptions options_;
  Heap device_;
  Heap pinned_;
  std::atomic<bool> tracing_ = false;
  uint32_t last_correlation_ = 0;
  std::mutex records_mutex_;
  TraceRecords records_;
  std::vector<TraceRecords::Link> held_links_;
  std::optional<SimulatedStream> stream_;
};

}  // namespace

Backend SimulatedGpu(const SimulatedGpuOptions& options) {
  static const OpRegistry kRegistry = [] {
    OpRegistry registry = BuiltinOps();
    AddCudaKernels(registry);
    return registry;
  }();
  return {&kRegistry, std::make_shared<CudaDevice>(std::make_unique<SimulatedApi>(options))};
}

std::optional<Backend> RealGpu(std::string& why_not) {
  try {
    return GpuBackend(0);
  } catch (const Error& error) {
    why_not = error.what();
    return std::nullopt;
  }
}

}  // namespace scull::core
