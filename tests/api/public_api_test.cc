#include <filesystem>

#include "scull/model.h"
#include "scull/profiler.h"
#include "tests/support/files.h"
#include "tests/support/reports.h"

namespace scull {
namespace {

using core::ErrorFrom;
using testing::ElementsAre;
using testing::HasSubstr;

std::map<std::string, Tensor> TwoPoints() {
  Tensor points(DataType::kFloat32, {2, 2});
  Tensor labels(DataType::kInt64, {2, 1});
  points.values<float>()[0] = 0.5F;
  labels.values<int64_t>()[1] = 2;
  return {{"point", points}, {"label", labels}};
}

std::string StopAndCapture(std::string_view key, const std::string& path = "") {
  testing::internal::CaptureStdout();
  StopProfiler(key, path);
  return testing::internal::GetCapturedStdout();
}

TEST(Tensor, ShowsHalfFloatsAsTheirBits) {
  Tensor halves(DataType::kFloat16, {3});
  EXPECT_EQ(halves.values<uint16_t>().size_bytes(), 6);
  EXPECT_THROW(halves.values<int16_t>(), std::runtime_error);
}

TEST(Model, TrainsAndStaysUsableAfterAnError) {
  const Model model(core::SourcePath("examples/spirals"), {.threads = 2});
  EXPECT_THAT(model.input_names(), ElementsAre("point", "label"));
  EXPECT_THAT(model.output_names(), ElementsAre("loss"));
  const float first = model.Run(TwoPoints())[0].values<float>()[0];

  std::map<std::string, Tensor> bad = TwoPoints();
  bad.at("label").values<int64_t>()[0] = 3;
  EXPECT_THAT(ErrorFrom([&] { model.Run(bad); }), HasSubstr("label 0 is 3 but there are 3 classes"));
  EXPECT_THAT(ErrorFrom([&] { model.Run({}); }), HasSubstr("no feed for \"point\", \"label\""));
  EXPECT_THAT(ErrorFrom([&] { bad.at("label").values<float>(); }), HasSubstr("holds int64, not float32"));

  const std::vector<Tensor> later = model.Run(TwoPoints(), {"loss", "logits"});
  EXPECT_LT(later[0].values<float>()[0], first);
  EXPECT_THAT(later[1].shape(), ElementsAre(2, 3));
}

TEST(Model, CarriesALodFromFeedsToFetches) {
  std::map<std::string, Tensor> feeds = TwoPoints();
  Tensor& points = feeds.at("point");
  const std::vector<std::vector<int64_t>> lod = {{0, 3}, {0, 1, 1, 2}};
  points.set_lod(lod);
  EXPECT_THAT(ErrorFrom([&] { points.set_lod({{0, 3}}); }), HasSubstr("the LoD ends at 3 but the shape is [2, 2]"));
  EXPECT_THAT(ErrorFrom([&] { points.set_lod({{1, 1}}); }), HasSubstr("start at 0"));
  EXPECT_THAT(ErrorFrom([&] { points.set_lod({{0, 2}, {0, 2}}); }), HasSubstr("level 1 has 1 sequences"));

  const std::vector<Tensor> results = Model(core::SourcePath("examples/spirals")).Run(feeds, {"logits", "loss"});
  EXPECT_EQ(results[0].lod(), lod);
  EXPECT_TRUE(results[1].lod().empty());
}

TEST(Profiler, FollowsPaddlesRulesForStartAndStop) {
  const core::TemporaryFolder folder;
  EXPECT_EQ(StopAndCapture("nonsense"), "") << "not running";
  EXPECT_THAT(ErrorFrom([] { StartProfiler("TPU"); }), HasSubstr("use one of CPU, GPU, All"));
  EXPECT_THAT(ErrorFrom([] { StartProfiler("CPU", "Verbose"); }), HasSubstr("Default, OpDetail, AllOpDetail"));
  EXPECT_THAT(ErrorFrom([] { StartProfiler({.slow_step = std::chrono::seconds(1)}); }), HasSubstr("needs a path"));
  ResetProfiler();

  StartProfiler("CPU");
  StartProfiler("nonsense");  // Already running.
  { const RecordEvent forgotten("forgotten"); }
  ResetProfiler();
  PauseProfiler();
  { const RecordEvent unseen("unseen"); }
  ResumeProfiler();
  {
    const RecordEvent outer(EventName("outer"));
    const RecordEvent nameless("");
    const RecordEvent inner("inner");
  }
  EXPECT_THAT(ErrorFrom([] { StopProfiler("nonsense"); }), HasSubstr("is not a sorted_key"));
  EXPECT_THAT(ErrorFrom([&] { StopProfiler("total", folder.Write("file", "") + "/below"); }),
              HasSubstr("cannot be written"));

  const std::string path = folder / "new/folder/test";
  const std::string live = StopAndCapture("calls", path);
  EXPECT_THAT(live, HasSubstr("Place: CPU\nTime unit: ms\nSorted by number of calls"));
  EXPECT_THAT(core::RowNames(core::ReportOf(path).merged), ElementsAre("outer", "outer/inner"));
  EXPECT_THAT(live, testing::AllOf(testing::StartsWith("Summary: "),
                                   testing::EndsWith(core::EventsAsText(core::ReportOf(path)))));
}

TEST(Profiler, EachTracerOptionAddsALevelAndChangesNoResult) {
  std::vector<float> losses;
  for (const auto& [option, row, absent] :
       {std::tuple("Default", "\nsgd +6 ", "compute"),
        {"OpDetail", "\n  sgd/compute +6 ", "sgd0"},
        {"AllOpDetail", "\n    sgd/sgd5/compute +1 .*sgd/sgd5 is block 0, op 26, writes b3", " sgd/compute"}}) {
    const Model model(core::SourcePath("examples/spirals"));
    StartProfiler("All", option);
    losses.push_back(model.Run(TwoPoints())[0].values<float>()[0]);
    const std::string report = StopAndCapture("total");
    EXPECT_THAT(report, testing::AllOf(testing::ContainsRegex(row), testing::Not(HasSubstr(absent))));
  }
  EXPECT_THAT(losses,
              testing::Each(Model(core::SourcePath("examples/spirals")).Run(TwoPoints())[0].values<float>()[0]));
}

}  // namespace
}  // namespace scull
