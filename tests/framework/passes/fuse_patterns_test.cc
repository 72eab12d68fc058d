#include <hwy/targets.h>

#include <random>

#include "tests/support/network.h"

namespace scull::core {
namespace fuse_patterns_test {

using testing::Contains;
using testing::Not;

// The ops whose kernels a step runs, as the compiler leaves them.
std::vector<std::string> Kernels(Network& net, const std::vector<std::string>& fetches) {
  std::vector<std::string> types;
  const auto plan = net.Lower(fetches);
  for (const Call& call : plan->common->calls) {
    if (!call.def->IsTransfer() && call.def->type != "transfer_layout") types.push_back(call.def->type);
  }
  return types;
}

void ExpectKernels(Network& net, const std::string& out, const std::vector<std::string>& types) {
  EXPECT_EQ(Kernels(net, {out}), types);
  ExpectSameWithoutPasses(net, {out});
}

std::string Turn(Network& net, const std::string& x, const IntList& order) {
  return net.Unary("transpose2", x, {{"axis", order}});
}

std::string Scale(Network& net, const std::string& x, double factor, double bias = 0) {
  return net.Unary("scale", x, {{"scale", factor}, {"bias", bias}});
}

TEST(Attention, ReadsAndWritesTheHeadsOfPaddlesOwnLayerInPlace) {
  Network net;
  const auto heads = [&](int64_t tokens) { return Turn(net, net.Input({2, tokens, 3, 16}), {0, 2, 1, 3}); };
  const std::string scores = net.Matmul(Scale(net, heads(50), 0.25), heads(37), /*transposes_y=*/true);
  const std::string weights =
      net.Unary("dropout", net.Unary("softmax", net.Binary("add", scores, net.Input({2, 1, 1, 37}))),
                {{"is_test", 1}, {"dropout_implementation", "upscale_in_train"}});
  ExpectKernels(net, Turn(net, net.Matmul(weights, heads(37)), {0, 2, 1, 3}), {"attention"});
}

TEST(Attention, TakesAllThreeFromOneProduct) {
  Network net;
  const std::string all = Turn(net, net.Input({2, 29, 3, 4, 15}), {2, 0, 3, 1, 4});
  const auto part = [&](int64_t index) {
    return net.Add("slice", {{"Input", {all}}},
                   {{"axes", IntList{0}},
                    {"starts", IntList{index}},
                    {"ends", IntList{index + 1}},
                    {"decrease_axis", IntList{0}}});
  };
  const std::string scores = Scale(net, net.Matmul(part(0), Turn(net, part(1), {0, 1, 3, 2})), 0.3);
  ExpectKernels(net, net.Matmul(net.Unary("softmax", scores), part(2)), {"attention"});
}

// Any operand may be stored with its axes in any order, and be repeated along the batch.
TEST(Attention, AgreesOnRandomShapesWithEachKindOfVector) {
  std::mt19937 engine(1);
  const auto one_of = [&](const IntList& choices) { return choices[engine() % choices.size()]; };
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int round = 0; round < 40; ++round) {
      Network net;
      const int64_t batch = one_of({1, 2}), heads = one_of({1, 3}), queries = one_of({1, 1, 2, 7, 25, 110});
      const int64_t keys = one_of({1, 5, 16, 33, 600}), depth = one_of({1, 8, 15, 64}), width = one_of({1, 6, 32, 70});
      const auto operand = [&](int64_t rows, int64_t columns) {
        const IntList sizes = {one_of({1, batch}), one_of({1, heads}), rows, columns};
        IntList order = {0, 1, 2, 3};
        std::ranges::shuffle(order, engine);
        Shape stored(sizes);
        for (int axis = 0; axis < 4; ++axis) stored[static_cast<int>(order[axis])] = sizes[axis];
        return Turn(net, net.Input(stored), order);
      };
      const std::string asked = operand(queries, depth);
      std::string scores = net.Matmul(asked, operand(depth, keys));
      if (round % 3 == 1) scores = net.Binary("add", net.Input({one_of({1, queries}), one_of({1, keys})}), scores);
      if (round % 3 == 2) scores = net.Binary("add", scores, net.Input({batch, heads, queries, keys}));
      const std::string mixed = net.Matmul(net.Unary("softmax", scores), operand(keys, width));
      SCOPED_TRACE(round);
      ExpectKernels(net, round % 2 == 0 ? mixed : Turn(net, mixed, {2, 0, 1, 3}), {"attention"});
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Attention, LeavesWhatIsFetchedOrIsNotAttention) {
  const auto expect_apart = [](double bias, int64_t axis, bool fetches_weights) {
    Network net;
    const std::string x = net.Input({2, 9, 9});
    const std::string weights = net.Unary("softmax", Scale(net, net.Matmul(x, x), 2, bias), {{"axis", axis}});
    std::vector<std::string> fetches = {net.Matmul(weights, x)};
    if (fetches_weights) fetches.push_back(weights);
    EXPECT_THAT(Kernels(net, fetches), Not(Contains("attention")));
    ExpectSameWithoutPasses(net, fetches);
  };
  expect_apart(1, -1, false);
  expect_apart(0, 1, false);
  expect_apart(0, -1, true);
}

TEST(Attention, NamesTheOpAsWrittenWhenALaterFeedDoesNotFit) {
  Network net;
  const std::string keys = net.Input({2, 5, 8});
  const std::string out =
      net.Matmul(net.Unary("softmax", net.Matmul(net.Input({2, 4, 8}), keys, true)), net.Input({2, 5, 3}));
  Executor executor(Builtins(), net.scope);
  net.Run(executor, {out}, Builtins());
  EXPECT_THAT(
      [&] {
        net.Feed(keys, Random({2, 6, 8})).Run(executor, {out}, Builtins());
      },
      testing::ThrowsMessage<Error>(testing::HasSubstr("op 2 (matmul_v2): X has 6 columns but Y has 5 rows")));
}

std::string PadImage(Network& net, const std::string& x, const std::string& mode, double value = 0) {
  const Attributes depth = {{"axes", IntList{2}}};
  const Attributes amounts = {{"paddings", IntList{1, 2, 0, 1, 0, 0}}, {"mode", mode}, {"value", value}};
  return net.Unary("squeeze2", net.Unary("pad3d", net.Unary("unsqueeze2", x, depth), amounts), depth);
}

TEST(Padding, OfZerosJoinsTheConvolutionAndAnyOtherStaysAnImages) {
  const auto expect = [](const std::string& mode, double value, const std::vector<std::string>& types) {
    Network net;
    const std::string padded = PadImage(net, net.Input({2, 5, 9, 8}), mode, value);
    ExpectKernels(
        net, net.Add("conv2d", {{"Input", {padded}}, {"Filter", {net.Parameter({6, 5, 2, 2})}}}, {}, "Output"), types);
  };
  expect("constant", 0, {"conv2d"});
  expect("constant", 2, {"pad2d", "conv2d"});
  expect("reflect", 0, {"pad2d", "conv2d"});
  expect("replicate", 0, {"pad2d", "conv2d"});
  expect("circular", 0, {"unsqueeze2", "pad3d", "squeeze2", "conv2d"});
}

std::string Normalize(Network& net, const std::string& x, int64_t channels, double epsilon = 1e-5) {
  const std::string variance = "variance of " + x;
  Array positive = Random({channels});
  for (double& value : positive.values) value = value * value + 0.5;
  net.State(variance, positive);
  return net.Add("batch_norm",
                 {{"X", {x}},
                  {"Scale", {net.Parameter({channels})}},
                  {"Bias", {net.Parameter({channels})}},
                  {"Mean", {net.Parameter({channels})}},
                  {"Variance", {variance}}},
                 {{"is_test", 1}, {"epsilon", epsilon}}, "Y");
}

TEST(FrozenBatchNorm, TakesItsActivationInEitherLayoutAndInTiles) {
  for (const Shape& shape : {Shape{3, 20}, Shape{2, 20, 7}, Shape{2, 20, 5, 6}}) {
    Network net;
    ExpectKernels(net, net.Unary("relu6", Normalize(net, net.Input(shape), 20)), {"frozen_batch_norm"});
  }
  Network net;
  const std::string x = net.Unary("relu", net.Conv(net.Input({1, 3, 90, 80}), {20, 3, 1, 1}));
  const std::string out = net.Conv(net.Unary("relu", Normalize(net, x, 20)), {8, 20, 1, 1});
  EXPECT_THAT(StepNames(net, {out}), Contains("conv2d+relu+batch_norm+relu+conv2d"));
  ExpectSameWithoutPasses(net, {out});
}

std::string Branch(Network& net, const std::string& x, const Shape& filter, int64_t stride = 1, int64_t dilation = 1) {
  const Attributes attrs = {{"paddings", IntList{filter[2] / 2 * dilation, filter[3] / 2 * dilation}},
                            {"strides", IntList{stride, stride}},
                            {"dilations", IntList{dilation, dilation}},
                            {"groups", 16 / filter[1]}};
  return net.Add("conv2d", {{"Input", {x}}, {"Filter", {net.Parameter(filter, 0.1)}}}, attrs, "Output");
}

TEST(Branches, BecomeOneConvolutionInAnyOrder) {
  for (const auto& [inputs, stride] : {std::pair(16, 1), std::pair(16, 2), std::pair(1, 1), std::pair(4, 1)}) {
    for (const bool largest_is_first : {true, false}) {
      Network net;
      const std::string x = net.Input({2, 16, 11, 12});
      const auto wide = [&, inputs = inputs, stride = stride] {
        return net.Binary("add", Branch(net, x, {16, inputs, 1, 5}, stride), net.Parameter({16}), 1);
      };
      const std::string early = largest_is_first ? "" : wide();
      const std::string square = Normalize(net, Branch(net, x, {16, inputs, 5, 5}, stride), 16, 0.5);
      const std::string sum = net.Binary("add", square, largest_is_first ? wide() : early);
      const std::string dot = Normalize(net, Branch(net, x, {16, inputs, 1, 1}, stride), 16, 0.1);
      ExpectKernels(net, net.Unary("silu", net.Binary("add", sum, dot)), {"conv2d"});
    }
  }
}

TEST(Branches, StayApartUnlessOneWindowHoldsTheOtherAndNothingComesBetween) {
  const auto expect_apart = [](const Shape& first, int64_t dilation, const std::string& between) {
    Network net;
    const std::string x = net.Input({1, 16, 9, 9});
    const std::string one = Branch(net, x, first, 1, dilation);
    const std::string done = between.empty() ? one : net.Unary(between, one);
    ExpectKernels(net, net.Binary("add", done, Branch(net, x, {8, 16, 3, 1})), {"conv2d", "conv2d"});
  };
  expect_apart({8, 16, 1, 3}, 1, "");
  expect_apart({8, 16, 3, 3}, 2, "");
  expect_apart({8, 16, 3, 3}, 1, "relu");
}

TEST(IdleDropout, DoesNotKeepAResidualFromItsProduct) {
  Network net;
  const std::string x = net.Input({5, 24});
  const std::string dropped =
      net.Unary("dropout", net.Linear(x, 24, 24), {{"is_test", 1}, {"dropout_implementation", "upscale_in_train"}});
  ExpectKernels(net, net.Binary("add", x, dropped), {"matmul_v2"});
}

TEST(IdleDropout, KeepsTheNameThatABlockReads) {
  Network net;
  const std::string x = net.Input({5, 24});
  const std::string dropped =
      net.Unary("dropout", net.Unary("tanh", x), {{"is_test", 1}, {"dropout_implementation", "upscale_in_train"}});
  const std::string go = net.Add("fill_constant", {}, {{"shape", IntList{1}}, {"dtype", 0}, {"value", 1.0}});
  net.Declare(dropped).Declare("out");
  net.OpWithBlock("conditional_block", {{"Cond", {go}}},
                  [&] {
                    net.Op("exp", {{"X", {dropped}}}, {{"Out", {"out"}}});
                  },
                  {{"is_scalar_condition", 1}});
  ExpectSameWithoutPasses(net, {"out"});
}

TEST(SmoothCurves, JoinEveryKindOfProducer) {
  for (const auto& [type, approximate] : {std::pair("silu", 0), std::pair("gelu", 0), std::pair("gelu", 1)}) {
    const auto expect_fused = [&, type = type, approximate = approximate](Network& net, const std::string& sums) {
      const std::string out = net.Unary(type, sums, {{"approximate", approximate}});
      EXPECT_THAT(Kernels(net, {out}), testing::SizeIs(1));
      ExpectSameWithoutPasses(net, {out});
    };
    for (const Shape& filter :
         {Shape{40, 16, 1, 1}, Shape{32, 16, 3, 3}, Shape{16, 1, 3, 3}, Shape{16, 4, 3, 3}, Shape{2, 16, 5, 5}}) {
      Network net;
      expect_fused(net, Branch(net, net.Input({1, 16, 13, 10}), filter));
    }
    Network net;
    expect_fused(net, net.Linear(net.Input({7, 700}), 700, 130));
  }
}

}  // namespace fuse_patterns_test
}  // namespace scull::core
