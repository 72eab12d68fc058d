#include "platform/cuda/nvidia/cupti.h"

#include <cupti.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <set>
#include <utility>

#include "platform/cuda/nvidia/cupti_records.h"
#include "platform/cuda/nvidia/shared_library.h"
#include "platform/os/clock.h"

namespace scull::core::cupti {
namespace {

constexpr size_t kBufferBytes = size_t{1} << 20;

// Links to our launches come only with the records of API calls. Plain KERNEL would serialise the GPU.
constexpr std::array kKinds = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET,
    CUPTI_ACTIVITY_KIND_RUNTIME,           CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION};

struct Library {
  // The records' layout is that of the header that we were built with.
  SharedLibrary library{fmt::format("libcupti.so.{}", CUDA_VERSION / 1000)};
  SCULL_LIBRARY_FUNCTION(cuptiGetResultString);
  SCULL_LIBRARY_FUNCTION(cuptiSubscribe);
  SCULL_LIBRARY_FUNCTION(cuptiUnsubscribe);
  SCULL_LIBRARY_FUNCTION(cuptiEnableCallback);
  SCULL_LIBRARY_FUNCTION(cuptiGetGraphNodeId);
  SCULL_LIBRARY_FUNCTION(cuptiActivityRegisterTimestampCallback);
  SCULL_LIBRARY_FUNCTION(cuptiActivityRegisterCallbacks);
  SCULL_LIBRARY_FUNCTION(cuptiActivityEnable);
  SCULL_LIBRARY_FUNCTION(cuptiActivityDisable);
  SCULL_LIBRARY_FUNCTION(cuptiActivityFlushAll);
  SCULL_LIBRARY_FUNCTION(cuptiActivityGetNextRecord);
  SCULL_LIBRARY_FUNCTION(cuptiActivityGetNumDroppedRecords);
  SCULL_LIBRARY_FUNCTION(cuptiActivityPushExternalCorrelationId);
  SCULL_LIBRARY_FUNCTION(cuptiActivityPopExternalCorrelationId);

  std::mutex control_mutex;  // For the next three.
  CUpti_SubscriberHandle subscriber = nullptr;
  bool has_our_clock = false;
  std::set<int> tracing;  // The GPUs that have started, and are not paused.

  std::mutex records_mutex;             // For the rest. Never held across a flush, which calls back into us.
  std::map<int, TraceRecords> records;  // Of each GPU that has started.
  KernelNames names;
};

std::atomic<bool> is_tracing = false;
thread_local NodeIds* instantiating = nullptr;

Library& Cupti() {
  static auto* const library = new Library;  // CUPTI's threads may call back while the process exits.
  return *library;
}

void Check(CUptiResult status, const char* call) {
  if (status == CUPTI_SUCCESS) return;
  const char* text = "an unknown error";
  Cupti().cuptiGetResultString(status, &text);
  Fail("{} failed with {}", call, text);
}

uint64_t CUPTIAPI Now() { return TicksToNanoseconds(Ticks()); }

uint64_t IdOf(CUgraphNode node) {
  uint64_t id = 0;
  Cupti().cuptiGetGraphNodeId(node, &id);
  return id;
}

// Instantiation clones each node, and records name the clone.
void CUPTIAPI NoteClone(void* /*data*/, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* call) {
  if (domain != CUPTI_CB_DOMAIN_RESOURCE || id != CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED || instantiating == nullptr)
    return;
  const auto& clone =
      *static_cast<const CUpti_GraphData*>(static_cast<const CUpti_ResourceData*>(call)->resourceDescriptor);
  instantiating->emplace(clone.originalNode, IdOf(clone.node));
}

void CUPTIAPI GiveBuffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  *buffer = static_cast<uint8_t*>(std::malloc(kBufferBytes));
  *size = *buffer != nullptr ? kBufferBytes : 0;
  *most_records = 0;
}

void CUPTIAPI TakeBuffer(CUcontext context, uint32_t stream, uint8_t* buffer, size_t /*size*/, size_t used) {
  Library& cupti = Cupti();
  size_t dropped = 0;
  cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped);  // Reading resets the count.
  const std::lock_guard lock(cupti.records_mutex);
  TraceRecords decoded;
  for (CUpti_Activity* record = nullptr;
       used > 0 && cupti.cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;) {
    Decode(*record, cupti.names, decoded);
  }
  std::free(buffer);
  for (TraceRecords::Activity& activity : decoded.activities) {
    const auto own = cupti.records.find(static_cast<int>(activity.activity.device));
    if (own != cupti.records.end()) own->second.activities.push_back(std::move(activity));
  }
  // Links and losses do not say which GPU they belong to.
  for (auto& [gpu, records] : cupti.records) {
    records.links.insert(records.links.end(), decoded.links.begin(), decoded.links.end());
    records.dropped += std::exchange(dropped, 0);
  }
}

void Subscribe(Library& cupti) {
  // Once for the process, as each further registration corrupts a record. And first, as subscribing fixes the clock.
  if (!cupti.has_our_clock) Check(cupti.cuptiActivityRegisterTimestampCallback(Now), "registering the clock");
  cupti.has_our_clock = true;
  // There can be one subscriber, so this is how to learn that another tool is tracing.
  CUpti_SubscriberHandle subscriber = nullptr;
  const CUptiResult status = cupti.cuptiSubscribe(&subscriber, NoteClone, nullptr);
  Require(status != CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED, "another tool holds CUPTI; run without it");
  Check(status, "cuptiSubscribe");
  cupti.subscriber = subscriber;
  Check(cupti.cuptiActivityRegisterCallbacks(GiveBuffer, TakeBuffer), "cuptiActivityRegisterCallbacks");
  Check(cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED),
        "cuptiEnableCallback");
}

void SetTracing(Library& cupti, int gpu, bool traces) {
  if (traces) {
    cupti.tracing.insert(gpu);
  } else {
    cupti.tracing.erase(gpu);
  }
  const bool is_wanted = !cupti.tracing.empty();
  if (is_tracing.exchange(is_wanted) == is_wanted) return;
  for (const CUpti_ActivityKind kind : kKinds) {
    if (is_wanted) {
      Check(cupti.cuptiActivityEnable(kind), "cuptiActivityEnable");
    } else {
      cupti.cuptiActivityDisable(kind);
    }
  }
}

// cuptiFinalize is left alone: it is known to crash, and to race with the next start.
TraceRecords Leave(Library& cupti, int gpu) {
  SetTracing(cupti, gpu, false);
  std::unique_lock lock(cupti.records_mutex);
  TraceRecords rest = std::move(cupti.records[gpu]);
  cupti.records.erase(gpu);
  const bool was_last = cupti.records.empty();
  lock.unlock();
  if (was_last && cupti.subscriber != nullptr) cupti.cuptiUnsubscribe(std::exchange(cupti.subscriber, nullptr));
  return rest;
}

}  // namespace

void Start(int gpu) {
  Library& cupti = Cupti();
  const std::lock_guard control(cupti.control_mutex);
  {
    const std::lock_guard lock(cupti.records_mutex);
    cupti.records[gpu] = {};
  }
  try {
    if (cupti.subscriber == nullptr) Subscribe(cupti);
    SetTracing(cupti, gpu, true);
  } catch (const Error&) {
    Leave(cupti, gpu);
    throw;
  }
}

void Pause(int gpu, bool pauses) {
  const std::lock_guard control(Cupti().control_mutex);
  SetTracing(Cupti(), gpu, !pauses);
}

TraceRecords Flush(int gpu, bool stop) {
  Library& cupti = Cupti();
  const CUptiResult status = cupti.cuptiActivityFlushAll(stop ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
  const std::lock_guard lock(stop ? cupti.control_mutex : cupti.records_mutex);
  TraceRecords records = stop ? Leave(cupti, gpu) : std::exchange(cupti.records[gpu], {});
  Check(status, "cuptiActivityFlushAll");
  return records;
}

NodeIds IdsOfNodes(std::span<const GraphNode> nodes, FunctionRef<void()> instantiate) {
  NodeIds ids;
  if (is_tracing) {
    for (GraphNode node : nodes) ids.emplace(node, IdOf(static_cast<CUgraphNode>(node)));
  }
  instantiating = &ids;
  instantiate();
  instantiating = nullptr;
  return ids;
}

void PushLaunch(uint32_t launch) noexcept {
  Cupti().cuptiActivityPushExternalCorrelationId(kOurCorrelationKind, launch);
}

void PopLaunch() noexcept {
  uint64_t popped = 0;
  Cupti().cuptiActivityPopExternalCorrelationId(kOurCorrelationKind, &popped);
}

}  // namespace scull::core::cupti
