#include "framework/program/autodiff/backward.h"

#include "framework/program/io/numpy_files.h"
#include "framework/program/io/program_file.h"
#include "framework/program/resolve.h"
#include "tests/support/files.h"
#include "tests/support/test_program.h"

namespace scull::core {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using IntList = std::vector<int64_t>;

Backward OfLoss(TestProgram& program, std::vector<std::string> sources, std::set<std::string> stopped = {}) {
  program.Declare("loss", {.dtype = DataType::kFloat32});
  return AppendBackward(program.program(), {{"loss"}, {""}, std::move(sources), std::move(stopped), true}, Builtins());
}

TEST(Backward, EveryGradientOpsSlotsAreNamedAfterItsForwardOps) {
  int rules = 0;
  for (const auto& [type, forward] : Builtins().ops()) {
    if (forward.gradient.empty()) continue;
    ++rules;
    const OpDef& gradient = Builtins().Get(forward.gradient);
    const auto stem = [](const SlotDef& slot) { return slot.name.substr(0, slot.name.find("@GRAD")); };
    for (const SlotDef& slot : gradient.inputs) {
      const bool is_known = forward.InputSlot(slot.name) >= 0 || forward.OutputSlot(stem(slot)) >= 0;
      EXPECT_TRUE(is_known || slot.Is(kOptional)) << gradient.type << " takes " << slot.name;
    }
    for (const SlotDef& slot : gradient.outputs) {
      EXPECT_TRUE(forward.InputSlot(stem(slot)) >= 0 || slot.Is(kOptional)) << gradient.type << " gives " << slot.name;
    }
  }
  EXPECT_GT(rules, 100);
}

TEST(Backward, AgreesWithDifferencesThroughForksAndUnusedOutputs) {
  TestProgram program;
  const Array point = Random({2, 6});
  program.Feed("x", point).Feed("constant", Random({2, 2}, 1));
  program.Op("split", {{"X", {"x"}}}, {{"Out", {"a", "unused", "b"}}}, {{"axis", int64_t{1}}, {"num", int64_t{3}}})
      .Op("tanh", {{"X", {"a"}}}, {{"Out", {"t"}}})
      .Op("elementwise_mul", {{"X", {"t"}}, {"Y", {"t"}}}, {{"Out", {"square"}}})
      .Op("cumsum", {{"X", {"b"}}}, {{"Out", {"running"}}})
      .Op("sum", {{"X", {"square", "constant", "running", "a"}}}, {{"Out", {"total"}}})
      .Op("scale", {{"X", {"total"}}}, {{"Out", {"total"}}}, {{"scale", 0.5}, {"bias", 1.0}})
      .Op("concat", {{"X", {"constant", "total"}}}, {{"Out", {"joined"}}})
      .Op("reshape2", {{"X", {"joined"}}}, {{"Out", {"flat"}}}, {{"shape", IntList{-1}}})
      .Op("sin", {{"X", {"flat"}}}, {{"Out", {"waves"}}})
      .Op("mean", {{"X", {"waves"}}}, {{"Out", {"loss"}}});
  ASSERT_THAT(OfLoss(program, {"x"}).gradients, ElementsAre("x@GRAD"));
  EXPECT_EQ(program.program().FindVar("constant@GRAD"), nullptr);

  Array slopes{point.shape};
  for (size_t i = 0; i < point.values.size(); ++i) {
    for (const double step : {1.0 / 64, -1.0 / 64}) {
      Array moved = point;
      moved.values[i] += step;
      slopes.values[i] += program.Feed("x", moved).Run({"loss"})[0].values[0] / (2 * step);
    }
  }
  program.Feed("x", point);
  for (const ExecutorOptions& options : EveryWayToRun()) {
    EXPECT_TRUE(Agrees(program.Run({"x@GRAD"}, options)[0], slopes, 1e-3));
  }
}

TEST(Backward, FollowsAxesThatAreTensors) {
  TestProgram program;
  program.Feed("x", Random({2, 2})).Feed("axis", Ints({1}, {1})).Feed("weights", {{2}, {2, 6}});
  program.Op("split", {{"X", {"x"}}}, {{"Out", {"left", "right"}}}, {{"num", int64_t{2}}});
  program.program().blocks[0].ops.back().tensor_attrs["axis"] = {"axis"};
  program.Op("concat", {{"X", {"left", "left"}}}, {{"Out", {"square"}}}, {{"axis", int64_t{1}}})
      .Op("reduce_sum", {{"X", {"square"}}, {"AxisTensor", {"axis"}}}, {{"Out", {"rows"}}})
      .Op("elementwise_mul", {{"X", {"rows"}}, {"Y", {"weights"}}}, {{"Out", {"weighted"}}})
      .Op("mean", {{"X", {"weighted"}}}, {{"Out", {"loss"}}});
  OfLoss(program, {"x"});
  EXPECT_TRUE(Agrees(program.Run({"x@GRAD"})[0], {{2, 2}, {2, 0, 6, 0}}, 1e-6));
}

TEST(Backward, AWeightThatAnOpOnlyNamesAsAnOutputKeepsItsLaterReadersGradient) {
  TestProgram program;
  program.Feed("x", {{1, 1}, {3}}).Feed("label", Ints({1, 1}, {0})).State("w", {{1, 1}, {0}});
  program
      .Op("hierarchical_sigmoid", {{"X", {"x"}}, {"W", {"w"}}, {"Label", {"label"}}},
          {{"Out", {"choice"}}, {"W_Out", {"w"}}})
      .Op("elementwise_add", {{"X", {"choice"}}, {"Y", {"w"}}}, {{"Out", {"both"}}})
      .Op("mean", {{"X", {"both"}}}, {{"Out", {"loss"}}});
  EXPECT_TRUE(Agrees(program.Run(OfLoss(program, {"w"}).gradients)[0], {{1, 1}, {0.5 * 3 + 1}}, 1e-6));
}

TEST(Backward, TwoTrueBoxesInOneOfYolosCellsBothPull) {
  TestProgram program;
  program.Feed("x", {{1, 6, 1, 1}, {0, 0, 0, 0, 0, 0}}).Feed("labels", Ints({1, 2}, {0, 0}));
  program.Feed("boxes", {{1, 2, 4}, {0.25, 0.25, 0.5, 0.5, 0.25, 0.75, 0.5, 0.5}});
  program
      .Op("yolov3_loss", {{"X", {"x"}}, {"GTBox", {"boxes"}}, {"GTLabel", {"labels"}}}, {{"Loss", {"losses"}}},
          {{"anchors", IntList{8, 8}}, {"anchor_mask", IntList{0}}, {"class_num", int64_t{1}}})
      .Op("mean", {{"X", {"losses"}}}, {{"Out", {"loss"}}});
  const Array slopes{{1, 6, 1, 1}, {0.875, 0, -3.5, -3.5, -0.5, -0.95}};
  EXPECT_TRUE(Agrees(program.Run(OfLoss(program, {"x"}).gradients)[0], slopes, 1e-6));
}

TEST(Backward, AnOpWithoutARuleIsAnErrorUnlessItIsStopped) {
  TestProgram program;
  program.Feed("x", Random({3}))
      .Op("reduce_prod", {{"X", {"x"}}}, {{"Out", {"product"}}})
      .Op("elementwise_add", {{"X", {"x"}}, {"Y", {"product"}}}, {{"Out", {"shifted"}}})
      .Op("mean", {{"X", {"shifted"}}}, {{"Out", {"loss"}}});
  EXPECT_THAT(ErrorFrom([&] { OfLoss(program, {"x"}); }),
              AllOf(HasSubstr("op 0 (reduce_prod)"), HasSubstr("stop_gradient")));
  EXPECT_THAT(ErrorFrom([&] { OfLoss(program, {"y"}); }), HasSubstr("no variable called"));
  EXPECT_EQ(program.program().blocks[0].ops.size(), 3);
  OfLoss(program, {"x"}, {"product"});
  EXPECT_TRUE(Agrees(program.Run({"x@GRAD"})[0], {{3}, {1.0 / 3, 1.0 / 3, 1.0 / 3}}, 1e-6));
}

class BackwardOfCase : public testing::TestWithParam<const char*> {};

// Paddle's own backward pass is taken out, and made again.
TEST_P(BackwardOfCase, GivesPaddlesGradients) {
  const std::string folder = SharedPath("cases/") + GetParam();
  if (!HasSharedFolder()) GTEST_SKIP() << "../shared is absent";
  Program main = ReadProgram(folder + "/main.pdmodel");
  BackwardRequest request{.targets = main.DefaultFetches(), .seeds = {""}, .of_loss = true};
  std::erase_if(main.blocks[0].ops, [](const OpDesc& op) { return (op.attrs.Int("op_role", 0) & ~kLossRole) != 0; });
  std::erase_if(main.blocks[0].vars, [](const auto& var) { return var.first.find("@GRAD") != std::string::npos; });
  const std::vector<NamedTensor> expected = ReadNpz(folder + "/gradients.npz");
  for (const NamedTensor& gradient : expected)
    request.sources.push_back(gradient.name.substr(0, gradient.name.find('@')));
  Request step{.fetches = AppendBackward(main, request, Builtins()).gradients};

  const std::unique_ptr<Scope> owned_scope = NewScope();
  Scope& scope = *owned_scope;
  Executor executor(Builtins(), scope, {.threads = 1});
  const auto resolved = [](Program program) {
    ResolveOpsOrFail(program, program.StampedRelease(), Builtins());
    return std::make_shared<const Program>(std::move(program));
  };
  std::vector<Tensor> results;
  executor.Run({.program = resolved(ReadProgram(folder + "/startup.pdmodel"))}, {}, results);
  step.program = resolved(std::move(main));
  const std::vector<NamedTensor> feeds = ReadNpz(folder + "/feed.npz");
  std::vector<TensorView> views;
  for (const NamedTensor& feed : feeds) {
    step.feeds.push_back(feed.name);
    views.push_back(feed.tensor.view());
  }
  executor.Run(step, views, results);
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_EQ(step.fetches[i], expected[i].name);
    EXPECT_TRUE(Agrees(Array::From(results[i]), Array::From(expected[i].tensor), 1e-3)) << expected[i].name;
  }
}

INSTANTIATE_TEST_SUITE_P(Shared, BackwardOfCase, testing::Values("fluid_fc", "mlp", "embed_cnn", "stn_gru"));

}  // namespace
}  // namespace scull::core
