#include "tests/simulated_gpu/simulated_gpu.h"

#include <glog/logging.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <thread>
#include <utility>

#include "operators/builtin_ops.h"
#include "operators/cuda/cuda_kernels.h"
#include "platform/cuda/cuda_device.h"
#include "platform/error.h"
#include "platform/os/clock.h"
#include "tests/simulated_gpu/reference_libraries.h"
#include "tests/simulated_gpu/simulated_blocks.h"
#include "tests/simulated_gpu/simulated_group.h"
#include "tests/simulated_gpu/simulated_heap.h"
#include "tests/simulated_gpu/simulated_stream.h"

namespace scull::core {
namespace {

using Kind = profiler::DeviceActivity::Kind;

thread_local uint32_t pushed_launch = 0;

// One recording of an event.
using Signal = std::shared_future<int64_t>;

struct SimulatedEvent {
  Signal reached;
  int captured_as = -1;  // The index of the command that records it.
};

struct Command {
  enum Type { kWork, kRecord, kWait };

  Type type;
  SimulatedStream* stream;
  Kind kind = Kind::kKernel;
  std::function<void()> work;
  int awaited = -1;
  uint64_t node = 0;
};

class SimulatedApi final : public CudaApi {
 public:
  explicit SimulatedApi(SimulatedGpuOptions options) : options_(std::move(options)) {}

  const GpuProperties& properties() const override { return properties_; }
  void MakeCurrent() override {}

  void* Malloc(size_t bytes) override {
    if (device_.used() + bytes > options_.memory_bytes) throw OutOfMemory("out of memory on the simulated GPU");
    return device_.Allocate(bytes);
  }
  void Free(void* data) noexcept override {
    for (SimulatedStream& stream : streams_) stream.Wait();
    device_.Free(data);
  }
  void* MallocPinned(size_t bytes) override { return pinned_.Allocate(bytes); }
  void FreePinned(void* data) noexcept override { pinned_.Free(data); }

  Stream CreateStream() override { return &streams_.emplace_back(streams_.size() + 1); }
  void DestroyStream(Stream stream) noexcept override { Of(stream)->Wait(); }
  void Synchronize(Stream stream) override {
    CHECK(!capture_) << "a wait cannot be captured";
    Of(stream)->Wait();
  }
  bool IsIdle(Stream stream) override { return Of(stream)->IsIdle(); }

  CudaEvent CreateEvent(bool /*is_timed*/) override { return new SimulatedEvent; }
  void DestroyEvent(CudaEvent event) noexcept override { delete static_cast<SimulatedEvent*>(event); }
  void RecordEvent(CudaEvent event, Stream stream) override {
    auto& recorded = *static_cast<SimulatedEvent*>(event);
    recorded.captured_as = capture_ ? static_cast<int>(capture_->size()) : -1;
    if (capture_) return Capture({Command::kRecord, Of(stream)});
    recorded.reached = Record(*Of(stream));
  }
  void WaitForEvent(CudaEvent event, Stream stream) override {
    const auto& awaited = *static_cast<SimulatedEvent*>(event);
    CHECK_EQ(capture_.has_value(), awaited.captured_as >= 0) << "an event cannot cross the edge of a capture";
    if (!capture_) return Of(stream)->Queue([reached = awaited.reached] { reached.wait(); });
    capturing_streams_.insert(Of(stream));
    Capture({.type = Command::kWait, .stream = Of(stream), .awaited = awaited.captured_as});
  }
  std::optional<double> NanosecondsBetween(CudaEvent start, CudaEvent end) override {
    const Signal& first = static_cast<SimulatedEvent*>(start)->reached;
    const Signal& last = static_cast<SimulatedEvent*>(end)->reached;
    const auto is_reached = [](const Signal& signal) {
      return signal.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    };
    return is_reached(first) && is_reached(last) ? std::optional<double>(last.get() - first.get()) : std::nullopt;
  }

  void MemcpyAsync(void* to, const void* from, size_t bytes, CopyDirection direction, Stream stream) override {
    CHECK((direction == CopyDirection::kToHost ? pinned_ : device_).Holds(to, bytes));
    CHECK((direction == CopyDirection::kToDevice ? pinned_ : device_).Holds(from, bytes));
    CHECK(!capture_) << "a replay would copy stale staging memory";
    ++options_.counts->copies[static_cast<int>(direction)];
    Queue(stream, Kind::kCopy, [=] { std::memcpy(to, from, bytes); });
  }

  void ClearAsync(void* data, size_t bytes, Stream stream) override {
    CHECK(device_.Holds(data, bytes));
    Of(stream)->Queue([=] { std::memset(data, 0, bytes); });
  }

  void Launch(const KernelLaunch& launch, Stream stream) override {
    constexpr size_t kMostSharedBytes = 48 << 10;
    CHECK(launch.blocks <= INT32_MAX && launch.shared_bytes <= kMostSharedBytes);
    const auto body = std::make_shared<Memory>(launch.body_bytes);
    std::memcpy(body->data(), launch.body, launch.body_bytes);
    KernelLaunch kept = launch;
    kept.body = body->data();
    Queue(stream, Kind::kKernel, [kept, body, seed = ++launches_] { RunBlocks(kept, seed); });
  }

  std::unique_ptr<GemmPlan> PlanGemm(const GemmProblem& problem) override {
    CHECK(problem.m > 0 && problem.n > 0 && problem.k > 0 && problem.batch > 0);
    return std::make_unique<Product>(*this, problem);
  }

  size_t SortWorkspaceBytes(const PairSort& sort) override { return sort.count; }
  void Sort(const PairSort& sort, std::span<std::byte> workspace, Stream stream) override {
    CHECK(device_.Holds(workspace.data(), sort.count));
    Queue(stream, Kind::kKernel, [sort] { StableSort(sort); });
  }

  std::unique_ptr<ConvPlan> PlanConv(const ConvProblem& problem) override {
    for (const int axis : {0, 1}) {
      CHECK_GE(problem.padding[axis], 0);
      CHECK_GT(problem.image[axis] + 2 * problem.padding[axis], problem.dilation[axis] * (problem.window[axis] - 1));
    }
    CHECK_GT(problem.batch, 0);
    CHECK_LE(std::max(ConvElements(problem)[0], ConvElements(problem)[2]), properties_.most_conv_elements);
    ++options_.counts->conv_plans;
    return std::make_unique<Convolution>(*this, problem);
  }

  std::string NewCommunicatorId() override {
    static std::atomic<int> last = 0;
    return std::to_string(++last);
  }
  std::unique_ptr<GpuCommunicator> OpenCommunicator(const std::string& id, int index, int size) override {
    return std::make_unique<Member>(*this, SimulatedGroup::Find(id, size), index);
  }

  void BeginCapture(Stream stream) override {
    ++options_.counts->captures;
    capture_.emplace();
    listed_ = 0;
    capturing_streams_ = {Of(stream)};
  }
  std::vector<GraphNode> NewCapturedNodes(Stream /*stream*/) override {
    std::vector<GraphNode> nodes;
    for (const Command& command :
         std::span(capture_.value()).subspan(std::exchange(listed_, capture_.value().size()))) {
      if (command.type == Command::kWork)
        nodes.push_back(reinterpret_cast<GraphNode>(command.node));  // NOLINT(performance-no-int-to-ptr)
    }
    std::ranges::reverse(nodes);
    return nodes;
  }
  std::unique_ptr<CudaGraph> EndCapture(Stream stream) override {
    std::vector<Command> commands = std::exchange(capture_, std::nullopt).value();
    // Going backwards finds all that the stream's end follows.
    std::set<SimulatedStream*> joined = {Of(stream)};
    std::set<int> awaited;
    for (auto index = static_cast<int>(commands.size()) - 1; index >= 0; --index) {
      if (awaited.contains(index)) joined.insert(commands[index].stream);
      Require(joined.contains(commands[index].stream), "a stream did not rejoin the capture");
      awaited.insert(commands[index].awaited);
    }
    return std::make_unique<Graph>(*this, std::move(commands));
  }

  void StartTracing() override {
    Require(options_.has_cupti, "the simulated GPU has no CUPTI");
    tracing_ = true;
    is_paused_ = false;
  }

  void PauseTracing(bool pauses) override { is_paused_ = pauses; }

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
  void PushRange(const char* /*name*/) noexcept override { ++options_.counts->open_ranges; }
  void PopRange() noexcept override { --options_.counts->open_ranges; }

 private:
  class Product final : public GemmPlan {
   public:
    Product(SimulatedApi& api, const GemmProblem& problem) : api_(api), problem_(problem) {}

    size_t workspace_bytes() const override { return 0; }
    void Run(const GemmOperands& operands, void* /*workspace*/, Stream stream) const override {
      const GemmProblem& p = problem_;
      const auto check = [&](const void* first, int64_t elements, size_t element_bytes) {
        CHECK(api_.device_.Holds(first, elements * element_bytes) &&
              reinterpret_cast<uintptr_t>(first) % p.alignment == 0);
      };
      const size_t operand_bytes = p.precision == Precision::kBfloat16 ? 2 : 4;
      check(operands.a, (p.batch - 1) * p.a_stride + int64_t{p.m} * p.k, operand_bytes);
      check(operands.b, (p.batch - 1) * p.b_stride + int64_t{p.k} * p.n, operand_bytes);
      check(operands.d, int64_t{p.batch} * p.m * p.n, sizeof(float));
      ++api_.options_.counts->products[static_cast<int>(p.precision)];
      api_.Queue(stream, Kind::kKernel, [p, operands, time = api_.options_.gemm_time] {
        ColumnMajorGemm(p, operands);
        std::this_thread::sleep_for(time);
      });
    }

   private:
    SimulatedApi& api_;
    const GemmProblem problem_;
  };

  class Convolution final : public ConvPlan {
   public:
    Convolution(SimulatedApi& api, const ConvProblem& problem) : api_(api), problem_(problem) {}

    size_t workspace_bytes() const override { return problem_.groups == 1 ? 256 : 0; }
    void Run(const ConvTensors& tensors, void* workspace, Stream stream) const override {
      const auto [x, w, y] = ConvElements(problem_);
      SimulatedHeap& heap = api_.device_;
      CHECK(heap.Holds(tensors.x, x * sizeof(float)) && heap.Holds(tensors.w, w * sizeof(float)) &&
            heap.Holds(tensors.y, y * sizeof(float)));
      CHECK(workspace_bytes() == 0 || heap.Holds(workspace, workspace_bytes()));
      api_.Queue(stream, Kind::kKernel, [problem = problem_, tensors] { CrossCorrelate(problem, tensors); });
    }

   private:
    SimulatedApi& api_;
    const ConvProblem problem_;
  };

  class Member final : public GpuCommunicator {
   public:
    Member(SimulatedApi& api, std::shared_ptr<SimulatedGroup> group, int index)
        : api_(api), group_(std::move(group)), index_(index) {}

    void AllReduce(float* data, size_t count, Stream stream) override {
      CHECK(api_.device_.Holds(data, count * sizeof(float)));
      ++api_.options_.counts->all_reduces;
      api_.Queue(stream, Kind::kKernel,
                 [group = group_, index = index_, data, count] { group->Sum(index, data, count); });
    }
    void CheckSums() override {}
    void Abort() noexcept override { group_->Abort(); }

   private:
    SimulatedApi& api_;
    const std::shared_ptr<SimulatedGroup> group_;
    const int index_;
  };

  class Graph final : public CudaGraph {
   public:
    Graph(SimulatedApi& api, std::vector<Command> commands)
        : api_(api), commands_(std::move(commands)), is_traced_(api.tracing_) {}

    void Launch(Stream /*stream*/) override {
      ++api_.options_.counts->replays;
      const uint32_t correlation = api_.Correlate();
      std::vector<Signal> signals(commands_.size());
      for (size_t index = 0; index < commands_.size(); ++index) {
        const Command& command = commands_[index];
        if (command.type == Command::kWork) api_.Submit(command, correlation);
        if (command.type == Command::kRecord) signals[index] = Record(*command.stream);
        if (command.type == Command::kWait)
          command.stream->Queue([reached = signals[command.awaited]] { reached.wait(); });
      }
    }
    std::vector<uint64_t> TracedIds(GraphNode node) const override {
      return is_traced_ ? std::vector{reinterpret_cast<uint64_t>(node)} : std::vector<uint64_t>();
    }

   private:
    SimulatedApi& api_;
    const std::vector<Command> commands_;
    const bool is_traced_;
  };

  static SimulatedStream* Of(Stream stream) { return static_cast<SimulatedStream*>(stream); }
  static int64_t Now() { return TicksToNanoseconds(Ticks()); }

  static Signal Record(SimulatedStream& stream) {
    const auto promise = std::make_shared<std::promise<int64_t>>();
    Signal reached = promise->get_future();
    stream.Queue([promise] { promise->set_value(Now()); });
    return reached;
  }

  void Capture(Command command) {
    CHECK(capturing_streams_.contains(command.stream)) << "the stream has not joined the capture";
    command.node = ++last_node_;
    capture_->push_back(std::move(command));
  }

  uint32_t Correlate() {
    const uint32_t correlation = tracing_ && !is_paused_ ? ++last_correlation_ : 0;
    if (correlation != 0 && pushed_launch != 0) {
      const std::lock_guard lock(records_mutex_);
      records_.links.push_back({correlation, pushed_launch});
    }
    return correlation;
  }

  void Queue(Stream stream, Kind kind, std::function<void()> work) {
    options_.counts->launches += kind == Kind::kKernel ? 1 : 0;
    Command command{Command::kWork, Of(stream), kind, std::move(work)};
    capture_ ? Capture(std::move(command)) : Submit(command, Correlate());
  }

  void Submit(const Command& command, uint32_t correlation) {
    const auto is_it = [&](const SimulatedStream& stream) { return &stream == command.stream; };
    const auto number =
        static_cast<uint32_t>(std::distance(streams_.begin(), std::ranges::find_if(streams_, is_it)) + 1);
    options_.counts->streams.insert(number);
    command.stream->Queue([this, command, correlation, number] {
      const int64_t start = Now();
      command.work();
      const int64_t end = Now() + 1;
      if (correlation == 0) return;
      const std::lock_guard lock(records_mutex_);
      const int fate = options_.loses_records ? ++records_made_ % 4 : 0;
      records_.dropped += fate == 1 ? 1 : 0;
      if (fate == 1) return;
      records_.activities.push_back(
          {{.kind = command.kind, .name = "work", .stream = number, .start_ns = fate == 2 ? 0 : start, .end_ns = end},
           correlation,
           command.node});
    });
  }

  const SimulatedGpuOptions options_;
  const GpuProperties properties_{"simulated", 0, options_.memory_bytes, 4, options_.most_conv_elements};
  SimulatedHeap device_;
  SimulatedHeap pinned_;
  std::atomic<bool> tracing_ = false;
  std::atomic<bool> is_paused_ = false;
  uint32_t launches_ = 0;
  size_t listed_ = 0;  // Of the capture's commands.
  uint32_t last_correlation_ = 0;
  uint64_t last_node_ = 0;
  std::mutex records_mutex_;
  TraceRecords records_;
  int records_made_ = 0;
  std::vector<TraceRecords::Link> held_links_;
  std::optional<std::vector<Command>> capture_;
  std::set<SimulatedStream*> capturing_streams_;
  std::list<SimulatedStream> streams_;
};

}  // namespace

Backend SimulatedGpu(const SimulatedGpuOptions& options) {
  static const OpRegistry kRegistry = [] {
    OpRegistry registry = BuiltinOps();
    AddCudaKernels(registry);
    return registry;
  }();
  return {&kRegistry, std::make_shared<CudaDevice>(std::make_unique<SimulatedApi>(options), options.longest_sum)};
}

void OnEitherGpu::SetUp() {
  std::string why_not;
  const std::optional<Backend> gpu = GetParam() == "Real" ? RealGpu(why_not) : SimulatedGpu();
  if (!gpu) GTEST_SKIP() << why_not;
  gpu_ = *gpu;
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
