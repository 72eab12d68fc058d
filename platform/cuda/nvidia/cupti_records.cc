#include "platform/cuda/nvidia/cupti_records.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace scull::core::cupti {
namespace {

using Kind = profiler::DeviceActivity::Kind;

std::string Demangled(const char* name) {
  if (name == nullptr) return "kernel";
  const std::unique_ptr<char, void (*)(void*)> readable(abi::__cxa_demangle(name, nullptr, nullptr, nullptr),
                                                        std::free);
  return readable ? readable.get() : name;
}

const char* CopyName(uint8_t kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
      return "Memcpy HtoD";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
      return "Memcpy DtoH";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
      return "Memcpy DtoD";
    default:
      return "Memcpy";
  }
}

template <typename Record>
void Add(const Record& record, Kind kind, const std::string& name, uint64_t bytes, TraceRecords& out) {
  out.activities.push_back({{.kind = kind,
                             .name = name,
                             .device = record.deviceId,
                             .stream = record.streamId,
                             .start_ns = static_cast<int64_t>(record.start),
                             .end_ns = static_cast<int64_t>(record.end),
                             .bytes = bytes},
                            record.correlationId,
                            record.graphNodeId});
}

}  // namespace

void Decode(const CUpti_Activity& record, TraceRecords& out) {
  if (record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    const auto& kernel = reinterpret_cast<const KernelRecord&>(record);
    Add(kernel, Kind::kKernel, Demangled(kernel.name), 0, out);
  } else if (record.kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
    const auto& copy = reinterpret_cast<const CopyRecord&>(record);
    Add(copy, Kind::kCopy, CopyName(copy.copyKind), copy.bytes, out);
  } else if (record.kind == CUPTI_ACTIVITY_KIND_MEMSET) {
    const auto& fill = reinterpret_cast<const CUpti_ActivityMemset4&>(record);
    Add(fill, Kind::kFill, "Memset", fill.bytes, out);
  } else if (record.kind == CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION) {
    const auto& link = reinterpret_cast<const CUpti_ActivityExternalCorrelation&>(record);
    if (link.externalKind == kOurCorrelationKind)
      out.links.push_back({link.correlationId, static_cast<uint32_t>(link.externalId)});
  }
}

}  // namespace scull::core::cupti
