#include "tests/support/files.h"
#include "tests/support/network.h"

namespace scull::core {
namespace {

using testing::Contains;
using testing::ElementsAre;

TEST(FuseMatmul, TakesABiasAResidualAndAnActivation) {
  for (const int64_t outputs : {1, 21, 300}) {
    Network net;
    const std::string residual = net.Unary("tanh", net.Input({2, 7, outputs}));
    const std::string out =
        net.Unary("relu6", net.Binary("add", residual, net.Linear(net.Input({2, 7, 40}), 40, outputs)));
    const auto compiled = net.Compile({out});
    EXPECT_THAT(NodeNames(*compiled), ElementsAre("tanh", "matmul_v2+elementwise_add+elementwise_add+relu6", "Fetch"));
    EXPECT_THAT(compiled->provenance[1].origins, ElementsAre(1, 2, 3, 4));
    ExpectSameWithoutPasses(net, {out});
  }
}

TEST(FuseMatmul, LeavesASumAlongAnotherAxis) {
  Network net;
  const std::string product = net.Matmul(net.Input({5, 4}), net.Parameter({4, 5}));
  const std::string out = net.Binary("add", product, net.Parameter({5}), /*axis=*/0);
  EXPECT_THAT(NodeNames(*net.Compile({out})), Contains("elementwise_add"));
  ExpectSameWithoutPasses(net, {out});
}

TEST(FuseMatmul, LeavesAnActivationsGradient) {
  Network net;
  const std::string gradient = net.Matmul(net.Input({5, 4}), net.Parameter({4, 5}));
  const std::string out = net.Add("relu_grad", {{"Out", {net.Input({5, 5})}}, {"Out@GRAD", {gradient}}}, {}, "X@GRAD");
  ExpectSameWithoutPasses(net, {out});
}

// The weights are large enough to be packed block by block.
TEST(FuseMatmul, FusesInTrainingAndSeesEachUpdate) {
  std::vector<std::vector<Array>> results;
  for (const char* passes : {"all", "none"}) {
    Network net;
    net.Feed("x", Random({9, 300}))
        .State("w", Random({300, 270}))
        .State("b", Random({270}))
        .State("rate", {{1}, {0.5}});
    const std::string product = net.Matmul("x", "w");
    const std::string out = net.Unary("relu", net.Binary("add", product, "b"));
    net.Op("elementwise_add_grad", {{"X", {product}}, {"Y", {"b"}}, {"Out@GRAD", {out}}}, {{"Y@GRAD", {"db"}}});
    for (const auto& [parameter, gradient] : {std::pair("b", "db"), std::pair("w", "w")}) {
      net.Op("sgd", {{"Param", {parameter}}, {"Grad", {net.Unary("tanh", gradient)}}, {"LearningRate", {"rate"}}},
             {{"ParamOut", {parameter}}});
    }
    EXPECT_THAT(NodeNames(*net.Compile({out})), Contains("matmul_v2+elementwise_add+relu"));
    Executor executor(Builtins(), net.scope, {.threads = 2, .passes = PassSet::Parse(passes)});
    net.Run(executor, {out}, Builtins());
    results.push_back(net.Run(executor, {out}, Builtins()));
  }
  EXPECT_TRUE(Agrees(results[0][0], results[1][0], 1e-5));
}

TEST(FuseMatmul, DoesNotMovePastAWriteOfItsWeights) {
  Network net;
  net.Feed("x", {{1, 1}, {2}}).State("w", {{1, 1}, {3}}).State("b", {{1}, {1}});
  const std::string product = net.Matmul("x", "w");
  net.Op("relu", {{"X", {"x"}}}, {{"Out", {"w"}}});
  EXPECT_THAT(net.Run({net.Binary("add", product, "b")})[0].values, ElementsAre(7));
}

}  // namespace
}  // namespace scull::core
