#include <numeric>

#include "platform/cuda/cuda_device.h"
#include "platform/profiler/recording.h"
#include "report/analysis/analysis.h"
#include "tests/simulated_gpu/simulated_gpu.h"
#include "tests/support/files.h"
#include "tests/support/reports.h"
#include "tests/support/test_program.h"

namespace scull::core {
namespace {

using profiler::TracerOption;
using testing::HasSubstr;

// A product, a view of it and an update of its weights.
class GpuProgram {
 public:
  explicit GpuProgram(const Backend& gpu)
      : executor_(*gpu.registry, program.scope, {.threads = 1, .device = gpu.device}) {
    program.Feed("x", {{1, 1}, {2}}).State("w", {{1, 1}, {3}}).State("rate", {{1}, {1}});
    program.Op("mul", {{"X", {"x"}}, {"Y", {"w"}}}, {{"Out", {"y"}}});
    program.Op("reshape2", {{"X", {"y"}}}, {{"Out", {"z"}}}, {{"shape", std::vector<int64_t>{-1}}});
    program.Op("sgd", {{"Param", {"w"}}, {"Grad", {"x"}}, {"LearningRate", {"rate"}}}, {{"ParamOut", {"w"}}});
  }
  double Step() { return program.Run(executor_, {"z"}, Builtins())[0].values[0]; }

  TestProgram program;

 private:
  Executor executor_;
};

using AnyGpu = OnEitherGpu;
SCULL_ON_EITHER_GPU(AnyGpu);

TEST_P(AnyGpu, CopiesMoreThanTheStagingAreaHolds) {
  std::vector<int> sent(5'000'003);
  std::iota(sent.begin(), sent.end(), 0);
  std::vector<int> received(sent.size());
  const auto lock = gpu_.device->Lock();
  const Memory memory(sent.size() * sizeof(int), gpu_.device->allocator());
  gpu_.device->Upload(memory.data(), sent.data(), memory.bytes());
  gpu_.device->Download(received.data(), memory.data(), memory.bytes());
  EXPECT_TRUE(received == sent);
}

TEST_P(AnyGpu, StateMovesBetweenHostAndDevice) {
  GpuProgram model(gpu_);
  EXPECT_EQ(model.Step(), 6);
  EXPECT_EQ(model.Step(), 2);
  EXPECT_EQ(Array::From(model.program.scope.Get("w")).values[0], -1);
  EXPECT_EQ(model.program.Run({"z"})[0].values[0], -2) << "on the CPU";
  EXPECT_EQ(model.Step(), -6);
}

TEST_P(AnyGpu, EachRecordingChargesDeviceTimeToItsOp) {
  GpuProgram model(gpu_);
  model.Step();
  for (int cycle = 0; cycle < 20; ++cycle) {
    const EventsReport report = Profile(TracerOption::kOpDetail, [&] { model.Step(); });
    for (const char* row : {"mul", "mul/compute", "sgd", "GpuMemcpyAsync:CPU->GPU", "Fetch/GpuMemcpyAsync:GPU->CPU"}) {
      const EventRow found = RowNamed(report, row);
      ASSERT_GT(found.gpu_ns, 0) << row;
      ASSERT_EQ(found.total_ns, found.host_ns + found.gpu_ns);
    }
    ASSERT_EQ(RowNamed(report, "reshape2").calls, 1);
    ASSERT_EQ(RowNamed(report, "reshape2").gpu_ns + RowNamed(report, "mul/prepare_data").gpu_ns, 0);
    ASSERT_EQ(report.health.gpu_dropped + report.health.gpu_unattributed, 0);
  }
}

TEST_P(AnyGpu, PausedStepsLeaveNoActivities) {
  GpuProgram model(gpu_);
  for (int step = 0; step < 4; ++step) model.Step();
  const TemporaryFolder folder;
  const auto activities = [&](int paused_steps) {
    const std::string path = folder / "timeline";
    RecordInto(path, profiler::State::kAll, TracerOption::kDefault, [&] {
      model.Step();
      profiler::SetRecordingPaused(true);
      for (int step = 0; step < paused_steps; ++step) model.Step();
      profiler::SetRecordingPaused(false);
      model.Step();
    });
    uint64_t calls = 0;
    for (const GpuRow& row : Analysis({&path, 1}).gpu.Activities()) calls += row.calls;
    return calls;
  };
  const uint64_t unpaused = activities(0);
  EXPECT_GT(unpaused, 0);
  EXPECT_EQ(activities(20), unpaused);
}

// Long enough that the profiler's periodic flush sees the activities before their links.
TEST(CudaDevice, ALongKernelIsNotChargedToTheFetchThatWaitsForIt) {
  GpuProgram model(SimulatedGpu({.gemm_time = std::chrono::milliseconds(400)}));
  const EventsReport report = Profile(TracerOption::kDefault, [&] { model.Step(), model.Step(); });
  EXPECT_GE(RowNamed(report, "mul").gpu_ns, 800'000'000);
  EXPECT_LT(RowNamed(report, "Fetch").gpu_ns, RowNamed(report, "mul").gpu_ns / 20);
  EXPECT_EQ(report.health.gpu_unattributed, 0);
}

// A step uploads, multiplies, updates and downloads.
TEST(CudaDevice, CountsTheRecordsThatAreLost) {
  GpuProgram model(SimulatedGpu({.loses_records = true}));
  model.Step();
  const EventsReport report = Profile(TracerOption::kDefault, [&] {
    for (int step = 0; step < 10; ++step) model.Step();
  });
  EXPECT_EQ(report.health.gpu_dropped, 20);
  EXPECT_EQ(report.health.gpu_unattributed, 0);
}

TEST(CudaDevice, RunsWithoutCuptiAndSaysSo) {
  GpuProgram model(SimulatedGpu({.gemm_time = std::chrono::milliseconds(5), .has_cupti = false}));
  const EventsReport report = Profile(TracerOption::kDefault, [&] { EXPECT_EQ(model.Step(), 6); });
  EXPECT_THAT(EventsAsText(report), testing::ContainsRegex("from CUDA events.*the simulated GPU has no CUPTI"));
  EXPECT_GE(RowNamed(report, "mul").gpu_ns, 5'000'000);
}

TEST(CudaDevice, SurvivesRunningOutOfMemory) {
  GpuProgram model(SimulatedGpu({.memory_bytes = 50'000}));
  model.program.Feed("x", Random({1, 5000})).State("w", Random({5000, 1}));
  EXPECT_THAT(ErrorFrom([&] { model.Step(); }),
              testing::AllOf(HasSubstr("out of memory"), testing::ContainsRegex("w.*5000, 1.*persistable")));
  model.program.Feed("x", {{1, 1}, {2}}).State("w", {{1, 1}, {3}});
  EXPECT_EQ(model.Step(), 6);
}

TEST(CudaDevice, GivesBackWhatItsPoolsKeepBeforeItRunsOut) {
  constexpr size_t kMib = 1 << 20;
  const Backend gpu = SimulatedGpu({.memory_bytes = 65 * kMib});
  auto& device = static_cast<CudaDevice&>(*gpu.device);
  EXPECT_NE(device.Scratch(6 * kMib).data(), nullptr);
  EXPECT_EQ(Memory(63 * kMib, device.allocator()).bytes(), 63 * kMib);
  EXPECT_THAT(ErrorFrom([&] { const Memory all(65 * kMib, device.allocator()); }), HasSubstr("out of memory"));
}

TEST(CudaDevice, GivesUpASumThatAnotherGpuNeverJoins) {
  const Backend gpu = SimulatedGpu({.longest_sum = std::chrono::milliseconds(20)});
  const auto lock = gpu.device->Lock();
  const Memory addend(sizeof(float), gpu.device->allocator());
  const std::unique_ptr<DeviceGroup> group = gpu.device->JoinGroup(gpu.device->NewGroupId(), 0, 2);
  group->BeginSum(addend.data<float>(), 1);
  group->AwaitSums();
  EXPECT_THAT(ErrorFrom([&] { gpu.device->Synchronize(); }), HasSubstr("did not finish a sum"));
  gpu.device->Recover();
}

}  // namespace
}  // namespace scull::core
