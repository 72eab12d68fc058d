#include "platform/cuda/nvidia/cupti_records.h"

#include <gtest/gtest.h>

namespace scull::core::cupti {
namespace {

template <typename Record>
TraceRecords Decoded(const Record& record) {
  TraceRecords out;
  KernelNames names;
  Decode(reinterpret_cast<const CUpti_Activity&>(record), names, out);
  return out;
}

TEST(CuptiRecords, DecodesAKernel) {
  KernelRecord kernel{};
  kernel.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  kernel.name = "_Z4stepPf";
  kernel.start = 100;
  kernel.end = 250;
  kernel.streamId = 7;
  kernel.correlationId = 42;
  const auto [activity, correlation, graph_node] = Decoded(kernel).activities.at(0);
  EXPECT_EQ(activity.name, "step");
  EXPECT_EQ(activity.end_ns - activity.start_ns, 150);
  EXPECT_EQ(activity.stream, 7);
  EXPECT_EQ(correlation, 42);
}

TEST(CuptiRecords, DecodesACopy) {
  CopyRecord copy{};
  copy.kind = CUPTI_ACTIVITY_KIND_MEMCPY;
  copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
  copy.bytes = 4096;
  const profiler::DeviceActivity activity = Decoded(copy).activities.at(0).activity;
  EXPECT_EQ(activity.name, "Memcpy DtoH");
  EXPECT_EQ(activity.bytes, 4096);
}

TEST(CuptiRecords, KeepsOnlyOurOwnLinks) {
  CUpti_ActivityExternalCorrelation link{};
  link.kind = CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION;
  link.externalKind = kOurCorrelationKind;
  link.externalId = 9;
  link.correlationId = 42;
  EXPECT_EQ(Decoded(link).links.at(0).launch, 9);
  link.externalKind = CUPTI_EXTERNAL_CORRELATION_KIND_OPENACC;
  EXPECT_TRUE(Decoded(link).links.empty());
}

}  // namespace
}  // namespace scull::core::cupti
