#include "platform/profiler/describe_machine.h"

#include <unistd.h>

#include <algorithm>

#include "platform/os/machine.h"
#include "platform/profiler/thread_log.h"
#include "platform/roofline.h"

namespace scull::core::profiler {
namespace {

double MeasureEventCostNs() {
  constexpr int kEvents = 200;
  ThreadLog log;
  int64_t fastest = INT64_MAX;
  for (int attempt = 0; attempt < 5; ++attempt) {
    const uint64_t start = Ticks();
    for (int i = 0; i < kEvents; ++i) {
      log.Append(kFirstNameId, 0);
      log.Append(kEndRecord, 0);
    }
    const uint64_t end = Ticks();
    fastest = std::min(fastest, TicksToNanoseconds(end) - TicksToNanoseconds(start));
  }
  return static_cast<double>(fastest) / kEvents;
}

proto::Recording Measure() {
  proto::Recording machine;
  machine.set_scull_version(SCULL_VERSION);
  machine.set_cpu_model(CpuModel());
  machine.set_cpu_count(AvailableCpus());
  machine.set_memory_bytes(PhysicalMemoryBytes());
  machine.set_instruction_set(InstructionSet());
  machine.set_flops_per_ns(PeakFlopsPerNs(/*rounds=*/20));
  machine.set_int8_flops_per_ns(PeakFlopsPerNs(DotFormFor(ByteRange::kSmallPairs), /*rounds=*/10));
  machine.set_bfloat16_flops_per_ns(PeakFlopsPerNs(DotFormForBfloat16(), /*rounds=*/10));
  machine.set_subnormal_slowdown(SubnormalSlowdown());
  for (const Bandwidth& measured : MeasureBandwidths()) {
    proto::Recording::Bandwidth& bandwidth = *machine.add_bandwidths();
    bandwidth.set_up_to_bytes(measured.up_to_bytes);
    bandwidth.set_bytes_per_ns(measured.bytes_per_ns);
  }
  machine.set_event_cost_ns(MeasureEventCostNs());
  return machine;
}

}  // namespace

proto::Recording DescribeMachine() {
  static const auto* const kMeasured = new proto::Recording(Measure());
  proto::Recording machine = *kMeasured;
  machine.set_process_id(getpid());
  return machine;
}

}  // namespace scull::core::profiler
