#include "tests/support/files.h"
#include "tests/support/network.h"

namespace scull::core {
namespace {

constexpr size_t kRowBytes = 64 * sizeof(float);

size_t ArenaBytes(Network& net, const std::string& out) { return net.Lower({out})->arena_bytes(); }

std::string Rows(Network& net, const std::string& x, int64_t begin, int64_t end) {
  return net.Add("slice", {{"Input", {x}}}, {{"axes", IntList{0}}, {"starts", IntList{begin}}, {"ends", IntList{end}}});
}

TEST(RemoveCopies, PartsAreMadeWhereTheConcatAndTheCallerWantThem) {
  Network net;
  const std::string inner = net.Add("concat", {{"X", {net.Unary("tanh", net.Input({1, 64})), net.Input({2, 64})}}});
  const std::string out = net.Add("concat", {{"X", {net.Unary("exp", net.Input({3, 64})), inner}}});
  EXPECT_EQ(ArenaBytes(net, out), 0);
  ExpectSameWithoutPasses(net, {out, inner, out});
}

TEST(RemoveCopies, SlicesStayWhereTheyLie) {
  Network net;
  const std::string whole = net.Unary("tanh", net.Input({4, 64}));
  const std::string out = net.Binary("mul", Rows(net, whole, 0, 2), Rows(net, whole, 2, 4));
  EXPECT_EQ(ArenaBytes(net, out), 4 * kRowBytes);
  ExpectSameWithoutPasses(net, {out});
}

TEST(RemoveCopies, NoOpOverwritesMemoryThatIsShared) {
  Network net;
  const std::string whole = net.Unary("tanh", net.Input({4, 64}));
  const std::string top = Rows(net, whole, 0, 2);
  const std::string changed = net.Unary("exp", Rows(net, whole, 1, 3));
  const std::string twice = net.Add("concat", {{"X", {changed, changed, top}}});
  const std::string later = net.Unary("exp", whole);
  ExpectSameWithoutPasses(net, {net.Unary("abs", twice), net.Binary("add", changed, top), net.Unary("abs", later)});
}

TEST(RemoveCopies, ATransposeIntoAConvolutionMovesNothing) {
  Network net;
  const std::string image =
      net.Unary("transpose2", net.Unary("tanh", net.Input({1, 2, 2, 64})), {{"axis", IntList{0, 3, 1, 2}}});
  const std::string out = net.Conv(image, {1, 64, 1, 1});
  EXPECT_THAT(StepNames(net, {out}), testing::ElementsAre("tanh", "transpose2", "conv2d", "Fetch"));
  EXPECT_EQ(ArenaBytes(net, out), 4 * kRowBytes);
  ExpectSameWithoutPasses(net, {out, image});
}

TEST(RemoveCopies, WritesAClassifiersScoresWhereItsSoftmaxIsReturned) {
  Network net;
  const std::string scores = net.Linear(net.Input({5, 8}), 8, 100);
  const std::string out = net.Unary("softmax", scores);
  const std::string other = net.Unary("tanh", scores);
  EXPECT_EQ(ArenaBytes(net, out), 0);
  ExpectSameWithoutPasses(net, {out});
  ExpectSameWithoutPasses(net, {out, scores});
  ExpectSameWithoutPasses(net, {out, other});
}

}  // namespace
}  // namespace scull::core
