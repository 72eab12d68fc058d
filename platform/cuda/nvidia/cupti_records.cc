#include "platform/cuda/nvidia/cupti_records.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace scull::core::cupti {
namespace {

using Kind = profiler::DeviceActivity::Kind;

std::string Demangled(const char* name) {
  const std::unique_ptr<char, void (*)(void*)> readable(abi::__cxa_demangle(name, nullptr, nullptr, nullptr),
                                                        std::free);
  return readable ? readable.get() : name;
}

// Without the result, the parameters and our own namespaces. The libraries' templates run to thousands of characters.
std::string Shortened(std::string name) {
  constexpr size_t kLongest = 120;
  for (const std::string_view noise : {"void ", "(anonymous namespace)::", "scull::core::", "detail::"}) {
    for (size_t at = 0; (at = name.find(noise, at)) != std::string::npos;) name.erase(at, noise.size());
  }
  int depth = 0;
  for (size_t at = 0; at < name.size(); ++at) {
    depth += name[at] == '<' ? 1 : name[at] == '>' ? -1 : 0;
    if (name[at] == '(' && depth == 0) name.resize(at);
  }
  return name.substr(0, kLongest);
}

const std::string& NameOf(const char* mangled, KernelNames& names) {
  if (mangled == nullptr) mangled = "kernel";
  const auto known = names.find(std::string_view(mangled));
  return (known != names.end() ? known : names.emplace(mangled, Shortened(Demangled(mangled))).first)->second;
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

void Decode(const CUpti_Activity& record, KernelNames& names, TraceRecords& out) {
  if (record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    const auto& kernel = reinterpret_cast<const KernelRecord&>(record);
    Add(kernel, Kind::kKernel, NameOf(kernel.name, names), 0, out);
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
