#include "framework/program/io/traceback.h"

#include <random>

#include "tests/support/files.h"

namespace scull::core {
namespace {

std::string ModulesCalledBy(const std::vector<std::string_view>& codes) {
  std::vector<std::string_view> lines;
  for (const std::string_view code : codes) {
    const bool is_sequential = code == "input = layer(input)";
    lines.insert(lines.end(), {is_sequential ? R"(  File "/lib/site-packages/paddle/container.py", line 98, in forward)"
                                             : R"(  File "/paddle/mine/net.py", line 7, in forward)",
                               code, R"(  File "/lib/site-packages/paddle/layers.py", line 917, in __call__)",
                               "    return self._dygraph_call_func(*inputs, **kwargs)"});
  }
  return ModulesInTraceback(lines);
}

TEST(Traceback, NamesTheSublayersThatWereBeingCalled) {
  EXPECT_EQ(ModulesCalledBy({"x = self.backbone(x)", "x = stage(x)", "input = layer(input)", "y = self.convs[i](x)"}),
            "/backbone/stage/convs/");
  EXPECT_EQ(ModulesCalledBy({"return F.relu(self.bn(self.conv(x)))"}), "/bn|conv/");
  EXPECT_EQ(ModulesCalledBy({"", "x, y)", "self.a[", "self.a[0]", "self."}), "");
  EXPECT_EQ(ModulesCalledBy({}), "");
}

TEST(Traceback, AnyCodeGivesOneLevelAtMost) {
  const std::vector<std::string> pieces = {"self.", "conv", "(", ")", "[", "]", ".", "/", " ", "\xff"};
  std::mt19937 engine(1);
  for (int round = 0; round < 5000; ++round) {
    std::string code;
    for (size_t count = engine() % 10; count > 0; --count) code += pieces[engine() % pieces.size()];
    ASSERT_THAT(ModulesCalledBy({code}), testing::MatchesRegex("(/[a-z|]+/)?")) << code;
  }
}

}  // namespace
}  // namespace scull::core
