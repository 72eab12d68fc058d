#include "framework/parallel/parallel_executor.h"
#include "tests/support/files.h"
#include "tests/support/test_program.h"

namespace scull::core {
namespace {

using testing::AllOf;
using testing::HasSubstr;

void AddNorm(TestProgram& program) {
  program.Op("sync_batch_norm", {{"X", {"x"}}, {"Mean", {"mean"}}, {"Variance", {"variance"}}},
             {{"Y", {"y"}}, {"MeanOut", {"mean"}}, {"VarianceOut", {"variance"}}},
             {{"momentum", 0.0}, {"epsilon", 0.0}});
}

std::vector<Tensor> RunOnPlaces(TestProgram& program, int count) {
  std::vector<Tensor> results;
  ParallelExecutor(Builtins(), program.scope, {.threads = count},
                   {.devices = std::vector<std::shared_ptr<Device>>(count)})
      .Run(program.RequestFor({"y"}, Builtins()), program.Views(), results);
  return results;
}

// Training with it is compared with one place's in tests/python.
TEST(SyncBatchNorm, TakesTheWholeBatchsStatisticsFromUnevenShardsAndSparePlaces) {
  for (const int places : {1, 2, 3, 4, 6}) {
    TestProgram program;
    program.Feed("x", {{4, 1}, {9999, 9999, 10003, 10003}}).State("mean", {{1}}).State("variance", {{1}});
    program.Declare("x", {.is_feed = true, .dtype = DataType::kFloat32, .shape = {-1, 1}});
    AddNorm(program);
    EXPECT_TRUE(Agrees(Array::From(RunOnPlaces(program, places)[0]), {{4, 1}, {-1, -1, 1, 1}}, 1e-6)) << places;
    EXPECT_EQ(*program.scope.Get("mean").data<float>(), 10001);
    EXPECT_NEAR(*program.scope.Get("variance").data<float>(), 4, 1e-6);
  }
}

TEST(SyncBatchNorm, IsRefusedInABranchOnSeveralPlaces) {
  TestProgram program;
  program.Feed("x", Random({4, 1})).State("mean", {{1}}).State("variance", {{1}}).Declare("y");
  program.State("go", Ints({1}, {1}, DataType::kBool));
  program.OpWithBlock("conditional_block", {{"Cond", {"go"}}}, [&] { AddNorm(program); },
                      {{"is_scalar_condition", int64_t{1}}});
  EXPECT_THAT(ErrorFrom([&] { RunOnPlaces(program, 2); }),
              AllOf(HasSubstr("block 1, op 0 (sync_batch_norm)"), HasSubstr("within a loop or branch")));
}

}  // namespace
}  // namespace scull::core
