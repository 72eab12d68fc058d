#include "platform/cuda/nvidia/nccl.h"

#include <cstring>

#include "platform/cuda/nvidia/shared_library.h"
#include "platform/file.h"

#if __has_include(<nccl.h>)
#include <nccl.h>

namespace scull::core::nccl {
namespace {

struct Library {
  static const Library& Get() {
    static const Library kLibrary;
    return kLibrary;
  }

  void Check(ncclResult_t status, const char* call) const {
    if (status == ncclSuccess) return;
    Fail("{} failed: {}; give each place a GPU of its own, and set NCCL_DEBUG=WARN for the details", call,
         ncclGetErrorString(status));
  }

  SharedLibrary library{"libnccl.so.2"};
  SCULL_LIBRARY_FUNCTION(ncclAllReduce);
  SCULL_LIBRARY_FUNCTION(ncclCommAbort);
  SCULL_LIBRARY_FUNCTION(ncclCommInitRank);
  SCULL_LIBRARY_FUNCTION(ncclGetErrorString);
  SCULL_LIBRARY_FUNCTION(ncclGetUniqueId);
};

class NcclCommunicator final : public GpuCommunicator {
 public:
  NcclCommunicator(const ncclUniqueId& id, int index, int size) {
    nccl_.Check(nccl_.ncclCommInitRank(&communicator_, size, id, index), "ncclCommInitRank");
  }
  // Nothing is queued between steps, and ncclCommDestroy may wait for the other members.
  ~NcclCommunicator() override { nccl_.ncclCommAbort(communicator_); }

  void AllReduce(float* data, size_t count, Stream stream) override {
    nccl_.Check(
        nccl_.ncclAllReduce(data, data, count, ncclFloat32, ncclSum, communicator_, static_cast<cudaStream_t>(stream)),
        "ncclAllReduce");
  }

 private:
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
  return std::make_unique<NcclCommunicator>(native, index, size);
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
