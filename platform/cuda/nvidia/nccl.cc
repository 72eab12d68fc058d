#include "platform/cuda/nvidia/nccl.h"

#include <chrono>
#include <cstring>
#include <thread>
#include <utility>

#include "platform/cuda/nvidia/shared_library.h"
#include "platform/limits.h"
#include "platform/os/file.h"

#if defined(SCULL_HAS_NCCL)
#include <nccl.h>

namespace scull::core::nccl {
namespace {

struct Library {
  static const Library& Get() {
    static const Library kLibrary;
    return kLibrary;
  }

  void Check(ncclResult_t status, const char* call) const {
    if (status == ncclSuccess || status == ncclInProgress) return;
    Fail("{} failed: {}; give each place a GPU of its own, and set NCCL_DEBUG=WARN for the details", call,
         ncclGetErrorString(status));
  }

  SharedLibrary library{"libnccl.so.2"};
  SCULL_LIBRARY_FUNCTION(ncclAllReduce);
  SCULL_LIBRARY_FUNCTION(ncclCommAbort);
  SCULL_LIBRARY_FUNCTION(ncclCommGetAsyncError);
  SCULL_LIBRARY_FUNCTION(ncclCommInitRankConfig);
  SCULL_LIBRARY_FUNCTION(ncclGetErrorString);
  SCULL_LIBRARY_FUNCTION(ncclGetUniqueId);
};

// Its calls do not block, since NCCL would wait for ever for a member that has gone.
class NcclCommunicator final : public GpuCommunicator {
 public:
  // Nothing is queued between steps, and ncclCommDestroy may wait for the other members.
  ~NcclCommunicator() override { Abort(); }

  void Join(const ncclUniqueId& id, int index, int size) {
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    Finish(nccl_.ncclCommInitRankConfig(&communicator_, size, id, index, &config), "ncclCommInitRank");
  }

  void AllReduce(float* data, size_t count, Stream stream) override {
    Require(communicator_ != nullptr, "an earlier sum between the GPUs failed; run the step again");
    Finish(
        nccl_.ncclAllReduce(data, data, count, ncclFloat32, ncclSum, communicator_, static_cast<cudaStream_t>(stream)),
        "ncclAllReduce");
  }

  void CheckSums() override {
    if (communicator_ != nullptr) nccl_.Check(State(), "a sum between GPUs");
  }

  void Abort() noexcept override {
    if (communicator_ != nullptr) nccl_.ncclCommAbort(std::exchange(communicator_, nullptr));
  }

 private:
  ncclResult_t State() const {
    ncclResult_t state = ncclSuccess;
    nccl_.Check(nccl_.ncclCommGetAsyncError(communicator_, &state), "ncclCommGetAsyncError");
    return state;
  }

  void Finish(ncclResult_t status, const char* call) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(LimitOf(Limit::kRankWaitSeconds));
    for (; status == ncclInProgress; status = State()) {
      if (std::chrono::steady_clock::now() > deadline) {
        Abort();
        Fail("the other GPUs did not answer {} within {}", call, DescribeLimit(Limit::kRankWaitSeconds));
      }
      std::this_thread::yield();
    }
    nccl_.Check(status, call);
  }

  const Library& nccl_ = Library::Get();
  ncclComm_t communicator_ = nullptr;
};

}  // namespace

std::string NewId() {
  ncclUniqueId id{};
  Library::Get().Check(Library::Get().ncclGetUniqueId(&id), "ncclGetUniqueId");
  return BytesOf(id);
}

std::unique_ptr<GpuCommunicator> Open(const std::string& id, int index, int size) {
  ncclUniqueId native{};
  Require(id.size() == sizeof(native), "the ranks have different releases of NCCL; install one on all machines");
  std::memcpy(&native, id.data(), sizeof(native));
  auto communicator = std::make_unique<NcclCommunicator>();
  communicator->Join(native, index, size);
  return communicator;
}

}  // namespace scull::core::nccl

#else

namespace scull::core::nccl {

std::string NewId() { Fail("this build has no NCCL, which several GPUs need; install it, and build scull again"); }

std::unique_ptr<GpuCommunicator> Open(const std::string& /*id*/, int /*index*/, int /*size*/) {
  NewId();
  return nullptr;
}

}  // namespace scull::core::nccl

#endif
