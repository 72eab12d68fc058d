#include <cstring>
#include <thread>

#include "tests/support/files.h"
#include "tests/support/reports.h"
#include "tests/support/test_program.h"

namespace scull::core {
namespace {

using profiler::TracerOption;
using testing::ElementsAre;
using IntList = std::vector<int64_t>;

void AddRelu(TestProgram& program, const std::string& from, const std::string& to) {
  program.Op("relu", {{"X", {from}}}, {{"Out", {to}}});
}

void AddProduct(TestProgram& program) {
  program.Feed("x", {{1, 2}, {1, 2}})
      .State("w", {{2, 1}, {3, 4}})
      .Op("mul", {{"X", {"x"}}, {"Y", {"w"}}}, {{"Out", {"y"}}});
}

TEST(Dependencies, CoverAllThreeHazards) {
  TestProgram program;
  program.Feed("x", Random({2})).State("w", Random({2}));
  AddRelu(program, "w", "a");
  AddRelu(program, "x", "w");
  AddRelu(program, "x", "w");
  AddRelu(program, "w", "a");  // A second version of a temporary is new memory, and waits for no reader of the first.
  EXPECT_THAT(program.Compile({}, PassSet::Parse("none"))->edges,
              ElementsAre(Edge{0, 1, Edge::kWriteAfterRead}, Edge{1, 2, Edge::kWriteAfterWrite},
                          Edge{2, 3, Edge::kReadAfterWrite}));
}

TEST(MemoryPlan, AChainNeedsOneBufferInPlaceAndTwoOtherwise) {
  for (const std::string op : {"relu", "mul"}) {
    TestProgram program;
    program.Feed("v0", Random({16, 16})).State("w", Random({16, 16}));
    for (int i = 0; i < 20; ++i) {
      Arguments inputs = {{"X", {fmt::format("v{}", i)}}};
      if (op == "mul") inputs["Y"] = {"w"};
      program.Op(op, inputs, {{"Out", {fmt::format("v{}", i + 1)}}});
    }
    EXPECT_EQ(program.Lower({"v20"}, {.passes = {.remove_copies = false}})->arena_bytes(), op == "relu" ? 1024 : 2048);
  }
}

TEST(Schedule, BranchesOfMiddlingOpsRunSideBySideAndShareNoMemory) {
  TestProgram program;
  program.Feed("a0", Random({10'000})).Feed("b0", Random({10'000}));
  for (const char branch : {'a', 'b'}) {
    for (int i = 0; i < 10; ++i) AddRelu(program, fmt::format("{}{}", branch, i), fmt::format("{}{}", branch, i + 1));
  }
  EXPECT_EQ(program.Lower({"a10", "b10"}, {.threads = 2})->schedule.value().roots.size(), 2);
  EXPECT_FALSE(program.Lower({"a10"}, {.threads = 2})->schedule.has_value());
}

TEST(Executor, CompilesOnceAndLowersOnceForEachShape) {
  TestProgram program;
  AddProduct(program);
  Executor executor(Builtins(), program.scope);
  const EventsReport report = Profile(TracerOption::kDefault, [&] {
    for (const int64_t rows : {1, 1, 2, 1, 2}) program.Feed("x", Random({rows, 2})).Run(executor, {"y"}, Builtins());
  });
  EXPECT_EQ(report.steps.count(), 5);
  EXPECT_EQ(report.steps.steady().count, 3);
}

TEST(Executor, KeepsItsPlanCacheWithinItsLimits) {
  TestProgram program;
  AddProduct(program);
  Executor executor(Builtins(), program.scope,
                    {.cache_limits = {.templates = 1, .template_bytes = 30'000, .plans = 1, .plan_bytes = 10'000}});
  for (int64_t rows = 1; rows < 200; ++rows) {
    program.Feed("x", Random({rows, 2})).Run(executor, std::vector<std::string>(1 + rows / 40, "y"), Builtins());
    ASSERT_LT(executor.cached_plan_bytes(), 80'000);
  }
}

TEST(Executor, PacksWeightsAgainWhenTheyChange) {
  TestProgram program;
  AddProduct(program);
  Executor executor(Builtins(), program.scope);
  EXPECT_THAT(program.Run(executor, {"y"}, Builtins())[0].values, ElementsAre(11));
  EXPECT_THAT(program.State("w", {{2, 1}, {5, 6}}).Run(executor, {"y"}, Builtins())[0].values, ElementsAre(17));
  EXPECT_THAT(program.State("w", {{2, 2}, {1, 0, 0, 1}}).Run(executor, {"y"}, Builtins())[0].values, ElementsAre(1, 2));
}

std::atomic<int> packings = 0;

// The built-in ops, with a `mul` that counts how often it packs.
OpRegistry CountingPackings() {
  static const PackFunction pack = Builtins().Get("mul").kernels[0].pack;
  OpRegistry registry = Builtins();
  const_cast<OpDef&>(registry.Get("mul")).kernels[0].pack = [](const KernelContext& ctx, Memory& packed) {
    ++packings;
    pack(ctx, packed);
  };
  return registry;
}

TEST(Executor, PacksWeightsOnceForAllFetchesAndOrdersOfFeeds) {
  const OpRegistry registry = CountingPackings();
  TestProgram program;
  AddProduct(program);
  program.Feed("z", {{1, 1}, {-20}}).Op("elementwise_add", {{"X", {"y"}}, {"Y", {"z"}}}, {{"Out", {"sum"}}});
  // So that each request is compiled anew, while the one before still holds the weights.
  Executor executor(registry, program.scope, {.cache_limits = {.templates = 1, .template_bytes = 0}});
  packings = 0;
  for (int round = 0; round < 3; ++round) {
    EXPECT_THAT(program.Run(executor, {"y"}, registry)[0].values, ElementsAre(11));
    EXPECT_THAT(program.Run(executor, {"sum"}, registry)[0].values, ElementsAre(-9));
    Request backwards = program.RequestFor({"sum"}, registry);
    std::vector<TensorView> views = program.Views();
    std::ranges::reverse(backwards.feeds);
    std::ranges::reverse(views);
    std::vector<Tensor> results;
    executor.Run(backwards, views, results);
    EXPECT_EQ(*results[0].data<float>(), -9);
  }
  EXPECT_EQ(packings, 1);
  program.State("w", {{2, 1}, {5, 6}});
  EXPECT_THAT(program.Run(executor, {"y"}, registry)[0].values, ElementsAre(17));
  EXPECT_THAT(program.Run(executor, {"sum"}, registry)[0].values, ElementsAre(-3));
  EXPECT_EQ(packings, 2);
}

TEST(Executor, SharesNoPackedWeightsBetweenPlansThatFoldDifferentOps) {
  TestProgram program;
  AddProduct(program);
  program.State("b", {{1}, {100}}).Op("elementwise_add", {{"X", {"y"}}, {"Y", {"b"}}}, {{"Out", {"biased"}}});
  Executor executor(Builtins(), program.scope);
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(program.Run(executor, {"biased"}, Builtins())[0].values, ElementsAre(111));
    EXPECT_THAT(program.Run(executor, {"y"}, Builtins())[0].values, ElementsAre(11));
  }
}

TEST(Executor, KeepsAFewPlansHoweverLargeTheyAre) {
  TestProgram program;
  AddProduct(program);
  Executor executor(Builtins(), program.scope, {.cache_limits = {.template_bytes = 0, .plan_bytes = 0}});
  const EventsReport report = Profile(TracerOption::kDefault, [&] {
    for (int64_t call = 0; call < 24; ++call) {
      program.Feed("x", Random({1 + call % 3, 2}));
      program.Run(executor, std::vector<std::string>(1 + call % 2, "y"), Builtins());
    }
  });
  EXPECT_EQ(report.steps.steady().count, 24 - 3 * 2);
}

TEST(Executor, ChoosesAKernelByTheTypesOfInputWeightsAndOutput) {
  constexpr KernelFunction kGiveOne = [](const KernelContext& ctx) { *ctx.Output<int32_t>(0) = 1; };
  constexpr KernelFunction kGiveTwo = [](const KernelContext& ctx) { *ctx.Output<int32_t>(0) = 2; };
  constexpr KernelFunction kGiveThree = [](const KernelContext& ctx) { *ctx.Output<int64_t>(0) = 3; };
  OpRegistry registry = Builtins();
  registry.Add({.type = "which",
                .inputs = {"X", {"W", kWeight | kAnyType}},
                .outputs = {"Out"},
                .parse = [](const Attributes& attrs) { return std::any(attrs.Dtype("dtype")); },
                .infer_shape = [](ShapeContext& ctx) { ctx.SetOutput(0, {1}, ctx.params<DataType>()); },
                .kernels = {{.weight_dtype = DataType::kFloat32, .output_dtype = DataType::kInt32, .run = kGiveOne},
                            {.weight_dtype = DataType::kInt32, .output_dtype = DataType::kInt32, .run = kGiveTwo},
                            {.output_dtype = DataType::kInt64, .run = kGiveThree}}});
  TestProgram program;
  program.Feed("x", Random({1})).State("floats", Random({1})).State("ints", Ints({1}, {0}));
  const auto add = [&](const char* weights, DataType dtype, const char* out) {
    program.Op("which", {{"X", {"x"}}, {"W", {weights}}}, {{"Out", {out}}}, {{"dtype", static_cast<int64_t>(dtype)}});
  };
  add("floats", DataType::kInt32, "a");
  add("ints", DataType::kInt32, "b");
  add("ints", DataType::kInt64, "c");
  Executor executor(registry, program.scope);
  const std::vector<Array> chosen = program.Run(executor, {"a", "b", "c"}, registry);
  EXPECT_THAT((std::array{chosen[0].values[0], chosen[1].values[0], chosen[2].values[0]}), ElementsAre(1, 2, 3));
}

TEST(Executor, ComputesSizesFromShapesForEachPlan) {
  TestProgram program;
  program.Feed("like", Random({2, 3})).Feed("x", Random({6}));
  program.Op("shape", {{"Input", {"like"}}}, {{"Out", {"s"}}})
      .Op("reshape2", {{"X", {"x"}}, {"Shape", {"s"}}}, {{"Out", {"y"}}});
  Executor executor(Builtins(), program.scope);
  Profile(TracerOption::kOpDetail, [&] {
    EXPECT_EQ(program.Run(executor, {"y"}, Builtins())[0].shape, (Shape{2, 3}));
    EXPECT_EQ(program.Feed("like", Random({6, 1})).Run(executor, {"y"}, Builtins())[0].shape, (Shape{6, 1}));
  });
}

TEST(Executor, ComputesConstantsAgainOnlyForNewWeightsOrShapes) {
  for (const Scheduling scheduling : {Scheduling::kInOrder, Scheduling::kParallel}) {
    TestProgram program;
    program.Feed("x", {{1, 1}, {1}}).State("w", {{1, 1}, {3}});
    AddRelu(program, "w", "weight");
    program.Op("mul", {{"X", {"x"}}, {"Y", {"weight"}}}, {{"Out", {"product"}}})
        .Op("elementwise_add", {{"X", {"weight"}}, {"Y", {"product"}}}, {{"Out", {"y"}}});
    Executor executor(Builtins(), program.scope, {.threads = 2, .scheduling = scheduling});
    const auto expect_twice = [&](const std::vector<double>& want) {
      for (int run = 0; run < 2; ++run) EXPECT_EQ(program.Run(executor, {"y"}, Builtins())[0].values, want);
    };
    const EventsReport report = Profile(TracerOption::kDefault, [&] {
      expect_twice({6});
      program.State("w", {{1, 1}, {5}});
      expect_twice({10});
      program.Feed("x", {{2, 1}, {2, 3}});
      expect_twice({15, 20});
    });
    EXPECT_EQ(RowNamed(report, "mul").calls + RowNamed(report, "mul+elementwise_add").calls, 6);
    EXPECT_EQ(RowNamed(report, "relu").calls, 3);
  }
}

TEST(Executor, TheGlobalRandomEngineMovesOnAndASeedDoesNot) {
  TestProgram program;
  program.Op("uniform_random", {}, {{"Out", {"a"}}}, {{"shape", IntList{4}}});
  program.Op("uniform_random", {}, {{"Out", {"b"}}}, {{"shape", IntList{4}}});
  program.Op("uniform_random", {}, {{"Out", {"seeded"}}}, {{"shape", IntList{4}}, {"seed", 1}});
  const std::vector<Array> first = program.Run({"a", "b", "seeded"});
  const std::vector<Array> second = program.Run({"a", "b", "seeded"});
  EXPECT_NE(first[0].values, first[1].values);
  EXPECT_NE(first[0].values, second[0].values);
  EXPECT_EQ(first[2].values, second[2].values);
}

TEST(Executor, AnErrorNamesTheOpAndItsInputs) {
  TestProgram program;
  program.Feed("x", Random({64, 128})).State("fc2.w", Random({256, 10}));
  AddRelu(program, "x", "hidden1");
  program.Op("mul", {{"X", {"hidden1"}}, {"Y", {"fc2.w"}}}, {{"Out", {"y"}}});
  EXPECT_EQ(ErrorFrom([&] { program.Run({"y"}); }),
            "test, block 0, op 1 (mul): X has 128 columns but Y has 256 rows; they must be equal\n"
            "  X = \"hidden1\"  float32[64, 128]  written by op 0 (relu)\n"
            "  Y = \"fc2.w\"  float32[256, 10]  parameter");
  EXPECT_THAT(
      [&] { program.Run({"y"}); },
      testing::Throws<Error>(testing::ResultOf(
          [](const Error& error) {
            const Error::Details& details = error.details();
            return std::array{details.place, details.cause, details.operands.at(1).name, details.operands.at(1).type};
          },
          ElementsAre("test, block 0, op 1 (mul)", "X has 128 columns but Y has 256 rows; they must be equal", "fc2.w",
                      "float32[256, 10]"))));
}

TEST(Executor, ServesTenCallersWhileTheProfilerComesAndGoesTenThousandTimes) {
  TestProgram program;
  program.Feed("x", Random({1, 4, 8, 8})).State("w", Random({16, 4, 3, 3}));
  program.Op("conv2d", {{"Input", {"x"}}, {"Filter", {"w"}}}, {{"Output", {"y"}}});
  AddRelu(program, "y", "z");
  const Request request = program.RequestFor({"z"}, Builtins());
  Executor executor(Builtins(), program.scope, {.threads = 3});
  std::atomic<int> calls = 0;
  std::vector<std::jthread> callers;
  for (int64_t size = 10; size < 30; size += 2) {
    const Array x = Random({1, 4, size, size});
    callers.emplace_back(
        [&, x, serial = program.Feed("x", x).Run({"z"}, {.threads = 3})[0].ToTensor()](const std::stop_token& stop) {
          const Tensor tensor = x.ToTensor();
          std::vector<Tensor> results;
          // Without the naps, each start and stop would queue for a core behind all ten.
          for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(5)), ++calls) {
            executor.Run(request, std::array{tensor.view()}, results);
            ASSERT_EQ(std::memcmp(results[0].data(), serial.data(), serial.type().bytes()), 0);
          }
        });
  }
  const TemporaryFolder folder;
  for (int round = 0; round < 10'000; ++round) {
    const auto await_calls = [&] {
      const int before = calls;  // At most ten of the next twenty began before the recording.
      while (round % 100 == 0 && calls < before + 20 && !HasFailure()) std::this_thread::yield();
    };
    RecordInto(folder / "t", profiler::State::kCpu, static_cast<TracerOption>(round % 3), await_calls);
    if (round % 100 != 0) continue;
    const EventsReport report = ReportOf(folder / "t");
    EXPECT_TRUE(report.health.complete);
    EXPECT_GT(report.steps.count(), 0);
  }
}

}  // namespace
}  // namespace scull::core
