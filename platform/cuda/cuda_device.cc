#include "platform/cuda/cuda_device.h"

#include <algorithm>
#include <cstring>

#include "platform/arithmetic.h"
#include "platform/error.h"
#include "platform/profiler/event.h"
#include "platform/profiler/recording.h"
#include "platform/profiler/well_known.h"

namespace scull::core {
namespace {

using profiler::EventKind;
using Kind = profiler::DeviceActivity::Kind;

constexpr size_t kCacheLimitBytes = size_t{1} << 30;
constexpr size_t kScratchLimitBytes = size_t{256} << 20;
constexpr size_t kStagingBytes = size_t{8} << 20;
// Several pieces fit in the staging area, so the host fills one while the last is on its way.
constexpr size_t kPieceBytes = size_t{2} << 20;

std::array<Stream, Device::kStreams + 2> CreateStreams(CudaApi& api) {
  std::array<Stream, Device::kStreams + 2> streams{};
  for (Stream& stream : streams) stream = api.CreateStream();
  return streams;
}

// Calls to NVIDIA's libraries are events where ops have their phases.
std::optional<profiler::Event> ApiEvent(profiler::NameId name) {
  return profiler::IsRecording() && profiler::RecordsPhases() ? std::optional<profiler::Event>(std::in_place, name)
                                                              : std::nullopt;
}

}  // namespace

struct CudaDevice::Call {
  const char* name;
  Kind kind = Kind::kKernel;
  profiler::NameId name_id = profiler::Intern(name, EventKind::kGpuApi);
};

class CudaDevice::Replay final : public DeviceReplay {
 public:
  explicit Replay(CudaDevice& device)
      : scratch(device.MakeScratchPools(SIZE_MAX)), device_(device), is_traced_(device.tracer_.has_cupti()) {}

  void EndStep(const std::vector<GraphNode>& nodes) {
    for (GraphNode node : nodes) captured_.try_emplace(node, steps_);
    ++steps_;
  }

  void Finish(std::unique_ptr<CudaGraph> graph) {
    graph_ = std::move(graph);
    for (const auto& [node, step] : std::exchange(captured_, {})) {
      for (const uint64_t id : graph_->TracedIds(node)) (*step_of_node_)[id] = step;
    }
  }

  bool is_traced() const { return is_traced_; }
  bool CanBeTraced() const override { return is_traced_ || !device_.tracer_.has_cupti(); }

  void Launch(std::span<const uint32_t> launches) override {
    static const profiler::NameId kReplay = profiler::Intern(profiler::kReplayName, EventKind::kDetail);
    static const Call kCall{"cudaGraphLaunch"};
    const profiler::Event event(kReplay);
    device_.Queue(kCall, [&](Stream stream, uint32_t launch) {
      if (launch != 0) device_.tracer_.AddReplay(launch, step_of_node_, launches);
      graph_->Launch(stream);
    });
  }

  ScratchPools scratch;  // Its kernels keep these addresses.

 private:
  CudaDevice& device_;
  const bool is_traced_;
  std::unordered_map<GraphNode, size_t> captured_;
  size_t steps_ = 0;
  std::shared_ptr<CudaTracer::StepOfNode> step_of_node_ = std::make_shared<CudaTracer::StepOfNode>();
  std::unique_ptr<CudaGraph> graph_;
};

class CudaDevice::Group final : public DeviceGroup {
 public:
  Group(CudaDevice& device, std::unique_ptr<GpuCommunicator> communicator)
      : device_(device), communicator_(std::move(communicator)), event_(device.api_->CreateEvent(false)) {}
  ~Group() override { device_.api_->DestroyEvent(event_); }

  void BeginSum(float* data, size_t count) override {
    static const Call kCall{"ncclAllReduce"};
    Follow(device_.stream_, kSumStream);
    const int in_use = std::exchange(device_.stream_, kSumStream);
    device_.Queue(kCall, [&](Stream stream, uint32_t /*launch*/) { communicator_->AllReduce(data, count, stream); });
    device_.stream_ = in_use;
  }

  void AwaitSums() override { Follow(kSumStream, device_.stream_); }

 private:
  void Follow(int leader, int follower) {
    device_.api_->RecordEvent(event_, device_.streams_[leader]);
    device_.api_->WaitForEvent(event_, device_.streams_[follower]);
  }

  CudaDevice& device_;
  const std::unique_ptr<GpuCommunicator> communicator_;
  CudaEvent event_;
};

CudaDevice::CudaDevice(std::unique_ptr<CudaApi> api)
    : api_(std::move(api)),
      streams_(CreateStreams(*api_)),
      device_memory_(*api_, /*pinned=*/false),
      pinned_memory_(*api_, /*pinned=*/true),
      cache_(device_memory_, kCacheLimitBytes),
      scratch_(MakeScratchPools(kScratchLimitBytes)),
      fault_(sizeof(DeviceFault), pinned_memory_),
      staging_(kStagingBytes, pinned_memory_),
      tracer_(*api_, streams_.back()) {
  *fault_.data<DeviceFault>() = {};
  profiler::AddDeviceTracer(tracer_);
}

CudaDevice::~CudaDevice() {
  profiler::RemoveDeviceTracer(tracer_);
  for (Stream stream : streams_) api_->DestroyStream(stream);
  for (CudaEvent mark : marks_) api_->DestroyEvent(mark);
}

CudaDevice::ScratchPools CudaDevice::MakeScratchPools(size_t limit_bytes) {
  ScratchPools pools;
  for (auto& pool : pools) pool = std::make_unique<CachingAllocator>(device_memory_, limit_bytes);
  return pools;
}

Memory CudaDevice::Scratch(size_t bytes) {
  return Memory(bytes, *(capturing_ ? capturing_->scratch : scratch_)[stream_]);
}

void CudaDevice::Queue(const Call& call, FunctionRef<void(Stream, uint32_t)> queue) {
  Stream stream = streams_[stream_];
  if (capturing_) return queue(stream, 0);
  is_busy_[stream_] = true;
  const std::optional<profiler::Event> event = ApiEvent(call.name_id);
  if (const std::shared_ptr<EventTimer> timer = tracer_.timer()) {
    CudaEvent start = timer->Begin(stream);
    queue(stream, 0);
    const auto number = static_cast<uint32_t>(stream_ + 1);
    return timer->End(start, stream,
                      {.kind = call.kind, .name = call.name, .launch = profiler::MarkLaunch(), .stream = number});
  }
  const uint32_t launch = tracer_.has_cupti() ? profiler::MarkLaunch() : 0;
  if (launch == 0) return queue(stream, 0);
  api_->PushLaunch(launch);
  const auto pop = [](CudaApi* api) { api->PopLaunch(); };
  const std::unique_ptr<CudaApi, decltype(pop)> pushed(api_.get());
  queue(stream, launch);
}

void CudaDevice::WaitForStreams() {
  static const profiler::NameId kSynchronize = profiler::Intern("cudaStreamSynchronize", EventKind::kGpuApi);
  ++host_contacts_;
  for (int stream = 0; stream <= kSumStream; ++stream) {
    if (!std::exchange(is_busy_[stream], false)) continue;
    const std::optional<profiler::Event> event = ApiEvent(kSynchronize);
    api_->Synchronize(streams_[stream]);
  }
  staged_bytes_ = 0;
  if (fault_.data<DeviceFault>()->is_raised == 0) return;
  const DeviceFault fault = std::exchange(*fault_.data<DeviceFault>(), {});
  throw Error(fmt::format(fmt::runtime(fault.format), fault.values[0], fault.values[1], fault.values[2]));
}

void CudaDevice::Synchronize() {
  static const profiler::NameId kWait = profiler::Intern(profiler::kDeviceWaitName, EventKind::kDetail);
  std::optional<profiler::Event> event;
  if (std::ranges::count(is_busy_, true) > 0) event.emplace(kWait);
  WaitForStreams();
}

void CudaDevice::SetMark(int mark) {
  while (std::ssize(marks_) <= mark) marks_.push_back(api_->CreateEvent(/*is_timed=*/false));
  api_->RecordEvent(marks_[mark], streams_[stream_]);
}

void CudaDevice::AwaitMark(int mark) { api_->WaitForEvent(marks_[mark], streams_[stream_]); }

void CudaDevice::BeginCapture() {
  auto replay = std::make_unique<Replay>(*this);
  api_->BeginCapture(streams_[0]);
  capturing_ = std::move(replay);
}

void CudaDevice::EndCapturedStep() {
  if (capturing_->is_traced()) capturing_->EndStep(api_->CapturedNodes(streams_[0]));
}

std::unique_ptr<DeviceReplay> CudaDevice::EndCapture() {
  std::unique_ptr<Replay> replay = std::move(capturing_);
  replay->Finish(api_->EndCapture(streams_[0]));
  return replay;
}

std::unique_ptr<DeviceGroup> CudaDevice::JoinGroup(const std::string& id, int index, int size) {
  return std::make_unique<Group>(*this, api_->OpenCommunicator(id, index, size));
}

void CudaDevice::Recover() noexcept {
  stream_ = 0;
  const auto quietly = [](FunctionRef<void()> call) {
    try {
      call();
    } catch (const std::exception&) {
      // The caller has the first error, which is the one that matters.
    }
  };
  if (capturing_) quietly([&] { EndCapture(); });
  for (int stream = 0; stream <= kSumStream; ++stream) quietly([&] { api_->Synchronize(streams_[stream]); });
  is_busy_ = {};
  staged_bytes_ = 0;
  *fault_.data<DeviceFault>() = {};
}

char* CudaDevice::Stage(size_t bytes) {
  if (staged_bytes_ + bytes > kStagingBytes) Synchronize();
  const size_t rounded = RoundUp(static_cast<int64_t>(bytes), kCacheLineBytes);
  return staging_.data<char>() + std::exchange(staged_bytes_, staged_bytes_ + rounded);
}

void CudaDevice::QueueCopy(void* to, const void* from, size_t bytes, CopyDirection direction) {
  static const Call kCall{"cudaMemcpyAsync", Kind::kCopy};
  Queue(kCall, [&](Stream stream, uint32_t /*launch*/) { api_->MemcpyAsync(to, from, bytes, direction, stream); });
}

void CudaDevice::Upload(void* device, const void* host, size_t bytes) {
  ++host_contacts_;
  for (size_t done = 0; done < bytes; done += kPieceBytes) {
    const size_t piece = std::min(kPieceBytes, bytes - done);
    char* staged = Stage(piece);
    std::memcpy(staged, static_cast<const char*>(host) + done, piece);
    QueueCopy(static_cast<char*>(device) + done, staged, piece, CopyDirection::kToDevice);
  }
}

void CudaDevice::Download(void* host, const void* device, size_t bytes) {
  // The copy would wait in any case. A profile shows that apart, or the kernels' time would look like the copy's.
  if (bytes == 0 || profiler::IsRecording()) Synchronize();
  for (size_t done = 0; done < bytes; done += kStagingBytes) {
    const size_t piece = std::min(kStagingBytes, bytes - done);
    char* staged = Stage(piece);
    QueueCopy(staged, static_cast<const char*>(device) + done, piece, CopyDirection::kToHost);
    WaitForStreams();
    std::memcpy(static_cast<char*>(host) + done, staged, piece);
  }
}

void CudaDevice::Copy(void* to, const void* from, size_t bytes) {
  if (to != from && bytes > 0) QueueCopy(to, from, bytes, CopyDirection::kOnDevice);
}

void CudaDevice::Launch(const KernelLaunch& launch) {
  static const Call kCall{"cudaLaunchKernel"};
  if (launch.count > 0) Queue(kCall, [&](Stream stream, uint32_t /*launch*/) { api_->Launch(launch, stream); });
}

void CudaDevice::Sgemm(SgemmCall call) {
  static const Call kCall{"cublasSgemm"};
  call.tf32 = tf32_;
  Queue(kCall, [&](Stream stream, uint32_t /*launch*/) { api_->Sgemm(call, stream); });
}

const ConvPlan& CudaDevice::PlanFor(const ConvProblem& problem) {
  if (const auto known = conv_plan_of_.find(problem); known != conv_plan_of_.end()) {
    conv_plans_.splice(conv_plans_.begin(), conv_plans_, known->second);
    return *known->second->second;
  }
  static const profiler::NameId kChoose = profiler::Intern(profiler::kAlgorithmName, EventKind::kDetail);
  const profiler::Event event(kChoose);
  conv_plans_.emplace_front(problem, api_->PlanConv(problem, streams_[stream_]));
  conv_plan_of_[problem] = conv_plans_.begin();
  if (conv_plans_.size() > kMostConvPlans) {
    conv_plan_of_.erase(conv_plans_.back().first);
    conv_plans_.pop_back();
  }
  return *conv_plans_.front().second;
}

void CudaDevice::Convolve(ConvProblem problem, const ConvTensors& tensors) {
  static const Call kCall{"cudnnConvolution"};
  problem.tf32 = tf32_;
  const ConvPlan& plan = PlanFor(problem);
  const Memory workspace = Scratch(plan.workspace_bytes());
  Queue(kCall, [&](Stream stream, uint32_t /*launch*/) { plan.Run(tensors, workspace.data(), stream); });
}

}  // namespace scull::core
