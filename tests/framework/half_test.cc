#include "framework/core/half.h"

#include "tests/support/network.h"

namespace scull::core {
namespace half_test {

TEST(Half, HasItsKnownValues) {
  for (const auto& [bits, value] : {std::pair<uint16_t, float>{0x3C00, 1},
                                    {0xC100, -2.5},
                                    {0x7BFF, 65504},
                                    {0x0400, 0x1p-14},
                                    {0x0001, 0x1p-24},
                                    {0xFC00, -HUGE_VALF}}) {
    EXPECT_EQ(FromHalf(bits), value);
  }
  EXPECT_TRUE(std::isnan(FromHalf(ToHalf(std::nanf("")))));
  EXPECT_EQ(ToHalf(65520), 0x7C00);
  EXPECT_EQ(ToHalf(-1e30F), 0xFC00);
}

TEST(Half, IsTheNearestAndAtATieTheEvenOne) {
  for (uint16_t bits = 0; bits < 0x7BFF; ++bits) {
    const float middle = (FromHalf(bits) + FromHalf(bits + 1)) / 2;
    ASSERT_EQ(ToHalf(-FromHalf(bits)), bits | 0x8000);
    ASSERT_EQ(ToHalf(std::nextafter(middle, 0.0F)), bits);
    ASSERT_EQ(ToHalf(middle), bits + bits % 2);
    ASSERT_EQ(ToHalf(std::nextafter(middle, HUGE_VALF)), bits + 1);
  }
}

TEST(Half, GoesInAndOutOfAProgramThatComputesInFloat32) {
  TestProgram program;
  const VarDesc half{.dtype = DataType::kFloat16, .shape = {2}};
  program.Declare("x", {.is_feed = true, .dtype = DataType::kFloat16, .shape = {2}})
      .Declare("y", half)
      .Declare("one", half);
  program.Declare("total", {.persistable = true, .dtype = DataType::kFloat16, .shape = {2}});
  std::array<uint16_t, 2> x = {ToHalf(0.5), ToHalf(-3)};
  const TensorView view{{DataType::kFloat16, {2}}, x.data()};
  program.scope.Set("total", view);
  program.Op("fill_constant", {}, {{"Out", {"one"}}}, {{"shape", IntList{2}}, {"value", 1.0}, {"dtype", int64_t{4}}});
  program.Op("elementwise_add", {{"X", {"x"}}, {"Y", {"one"}}}, {{"Out", {"y"}}});
  program.Op("elementwise_add", {{"X", {"total"}}, {"Y", {"y"}}}, {{"Out", {"total"}}});
  Request request = program.RequestFor({"y"}, Builtins());
  request.feeds = {"x"};
  Executor executor(Builtins(), program.scope, {.threads = 1});
  std::vector<Tensor> results;
  for (int step = 0; step < 2; ++step) executor.Run(request, std::array{view}, results);
  for (const auto& [got, expected] : {std::pair(results[0].view(), std::array{1.5F, -2.0F}),
                                      {results.emplace_back(program.scope.Get("total")).view(), {3.5F, -7.0F}}}) {
    ASSERT_EQ(got.type.dtype, DataType::kFloat16);
    for (const int i : {0, 1}) EXPECT_EQ(FromHalf(static_cast<const uint16_t*>(got.data)[i]), expected[i]);
  }
}

}  // namespace half_test
}  // namespace scull::core
