#include "tests/support/files.h"
#include "tests/support/network.h"
#include "tests/support/reports.h"

namespace scull::core {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

void ExpectChain(Network& net, const std::string& out, const std::string& name) {
  for (const int threads : {1, 3}) EXPECT_THAT(StepNames(net, {out}, threads), Contains(name));
  ExpectSameWithoutPasses(net, {out});
}

TEST(FuseChains, RunsElementwiseOpsAsOneLoopWithNoMemoryBetween) {
  Network net;
  const std::string sum = net.Binary("add", net.Input({300, 333}), net.Input({333}));
  const std::string out = net.Binary("mul", net.Unary("scale", net.Unary("tanh", sum), {{"scale", 2.0}}), sum);
  ExpectChain(net, out, "elementwise_add+tanh+scale+elementwise_mul");
  EXPECT_EQ(net.Lower({out})->arena_bytes(), 0);
}

TEST(FuseChains, LeavesSmallValuesAloneAndDecidesForEachShape) {
  Network net;
  const std::string x = net.Input({4, 300});
  const std::string out = net.Unary("sigmoid", net.Unary("tanh", x));
  EXPECT_THAT(StepNames(net, {out}), ElementsAre("tanh", "sigmoid", "Fetch"));
  Executor executor(Builtins(), net.scope);
  const EventsReport report = Profile(profiler::TracerOption::kOpDetail, [&] {
    for (const int64_t rows : {4, 400, 401, 4}) net.Feed(x, Random({rows, 300})).Run(executor, {out}, Builtins());
  });
  EXPECT_EQ(RowNamed(report, "tanh").calls, 2);
  EXPECT_EQ(RowNamed(report, "tanh+sigmoid/compute").calls, 2);
}

TEST(FuseChains, TilesAnInvertedResidualBlock) {
  for (const auto& [side, stride] : {std::pair(3, 1), std::pair(5, 1), std::pair(3, 2)}) {
    Network net;
    const std::string expanded = net.Unary("hard_swish", net.Conv(net.Input({2, 8, 101, 47}), {44, 8, 1, 1}));
    const std::string filtered = net.Unary("relu", net.Conv(expanded, {44, 1, side, side}, stride, 44));
    ExpectChain(net, net.Conv(filtered, {8, 44, 1, 1}), "conv2d+hard_swish+depthwise_conv2d+relu+conv2d");
  }
}

TEST(FuseChains, TakesASqueezeExciteGateIntoItsProjection) {
  Network net;
  const std::string x = net.Conv(net.Input({1, 3, 70, 50}), {32, 3, 3, 3});
  const std::string squeezed = net.Unary("pool2d", x, {{"global_pooling", 1}, {"pooling_type", "avg"}});
  const std::string gate = net.Unary("hard_sigmoid", net.Conv(squeezed, {32, 32, 1, 1}));
  ExpectChain(net, net.Conv(net.Binary("mul", x, gate), {8, 32, 1, 1}), "elementwise_mul+conv2d");
}

TEST(FuseChains, NeverHoldsAllOfAttentionsScores) {
  Network net;
  const Shape heads = {2, 3, 150, 16};
  const std::string scores = net.Matmul(net.Input(heads), net.Input(heads), /*transposes_y=*/true);
  const std::string masked =
      net.Binary("add", net.Unary("scale", scores, {{"scale", 0.25}}), net.Input({2, 1, 1, 150}));
  const std::string weights = net.Unary("dropout", net.Unary("softmax", masked), {{"is_test", 1}});
  ExpectChain(net, net.Matmul(weights, net.Input(heads)), "matmul_v2+scale+elementwise_add+softmax+dropout+matmul_v2");
}

TEST(FuseChains, JoinsLayerNormToItsNeighbours) {
  Network net;
  const std::string sum = net.Binary("add", net.Input({3, 600, 64}), net.Input({3, 600, 64}));
  const std::string normed =
      net.Add("layer_norm", {{"X", {sum}}, {"Scale", {net.Parameter({64})}}}, {{"begin_norm_axis", 2}}, "Y");
  const std::string flat = net.Unary("reshape2", normed, {{"shape", IntList{-1, 64}}});
  ExpectChain(net, net.Unary("gelu", net.Linear(flat, 64, 96)),
              "elementwise_add+layer_norm+reshape2+matmul_v2+elementwise_add+gelu");
}

TEST(FuseChains, RunsALayerNormThatIsSpelledOutAsOneStep) {
  Network net;
  const auto mean = [&](const std::string& x) {
    return net.Unary("reduce_mean", x, {{"dim", IntList{-1}}, {"keep_dim", 1}});
  };
  const std::string x = net.Input({1100, 100});
  const std::string centred = net.Binary("sub", x, mean(x));
  const std::string variance = mean(net.Unary("pow", centred, {{"factor", 2.0}}));
  const std::string out = net.Binary("div", centred, net.Unary("sqrt", net.Unary("scale", variance, {{"bias", 1e-5}})));
  ExpectChain(net, out, "reduce_mean+elementwise_sub+pow+reduce_mean+scale+sqrt+elementwise_div");
}

TEST(FuseChains, FeedsAConvolutionFromAConcatOfResizedImages) {
  Network net;
  const std::string small = net.Conv(net.Input({1, 3, 50, 35}), {16, 3, 1, 1});
  const std::string large =
      net.Add("nearest_interp_v2", {{"X", {small}}}, {{"scale", std::vector{2.0, 2.0}}, {"align_corners", 0}});
  const std::string joined = net.Add("concat", {{"X", {large, net.Input({1, 8, 100, 70})}}}, {{"axis", 1}});
  ExpectChain(net, net.Conv(joined, {16, 24, 3, 3}), "nearest_interp_v2+concat+conv2d");
}

TEST(FuseChains, TakesPoolingsGradientIntoThatOfTheActivation) {
  for (const int64_t height : {40, 41}) {
    Network net;
    const Attributes window = {{"ksize", IntList{2, 2}}, {"strides", IntList{2, 2}}};
    const std::string x = net.Unary("relu", net.Conv(net.Input({24, 1, height, 23}), {10, 1, 1, 1}));
    const std::string pooled = net.Unary("pool2d", x, window);
    const std::string spread =
        net.Add("pool2d_grad", {{"X", {x}}, {"Out", {pooled}}, {"Out@GRAD", {pooled}}}, window, "X@GRAD");
    net.Op("assign", {{"X", {x}}}, {{"Out", {"kept"}}})
        .State("kept", Random({1}));  // As a filter's gradient would need it.
    ExpectChain(net, net.Add("relu_grad", {{"Out", {x}}, {"Out@GRAD", {spread}}}, {}, "X@GRAD"),
                "pool2d+pool2d_grad+relu_grad");
  }
}

TEST(FuseChains, EndsAtAFetchedValue) {
  Network net;
  const std::string middle = net.Unary("tanh", net.Unary("abs", net.Input({100'000})));
  const std::string out = net.Unary("exp", net.Unary("sigmoid", middle));
  EXPECT_THAT(StepNames(net, {middle, out}), ElementsAre("abs+tanh", "sigmoid+exp", "Fetch", "Fetch"));
  ExpectSameWithoutPasses(net, {middle, out});
}

TEST(FuseChains, ReadsStateBeforeItIsOverwritten) {
  Network net;
  const Array before = Random({100'000});
  net.State("w", before);
  const std::string copy = net.Unary("scale", "w");
  net.Op("relu", {{"X", {net.Input({100'000})}}}, {{"Out", {"w"}}});
  EXPECT_TRUE(Agrees(net.Run({net.Unary("scale", copy)})[0], before, 1e-7));
}

TEST(FuseChains, WordsAnErrorInTermsOfTheOpsAsWritten) {
  Network net;
  const std::string x = net.Input({400, 300});
  const std::string out = net.Binary("add", net.Unary("tanh", x), net.Input({300}));
  Executor executor(Builtins(), net.scope);
  net.Run(executor, {out}, Builtins());
  EXPECT_THAT(ErrorFrom([&] {
                net.Feed(x, Random({300, 301})).Run(executor, {out}, Builtins());
              }),
              HasSubstr("op 1 (elementwise_add)"));
}

}  // namespace
}  // namespace scull::core
