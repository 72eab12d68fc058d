#include <numeric>
#include <random>

#include "tests/support/network.h"

namespace scull::core {
namespace chained_copies_test {

// The instructions that only move elements, and still have some to move.
int CountCopies(Network& net, const std::vector<std::string>& fetches) {
  const auto plan = net.Lower(fetches);
  int copies = 0;
  for (const Instruction& instruction : plan->instructions)
    copies +=
        plan->common->calls[instruction.call].def->read_through != nullptr && plan->CostOf(instruction.call).bytes > 0;
  return copies;
}

std::string Reshape(Network& net, const std::string& x, const IntList& shape) {
  return net.Unary("reshape2", x, {{"shape", shape}});
}

std::string Turn(Network& net, const std::string& x, const IntList& order) {
  return net.Unary("transpose2", x, {{"axis", order}});
}

TEST(ChainedCopies, AnImageBecomesTokensWhereItLies) {
  Network net;
  const std::string image = net.Conv(net.Input({2, 3, 5, 6}), {8, 3, 1, 1});
  const std::string out = net.Linear(Turn(net, Reshape(net, image, {2, 8, 30}), {0, 2, 1}), 8, 4);
  EXPECT_EQ(CountCopies(net, {out}), 1);  // That of the feed to channels-last.
  ExpectSameWithoutPasses(net, {out});
}

TEST(ChainedCopies, AChannelShuffleIsOneCopy) {
  Network net;
  const std::string image = net.Conv(net.Input({2, 3, 5, 6}), {58, 3, 1, 1});
  const std::string shuffled =
      Reshape(net, Turn(net, Reshape(net, image, {2, 2, 29, 5, 6}), {0, 2, 1, 3, 4}), {2, 58, 5, 6});
  const std::string out = net.Conv(shuffled, {4, 58, 1, 1});
  EXPECT_EQ(CountCopies(net, {out}), 2);
  ExpectSameWithoutPasses(net, {out});
}

// Some of the reshapes cut across the axes before them, and some of the slices across those, so not all chain.
TEST(ChainedCopies, RandomChainsMoveEachElementToItsPlace) {
  std::mt19937 engine(2);
  const auto below = [&](int64_t count) { return static_cast<int64_t>(engine() % count); };
  int64_t bypassed = 0;
  for (int round = 0; round < 400; ++round) {
    Network net;
    IntList shape = {2 + below(3), 4 + 2 * below(5), 6, 1 + below(8)};
    const std::string source = net.Unary("tanh", net.Input(Shape(shape)));
    std::string x = source;
    std::vector<std::string> fetches;
    for (int link = 0; link < 4; ++link) {
      const auto axis = below(std::ssize(shape));
      if (below(2) == 0) {
        int64_t rest = Shape(shape).numel();
        for (int64_t& size : shape) rest /= size = std::gcd(rest, 2 + below(5));
        shape[axis] *= rest;
        x = Reshape(net, x, shape);
      }
      if (const int64_t kind = below(4); kind == 0) {
        const int64_t start = below(shape[axis]), end = start + 1 + below(shape[axis] - start);
        x = net.Add("slice", {{"Input", {x}}},
                    {{"axes", IntList{axis}}, {"starts", IntList{start}}, {"ends", IntList{end}}});
        shape[axis] = end - start;
      } else if (kind == 1) {
        x = net.Unary("flip", x, {{"axis", IntList{axis}}});
      } else {
        IntList order = {0, 1, 2, 3};
        std::ranges::shuffle(order, engine);
        x = Turn(net, x, order);
        shape = {shape[order[0]], shape[order[1]], shape[order[2]], shape[order[3]]};
      }
      // Its source must outlive a reader that could otherwise work in place.
      if (link == 1) fetches.push_back(net.Unary("sigmoid", below(4) == 0 ? x : source));
    }
    fetches.push_back(net.Unary("sigmoid", x));
    SCOPED_TRACE(round);
    ExpectSameWithoutPasses(net, fetches);
    bypassed += std::ranges::count(net.Lower(fetches)->instructions, true, &Instruction::is_bypassed);
  }
  EXPECT_GT(bypassed, 400);  // More than one in a round.
}

}  // namespace chained_copies_test
}  // namespace scull::core
