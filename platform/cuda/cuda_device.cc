#include "platform/cuda/cuda_device.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <thread>

#include "platform/arithmetic.h"
#include "platform/error.h"
#include "platform/limits.h"
#include "platform/profiler/event.h"
#include "platform/profiler/recording.h"
#include "platform/profiler/well_known.h"

namespace scull::core {
namespace {

using profiler::EventKind;
using Kind = profiler::DeviceActivity::Kind;

// Of the GPU's memory, the part that freed blocks may hold.
constexpr size_t kIdleShare = 8;
constexpr size_t kStagingBytes = size_t{8} << 20;
// Several pieces fit in the staging area, so the host fills one while the last is on its way.
constexpr size_t kPieceBytes = size_t{2} << 20;

// Calls to NVIDIA's libraries are events where ops have their phases.
std::optional<profiler::Event> ApiEvent(profiler::NameId name) {
  return profiler::IsRecording() && profiler::RecordsPhases() ? std::optional<profiler::Event>(std::in_place, name)
                                                              : std::nullopt;
}

profiler::NameId AlgorithmName() {
  static const profiler::NameId kName = profiler::Intern(profiler::kAlgorithmName, EventKind::kDetail);
  return kName;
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
      : scratch(device.captured_scratch_.lock()), device_(device), is_traced_(device.tracer_.is_tracing()) {
    if (!scratch) device.captured_scratch_ = scratch = device.MakeScratchPools(/*are_for_captures=*/true);
  }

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
  bool CanBeTraced() const override { return is_traced_ || !device_.tracer_.is_tracing(); }

  void Launch(std::span<const uint32_t> launches) override {
    static const profiler::NameId kReplay = profiler::Intern(profiler::kReplayName, EventKind::kDetail);
    static const Call kCall{"cudaGraphLaunch"};
    const profiler::Event event(kReplay);
    device_.Queue(kCall, [&](Stream stream, uint32_t launch) {
      if (launch != 0) device_.tracer_.AddReplay(launch, step_of_node_, launches);
      graph_->Launch(stream);
    });
  }

  std::shared_ptr<ScratchPools> scratch;  // Its kernels keep these addresses.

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
      : device_(device), communicator_(std::move(communicator)) {}

  void BeginSum(float* data, size_t count) override {
    static const Call kCall{"ncclAllReduce"};
    device_.summing_ = communicator_;
    device_.Follow(device_.stream_, kSumStream);
    const int in_use = std::exchange(device_.stream_, kSumStream);
    device_.Queue(kCall, [&](Stream stream, uint32_t /*launch*/) { communicator_->AllReduce(data, count, stream); });
    device_.stream_ = in_use;
  }

  void AwaitSums() override { device_.Follow(kSumStream, device_.stream_); }

 private:
  CudaDevice& device_;
  const std::shared_ptr<GpuCommunicator> communicator_;
};

CudaDevice::CudaDevice(std::unique_ptr<CudaApi> api, std::chrono::milliseconds longest_sum)
    : api_(std::move(api)),
      longest_sum_(longest_sum),
      streams_(CreateStreams()),
      follow_event_(api_->CreateEvent(/*is_timed=*/false)),
      pinned_memory_(*api_),
      memory_(*api_, properties().memory_bytes / kIdleShare),
      pool_(memory_),
      scratch_(MakeScratchPools(/*are_for_captures=*/false)),
      flags_((kWorkStreams * kCounters + 1) * sizeof(unsigned), pool_),
      fault_(sizeof(DeviceFault), pinned_memory_),
      staging_(kStagingBytes, pinned_memory_),
      tracer_(*api_, streams_.back()) {
  ClearFlags();
  profiler::AddDeviceTracer(tracer_);
}

CudaDevice::~CudaDevice() {
  profiler::RemoveDeviceTracer(tracer_);
  for (Stream stream : streams_) api_->DestroyStream(stream);
  for (CudaEvent mark : marks_) api_->DestroyEvent(mark);
  api_->DestroyEvent(follow_event_);
}

void CudaDevice::MakeCurrent() {
  api_->MakeCurrent();
  tracer_.FollowTheSwitch();
}

CudaDevice::Streams CudaDevice::CreateStreams() {
  Streams streams{};
  for (Stream& stream : streams) stream = api_->CreateStream();
  return streams;
}

std::shared_ptr<CudaDevice::ScratchPools> CudaDevice::MakeScratchPools(bool are_for_captures) {
  auto pools = std::make_shared<ScratchPools>();
  for (int stream = 0; stream < kWorkStreams; ++stream) pools->emplace_back(memory_, are_for_captures);
  return pools;
}

Memory CudaDevice::Scratch(size_t bytes) {
  return bytes > 0 ? Memory(bytes, (*(capturing_ ? capturing_->scratch : scratch_))[stream_]) : Memory();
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
  const uint32_t launch = tracer_.is_tracing() ? profiler::MarkLaunch() : 0;
  if (launch == 0) return queue(stream, 0);
  api_->PushLaunch(launch);
  const auto pop = [](CudaApi* api) { api->PopLaunch(); };
  const std::unique_ptr<CudaApi, decltype(pop)> pushed(api_.get());
  queue(stream, launch);
}

void CudaDevice::Follow(int leader, int follower) {
  api_->RecordEvent(follow_event_, streams_[leader]);
  api_->WaitForEvent(follow_event_, streams_[follower]);
}

// Outside a capture the events would cost the host more than the overlap saves.
void CudaDevice::SideBySide(FunctionRef<void()> first, FunctionRef<void()> second) {
  if (!capturing_ || stream_ >= kStreams) {
    first();
    return second();
  }
  const int own = stream_;
  const int twin = own + kStreams;
  Follow(own, twin);
  first();
  stream_ = twin;
  second();
  stream_ = own;
  Follow(twin, own);
}

// A sum ends only when every member has done its part, so a plain wait for it might never return.
void CudaDevice::WaitForSums() {
  const std::shared_ptr<GpuCommunicator> communicator = summing_.lock();
  if (!communicator) return;
  const auto deadline = std::chrono::steady_clock::now() + longest_sum_;
  try {
    while (!api_->IsIdle(streams_[kSumStream])) {
      communicator->CheckSums();
      if (std::chrono::steady_clock::now() > deadline) {
        Fail("the other GPUs did not finish a sum within {}", DescribeLimit(Limit::kRankWaitSeconds));
      }
      std::this_thread::yield();
    }
  } catch (const Error&) {
    communicator->Abort();
    throw;
  }
}

void CudaDevice::WaitForStreams() {
  static const profiler::NameId kSynchronize = profiler::Intern("cudaStreamSynchronize", EventKind::kGpuApi);
  ++host_contacts_;
  if (is_busy_[kSumStream]) WaitForSums();
  for (int stream = 0; stream <= kSumStream; ++stream) {
    if (!std::exchange(is_busy_[stream], false)) continue;
    const std::optional<profiler::Event> event = ApiEvent(kSynchronize);
    api_->Synchronize(streams_[stream]);
  }
  staged_bytes_ = 0;
  const DeviceFault fault = *fault_.data<DeviceFault>();
  if (fault.format == nullptr) return;
  ClearFlags();
  throw Error(fmt::format(fmt::runtime(fault.format), fault.values[0], fault.values[1], fault.values[2]));
}

void CudaDevice::ClearFlags() {
  *fault_.data<DeviceFault>() = {};
  api_->ClearAsync(flags_.data(), flags_.bytes(), streams_[0]);
  api_->Synchronize(streams_[0]);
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
  if (capturing_->is_traced()) capturing_->EndStep(api_->NewCapturedNodes(streams_[stream_]));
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
  quietly([&] { WaitForSums(); });
  for (int stream = 0; stream <= kSumStream; ++stream) quietly([&] { api_->Synchronize(streams_[stream]); });
  is_busy_ = {};
  staged_bytes_ = 0;
  quietly([&] { ClearFlags(); });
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
  const DeviceCopy copy{to, from, bytes};
  CopyAll({&copy, 1});
}

void CudaDevice::CopyAll(std::span<const DeviceCopy> copies) {
  std::vector<RowCopy> rows;
  for (const DeviceCopy& copy : copies) {
    if (copy.to != copy.from) rows.push_back({copy.to, copy.from, static_cast<int64_t>(copy.bytes)});
  }
  CopyRows(rows);
}

void CudaDevice::Launch(const KernelLaunch& launch) {
  static const Call kCall{"cudaLaunchKernel"};
  if (launch.blocks > 0) Queue(kCall, [&](Stream stream, uint32_t /*launch*/) { api_->Launch(launch, stream); });
}

void CudaDevice::Gemm(GemmProblem problem, const GemmOperands& operands) {
  static const Call kCall{"cublasLtMatmul"};
  constexpr uintptr_t kBestAlignment = 256;
  uintptr_t addresses = kBestAlignment;
  for (const void* tensor : std::array<const void*, 5>{operands.a, operands.b, operands.c, operands.bias, operands.d}) {
    addresses |= reinterpret_cast<uintptr_t>(tensor);
  }
  problem.alignment = 1 << std::countr_zero(addresses);
  const GemmPlan& plan = gemm_plans_.Find(problem, [&] {
    const profiler::Event event(AlgorithmName());
    return api_->PlanGemm(problem);
  });
  const Memory workspace = Scratch(plan.workspace_bytes());
  Queue(kCall, [&](Stream stream, uint32_t /*launch*/) { plan.Run(operands, workspace.data(), stream); });
}

void CudaDevice::Convolve(ConvProblem problem, const ConvTensors& tensors) {
  static const Call kCall{"cudnnConvolution"};
  problem.tf32 = precision_ != Precision::kFloat32;
  const ConvPlan& plan = conv_plans_.Find(problem, [&] {
    const profiler::Event event(AlgorithmName());
    return api_->PlanConv(problem);
  });
  const Memory workspace = Scratch(plan.workspace_bytes());
  Queue(kCall, [&](Stream stream, uint32_t /*launch*/) { plan.Run(tensors, workspace.data(), stream); });
}

void CudaDevice::Sort(const PairSort& sort) {
  static const Call kCall{"cub::DeviceRadixSort"};
  if (sort.count == 0) return;
  const Memory workspace = Scratch(api_->SortWorkspaceBytes(sort));
  Queue(kCall, [&](Stream stream, uint32_t /*launch*/) {
    api_->Sort(sort, {workspace.data<std::byte>(), workspace.bytes()}, stream);
  });
}

}  // namespace scull::core
