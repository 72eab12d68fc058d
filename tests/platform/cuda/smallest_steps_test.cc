// Each test needs one more of NVIDIA's libraries than the first, so a machine that is new to scull shows what it lacks.
#include "platform/os/clock.h"
#include "platform/profiler/timeline.h"
#include "tests/simulated_gpu/simulated_gpu.h"
#include "tests/support/files.h"
#include "tests/support/reports.h"
#include "tests/support/test_program.h"

namespace scull::core {
namespace {

class SmallestSteps : public OnEitherGpu {
 protected:
  void ExpectTheHostsAnswer(int steps = 1) {
    Executor executor(*gpu_.registry, program_.scope, {.threads = 1, .device = gpu_.device});
    const Array expected = program_.Run({"out"})[0];
    for (int step = 0; step < steps; ++step)
      EXPECT_TRUE(Agrees(program_.Run(executor, {"out"}, Builtins())[0], expected, 1e-5));
  }
  void AddOneKernel() { program_.Feed("x", Random({7})).Op("relu", {{"X", {"x"}}}, {{"Out", {"out"}}}); }

  TestProgram program_;
};
SCULL_ON_EITHER_GPU(SmallestSteps);

TEST_P(SmallestSteps, OneKernel) {
  AddOneKernel();
  ExpectTheHostsAnswer();
}

TEST_P(SmallestSteps, Cublas) {
  program_.Feed("x", Random({2, 3}))
      .Feed("y", Random({3, 4}))
      .Op("mul", {{"X", {"x"}}, {"Y", {"y"}}}, {{"Out", {"out"}}});
  ExpectTheHostsAnswer();
}

TEST_P(SmallestSteps, Cudnn) {
  program_.Feed("x", Random({1, 80, 6, 6})).Feed("w", Random({80, 80, 3, 3}));
  program_.Op("conv2d", {{"Input", {"x"}}, {"Filter", {"w"}}}, {{"Output", {"out"}}});
  ExpectTheHostsAnswer();
}

TEST_P(SmallestSteps, Cub) {
  program_.Feed("x", Random({100})).Op("argsort", {{"X", {"x"}}}, {{"Out", {"out"}}});
  ExpectTheHostsAnswer();
}

TEST_P(SmallestSteps, Capture) {
  AddOneKernel();
  ExpectTheHostsAnswer(/*steps=*/5);
}

TEST_P(SmallestSteps, Cupti) {
  AddOneKernel();
  const TemporaryFolder folder;
  const int64_t start = SteadyNanoseconds();
  RecordInto(folder / "timeline", profiler::State::kAll, profiler::TracerOption::kDefault,
             [&] { ExpectTheHostsAnswer(); });
  const int64_t length = SteadyNanoseconds() - start;
  const EventsReport report = ReportOf(folder / "timeline");
  EXPECT_GT(RowNamed(report, "relu").gpu_ns, 0);
  EXPECT_EQ(EventsAsText(report).find("CUDA events"), std::string::npos) << EventsAsText(report);
  // With another clock than the host's, the lengths would be right and the places wrong.
  const profiler::Timeline timeline(folder / "timeline");
  for (const auto& activity : timeline.device().activities()) {
    EXPECT_GT(activity.start_ns(), 0);
    EXPECT_LT(activity.end_ns(), length);
  }
}

TEST_P(SmallestSteps, NcclWithOneRank) {
  Device& device = *gpu_.device;
  const auto lock = device.Lock();
  const std::array<float, 3> sent = {1, 2, 3};
  std::array<float, 3> received{};
  const Memory memory(sizeof(sent), device.allocator());
  const std::unique_ptr<DeviceGroup> group = device.JoinGroup(device.NewGroupId(), 0, 1);
  device.Upload(memory.data(), sent.data(), sizeof(sent));
  group->BeginSum(memory.data<float>(), sent.size());
  group->AwaitSums();
  device.Download(received.data(), memory.data(), sizeof(sent));
  EXPECT_EQ(received, sent);
}

}  // namespace
}  // namespace scull::core
