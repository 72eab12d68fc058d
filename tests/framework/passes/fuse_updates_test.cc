#include "tests/support/files.h"
#include "tests/support/network.h"

namespace scull::core {
namespace {

using testing::ElementsAre;

void AddSgd(Network& net, const std::string& parameter, const std::string& gradient) {
  net.Op("sgd", {{"Param", {parameter}}, {"Grad", {gradient}}, {"LearningRate", {"rate"}}},
         {{"ParamOut", {parameter}}});
}

TEST(FuseUpdates, UpdatesManyParametersInOneStep) {
  for (const ExecutorOptions& options : EveryWayToRun()) {
    Network net;
    net.State("rate", {{1}, {0.25}});
    const auto filled = [](int index, double value) {
      const int64_t size = index % 20 == 0 ? 200'000 : 5'000;
      return Array{{size}, std::vector<double>(size, value)};
    };
    for (int i = 0; i < 40; ++i) {
      net.State(fmt::format("w{}", i), filled(i, i)).Feed(fmt::format("g{}", i), filled(i, 4));
      AddSgd(net, fmt::format("w{}", i), fmt::format("g{}", i));
    }
    EXPECT_THAT(StepNames(net, {"w7"}, 2), ElementsAre("merged_sgd", "Fetch"));
    EXPECT_TRUE(Agrees(net.Run({"w7"}, options)[0], filled(7, 6), 0));
    for (int i = 0; i < 40; ++i)
      EXPECT_TRUE(Agrees(Array::From(net.scope.Get(fmt::format("w{}", i))), filled(i, i - 1), 0));
  }
}

TEST(FuseUpdates, KeepsApartThoseThatDependOnEachOther) {
  Network net;
  const auto filled = [](double value) { return Array{{20'000}, std::vector<double>(20'000, value)}; };
  net.State("rate", {{1}, {1}}).State("a", filled(5)).State("b", filled(7)).State("c", filled(1)).Feed("g", filled(2));
  AddSgd(net, "a", "g");
  AddSgd(net, "b", "a");
  AddSgd(net, "c", "g");
  EXPECT_THAT(StepNames(net, {"b"}, 2), ElementsAre("sgd", "merged_sgd", "Fetch"));
  EXPECT_TRUE(Agrees(net.Run({"b"}, {.threads = 2})[0], filled(4), 0));
}

}  // namespace
}  // namespace scull::core
