#include "platform/cuda/cuda_device.h"

#include <algorithm>
#include <cstring>

#include "platform/arithmetic.h"
#include "platform/error.h"
#include "platform/profiler/event.h"
#include "platform/profiler/recording.h"

namespace scull::core {
namespace {

constexpr size_t kCacheLimitBytes = size_t{1} << 30;
constexpr size_t kStagingBytes = size_t{8} << 20;
// Several pieces fit in the staging area, so the host fills one while the last is on its way.
constexpr size_t kPieceBytes = size_t{2} << 20;

}  // namespace

// Links the work queued in its scope to the innermost open event.
class CudaDevice::Tagged {
 public:
  explicit Tagged(CudaDevice& device)
      : api_(*device.api_), launch_(device.tracer_.running() ? profiler::MarkLaunch() : 0) {
    if (launch_ != 0) api_.PushLaunch(launch_);
  }
  ~Tagged() {
    if (launch_ != 0) api_.PopLaunch();
  }

 private:
  CudaApi& api_;
  const uint32_t launch_;
};

CudaDevice::CudaDevice(std::unique_ptr<CudaApi> api)
    : api_(std::move(api)),
      stream_(api_->CreateStream()),
      device_memory_(*api_, /*pinned=*/false),
      pinned_memory_(*api_, /*pinned=*/true),
      cache_(device_memory_, kCacheLimitBytes),
      fault_(sizeof(const char*), pinned_memory_),
      staging_(kStagingBytes, pinned_memory_),
      tracer_(*api_, stream_) {
  *fault() = nullptr;
  profiler::AddDeviceTracer(tracer_);
}

CudaDevice::~CudaDevice() {
  profiler::RemoveDeviceTracer(tracer_);
  api_->DestroyStream(stream_);
}

void CudaDevice::Synchronize() {
  api_->Synchronize(stream_);
  staged_bytes_ = 0;
  if (const char* message = std::exchange(*fault(), nullptr)) throw Error(message);
}

char* CudaDevice::Stage(size_t bytes) {
  if (staged_bytes_ + bytes > kStagingBytes) Synchronize();
  const size_t rounded = RoundUp(static_cast<int64_t>(bytes), kCacheLineBytes);
  return staging_.data<char>() + std::exchange(staged_bytes_, staged_bytes_ + rounded);
}

void CudaDevice::QueueCopy(void* to, const void* from, size_t bytes, CopyDirection direction) {
  const Tagged tagged(*this);
  api_->MemcpyAsync(to, from, bytes, direction, stream_);
}

void CudaDevice::Upload(void* device, const void* host, size_t bytes) {
  for (size_t done = 0; done < bytes; done += kPieceBytes) {
    const size_t piece = std::min(kPieceBytes, bytes - done);
    char* staged = Stage(piece);
    std::memcpy(staged, static_cast<const char*>(host) + done, piece);
    QueueCopy(static_cast<char*>(device) + done, staged, piece, CopyDirection::kToDevice);
  }
}

void CudaDevice::Download(void* host, const void* device, size_t bytes) {
  if (bytes == 0) Synchronize();
  for (size_t done = 0; done < bytes; done += kStagingBytes) {
    const size_t piece = std::min(kStagingBytes, bytes - done);
    char* staged = Stage(piece);
    QueueCopy(staged, static_cast<const char*>(device) + done, piece, CopyDirection::kToHost);
    Synchronize();
    std::memcpy(static_cast<char*>(host) + done, staged, piece);
  }
}

void CudaDevice::Copy(void* to, const void* from, size_t bytes) {
  if (to != from && bytes > 0) QueueCopy(to, from, bytes, CopyDirection::kOnDevice);
}

void CudaDevice::Launch(const KernelLaunch& launch) {
  if (launch.count == 0) return;
  const Tagged tagged(*this);
  api_->Launch(launch, stream_);
}

void CudaDevice::Sgemm(const SgemmCall& call) {
  const Tagged tagged(*this);
  api_->Sgemm(call, stream_);
}

}  // namespace scull::core
