// The model as the views' first level, its layers below that, and the stacks that hold both.
#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <simdjson.h>

#include <thread>

#include "platform/profiler/event.h"
#include "platform/profiler/recording.h"
#include "platform/text.h"
#include "proto/pprof.pb.h"
#include "report/analysis/layer_path.h"
#include "report/export/stack_formats.h"
#include "report/report.h"
#include "tests/report/made_up_timeline.h"
#include "tests/support/reports.h"

namespace scull::core {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

int NodeIn(MadeUpTimeline& made, const std::string& name, const std::vector<std::string>& scopes) {
  const int index = made.Node(name);
  proto::Plan::Node& node = *made.plan.mutable_nodes(index);
  node.clear_origins();
  for (const std::string& scope : scopes) node.add_origins()->set_name_scope(scope);
  return index;
}

std::string Folded(const Analysis& analysis) {
  return Collect([&](TextSink sink) { WriteFoldedStacks(analysis, LayoutFor(analysis), sink); });
}

// "rec" takes 3 steps of 100 ms within the range "page", and "cls" 40 steps of 1 ms.
class RecAndCls : public testing::Test {
 protected:
  RecAndCls() {
    rec_.plan.set_program("/ocr/rec/inference.pdmodel");
    NodeIn(rec_, "conv2d+relu", {"/backbone/stage/conv/", "/backbone/stage/act/"});
    NodeIn(rec_, "conv2d", {"/backbone/stem/"});
    NodeIn(rec_, "softmax", {"/head/"});
    rec_.Event("page", proto::EventName::RANGE, [&] {
      rec_.Wait(7 * kMs);
      rec_.Steps(3, [&] {
        rec_.LoopOp(0, 60 * kMs);
        rec_.Op(1, 10 * kMs);
        rec_.Op(2, 25 * kMs);
        rec_.Wait(5 * kMs);
      });
    });
    cls_.plan.set_program("/ocr/cls/inference.pdmodel");
    cls_.Node("conv2d");
    cls_.Steps(40, [&] { cls_.Op(0, kMs); });
    for (MadeUpTimeline* made : {&rec_, &cls_}) made->plan.add_feeds(0);
    analysis_.emplace(std::vector{cls_.Save(), rec_.Save()});
  }

  simdjson::dom::element Json() {
    return parser_.parse(Collect([&](TextSink sink) { WriteReportAsJson(*analysis_, sink); }));
  }

  MadeUpTimeline rec_;
  MadeUpTimeline cls_;
  std::optional<Analysis> analysis_;
  simdjson::dom::parser parser_;
};

TEST_F(RecAndCls, EachModelHasItsOwnHeaderAndSharesOfOps) {
  EXPECT_THAT(ReportAsText(*analysis_, "ops"),
              ContainsRegex("Function profiling: rec.*3 calls to Executor.Run: 300 ms .88.2% of the models' time.*"
                            "calling thread: 285 ms .95.0%.*"
                            "Function profiling: cls.*40 calls to Executor.Run: 40.0 ms.*100.0% +100.0% +40.0 ms"));
  const simdjson::dom::element ops = Json()["ops"];
  EXPECT_EQ(int64_t(ops["steps"]), 43);
  EXPECT_EQ(std::string_view(ops["by_class"].at(3)["model"]), "cls");
  EXPECT_EQ(double(ops["by_class"].at(3)["share"]), 1);
}

TEST_F(RecAndCls, AViewOfOnePlanSaysWhoseItIsAndHowToChooseAnother) {
  for (const char* view : {"instructions", "path"}) {
    EXPECT_THAT(ReportAsText(*analysis_, view), AllOf(HasSubstr("This is rec, with 88.2%"), HasSubstr("--model=cls")));
    EXPECT_EQ(std::string_view(Json()[view]["model"]), "rec");
  }
}

TEST_F(RecAndCls, EventsAreUnderTheirModelAndNoMedianIsPooled) {
  EXPECT_THAT(ReportAsText(*analysis_, "events"),
              AllOf(ContainsRegex("\n  page/rec +3 +300 "), ContainsRegex("\n    page/rec/conv2d +3 +30 "),
                    ContainsRegex("\n  cls/conv2d +40 +40 "), HasSubstr("100 ms for rec, 1 ms for cls")));
  const simdjson::dom::element json = Json();
  std::map<std::string_view, double> self_us;
  for (const simdjson::dom::element row : json["events_by_model"]) self_us[row["name"]] = row["self_us"];
  EXPECT_EQ(self_us["page"], 7000);
  EXPECT_EQ(self_us["page/rec"], 15000);
  EXPECT_EQ(RowNamed(analysis_->events, "page/conv2d").calls, 3);
  EXPECT_EQ(RowNamed(analysis_->events, "page").self_ns, 22 * kMs);
}

TEST_F(RecAndCls, AProgramThatIsFedNothingLeavesPaddlesTableAsItIs) {
  cls_.plan.clear_feeds();
  EXPECT_THAT(ReportAsText(Analysis(std::vector{cls_.Save(), rec_.Save()}), "events"),
              AllOf(HasSubstr("\n  page/conv2d "), Not(HasSubstr("page/rec"))));
}

TEST_F(RecAndCls, LayersAreATreeUnderTheModel) {
  EXPECT_THAT(ReportAsText(*analysis_, "layers"),
              ContainsRegex("Layers: rec.*name scopes.*73.7% +210 ms +0 ns +2 [^\n]* backbone\n"
                            " +63.2% +180 ms +180 ms +1 [^\n]* backbone/stage\n[^\n]* backbone/stem\n[^\n]* head\n"
                            ".*Layers: cls.*Nothing names a layer"));
  EXPECT_EQ(std::string_view(Json()["layers"]["layers"].at(1)["name"]), "backbone/stage");
}

TEST_F(RecAndCls, FoldedStacksGoFromTheRangeToTheOpAndSumToTheEvents) {
  EXPECT_EQ(Folded(*analysis_),
            "cls;conv2d 40000000\n"
            "page 7000000\n"
            "page;rec 15000000\n"
            "page;rec;backbone;stage;conv2d+relu 180000000\n"
            "page;rec;backbone;stem;conv2d 30000000\n"
            "page;rec;head;softmax 75000000\n");
}

TEST_F(RecAndCls, PprofHoldsTheSameStacksWithTheirCalls) {
  const std::string bytes = Collect([&](TextSink sink) { WritePprof(*analysis_, {}, sink); });
  google::protobuf::io::ArrayInputStream stream(bytes.data(), static_cast<int>(bytes.size()));
  google::protobuf::io::GzipInputStream unzipped(&stream);
  proto::Pprof profile;
  ASSERT_TRUE(profile.ParseFromZeroCopyStream(&unzipped));
  EXPECT_EQ(profile.string_table(0), "");
  std::map<std::string, std::pair<int64_t, int64_t>> samples;
  for (const proto::Pprof::Sample& sample : profile.sample()) {
    std::vector<std::string> names;
    for (const uint64_t id : sample.location_id())
      names.push_back(profile.string_table(static_cast<int>(profile.function(static_cast<int>(id) - 1).name())));
    samples[Join(names, " < ")] = {sample.value(0), sample.value(1)};
  }
  EXPECT_THAT(samples["softmax < head < rec < page"], testing::Pair(3, 75 * kMs));
  EXPECT_THAT(samples["cls"], testing::Pair(40, 0));
}

TEST(Stacks, NamesCannotEndAFrameOrPassForACount) {
  MadeUpTimeline made;
  for (const char* name : {"a;b\nc", "request 12", "# mine", ""}) made.Range(name, 5);
  EXPECT_EQ(Folded(made.Analyse()), "(no name) 5\n_# mine 5\na:b\\x0ac 5\nrequest_12 5\n");
}

TEST(Stacks, HoldTheGpusWorkAndWhatARingSummed) {
  MadeUpTimeline made;
  made.recording.set_state("All");
  made.Event("read", proto::EventName::RANGE, [&] {
    made.Launch("copy", 70);
    made.Wait(5);
  });
  made.Aggregate("read", 9, 45);
  EXPECT_EQ(Folded(made.Analyse()), "read 50\nread;copy on the GPU 70\n");
  made.recording.set_state("GPU");
  EXPECT_EQ(Folded(made.Analyse()), "read;copy on the GPU 70\n");
  MadeUpTimeline empty;
  EXPECT_THAT(ErrorFrom([&] { Folded(empty.Analyse()); }), HasSubstr("no time to export"));
}

TEST(Stacks, AnOpThatAnotherThreadTookIsUnderItsStepsRange) {
  using namespace profiler;
  const TemporaryFolder folder;
  RecordInto(folder / "timeline", State::kCpu, TracerOption::kDefault, [] {
    proto::Plan plan;
    plan.set_model(InternModel("det", "/det"));
    plan.add_nodes()->set_name("mul");
    const uint32_t node = DefinePlan(plan);
    const Event page(Intern("page"));
    const Event step(StepName(), plan.model());
    std::thread([&] {
      const Event op(Intern("mul", EventKind::kOp), node);
      std::this_thread::sleep_for(std::chrono::microseconds(10));
    }).join();
  });
  EXPECT_THAT(Folded(Analysis(std::vector{folder / "timeline"})), HasSubstr("\npage;det;mul "));
}

TEST(LayerOf, FallsBackOnTheNamesOfParametersAndVariables) {
  for (const auto& [name, is_parameter, layer] : {std::tuple("conv2d_transpose_1.w_0", true, "conv2d_transpose_1"),
                                                  {"conv4_1_dwise_weights", true, "conv4_1/dwise"},
                                                  {"res2c_branch2b_weights", true, "res2c/branch2b"},
                                                  {"encoder_layer_0_ffn_fc_1.w_0", true, "encoder_layer_0/ffn_fc_1"},
                                                  {"backbone.layers.3.conv.weight", true, "backbone/layers_3/conv"},
                                                  {"fc_0.w_0_moment1_0", true, "fc_0"},
                                                  {"learning_rate_0", true, ""},
                                                  {"pool2d_0.tmp_0@GRAD", false, "pool2d_0"},
                                                  {"x", false, ""}}) {
    MadeUpTimeline made;
    made.Node("op", {made.Node("before")});
    made.plan.mutable_values(0)->set_name(name);
    made.plan.mutable_values(0)->set_persistable(is_parameter);
    EXPECT_EQ(Join(LayerOf({&made.plan, &made.plan.nodes(1)}).levels, "/"), layer) << name;
  }
}

TEST(LayerOf, AnotherProfilersOpIsInTheModulesAroundIt) {
  MadeUpTimeline made;
  made.recording.clear_scull_version();
  made.Event("nn.Module: Net_0", proto::EventName::RANGE, [&] {
    made.Event("net.py(7): forward", proto::EventName::RANGE,
               [&] { made.Range("aten::mm", kMs, proto::EventName::OP); });
  });
  EXPECT_THAT(ReportAsText(made.Analyse(), "layers"), ContainsRegex("100.0% +1.00 ms [^\n]*aten::mm[^\n]* Net_0\n"));
}

TEST(Page, DoesNotGrowWithTheLengthOfTheRun) {
  const auto size_with = [](int steps) {
    MadeUpTimeline made;
    made.Node("mul");
    made.Steps(steps, [&] { made.Op(0, 10 * kUs); });
    return Collect([&](TextSink sink) { WriteReportAsHtml(made.Analyse(), sink); }).size();
  };
  EXPECT_LT(size_with(200'000), size_with(20'000) * 1.2);
}

}  // namespace
}  // namespace scull::core
