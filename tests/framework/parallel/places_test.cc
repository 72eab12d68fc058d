#include "framework/parallel/shards.h"
#include "tests/support/files.h"
#include "tests/support/reports.h"
#include "tests/support/test_program.h"
#include "tests/support/training.h"

namespace scull::core {
namespace {

using testing::HasSubstr;

Places OnCpu(int count) { return {.devices = std::vector<std::shared_ptr<Device>>(count)}; }

TEST(Places, ReachTheWeightsOfOneUnderEverySchedule) {
  SmallTraining one(Builtins(), {.threads = 1}, OnCpu(1));
  SmallTraining untrained(Builtins(), {.threads = 1}, OnCpu(1));
  for (const int64_t batch : {11, 11, 2, 7}) one.Step(batch);
  ASSERT_FALSE(one.AgreesWith(untrained, 1e-3));
  for (ExecutorOptions options : EveryWayToRun()) {
    options.threads += 2;
    SmallTraining three(Builtins(), options, OnCpu(3));
    for (const int64_t batch : {11, 11, 2, 7}) three.Step(batch);
    EXPECT_TRUE(three.AgreesWith(one, 1e-5));
  }
}

TEST(Places, GiveTheSameBitsEveryTime) {
  SmallTraining first(Builtins(), {.threads = 6}, OnCpu(4));
  SmallTraining second(Builtins(), {.threads = 6}, OnCpu(4));
  for (int step = 0; step < 10; ++step) {
    first.Step(13);
    second.Step(13);
  }
  EXPECT_TRUE(first.AgreesWith(second, 0));
}

TEST(Places, GoOnAfterOneHasFailed) {
  SmallTraining one(Builtins(), {.threads = 1}, OnCpu(1));
  SmallTraining three(Builtins(), {.threads = 4}, OnCpu(3));
  for (int round = 0; round < 5; ++round) {
    EXPECT_THAT(ErrorFrom([&] { three.Step(9, /*last_id=*/20); }),
                testing::AllOf(HasSubstr("lookup_table_v2"), HasSubstr("on place 2 of 3")));
    three.Step(9);
    one.Step(9);
  }
  EXPECT_TRUE(three.AgreesWith(one, 1e-5));
}

TEST(Places, BeginALargeSumBeforeTheBackwardPassEnds) {
  SmallTraining two(Builtins(), {.threads = 2, .scheduling = Scheduling::kInOrder}, OnCpu(2));
  const TemporaryFolder folder;
  RecordInto(folder / "timeline", profiler::State::kCpu, profiler::TracerOption::kDefault, [&] { two.Step(4); });
  const profiler::Timeline timeline(folder / "timeline");
  std::vector<std::string> names;
  for (const proto::Plan::Node& node : timeline.plans().begin()->second.nodes()) names.push_back(node.name());
  EXPECT_THAT(std::vector(names.begin() + 5, names.begin() + 16),
              testing::ElementsAre("Scale LossGrad", "mean_grad", "mul_grad", "mul_grad", "all_reduce", "mul_grad",
                                   "lookup_table_v2_grad", "all_reduce", "all_reduce_wait", "all_reduce_wait",
                                   "all_gather_rows"));
}

TEST(Shards, LeaveAFixedFeedWholeThoughItIsAsLongAsAShard) {
  TestProgram program;
  program.Feed("rows", Random({8, 3})).Feed("weights", Random({4}));
  program.Declare("rows", {.is_feed = true, .dtype = DataType::kFloat32, .shape = {-1, 3}});
  const BatchShard of_place = ShardOf(WholeBatch(program.RequestFor({}, Builtins()), program.Views()), 1, 2);
  const BatchShard of_rank = ShardOf(of_place, 1, 2);
  EXPECT_EQ(of_rank.feeds[0].type.shape, (Shape{2, 3}));
  EXPECT_EQ(of_rank.feeds[1].type.shape, Shape{4});
}

}  // namespace
}  // namespace scull::core
