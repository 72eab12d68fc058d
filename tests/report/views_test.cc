#include "report/views/views.h"

#include <simdjson.h>

#include <random>

#include "platform/os/file.h"
#include "platform/profiler/timeline_format.h"
#include "report/diff.h"
#include "report/export/chrome_trace.h"
#include "report/export/fluid_profile.h"
#include "report/export/stack_formats.h"
#include "report/report.h"
#include "report/whatif.h"
#include "tests/report/made_up_timeline.h"

namespace scull::core {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

TEST(OpTimes, CallsThatARingEvictedDoNotDiluteTheGpusTime) {
  MadeUpTimeline made;
  const int mul = made.Node("mul");
  made.Op(mul, [&] { made.Launch("gemm", 2 * kMs); });
  made.Aggregate("mul", 9, 9 * kUs, mul + 1);
  const OpTime& op = made.Analyse().op_times.front();
  EXPECT_EQ(op.calls, 10);
  EXPECT_EQ(op.median_ns(), 2 * kMs);
}

// in -> (slow, quick) -> out.
class Diamond : public testing::Test {
 protected:
  Diamond() {
    const int in = made_.Node("in");
    made_.Node("out", {made_.Node("slow", {in}), made_.Node("quick", {in})});
    made_.Steps(10, [&] {
      made_.Op(0, 100 * kUs);
      made_.LoopOp(1, 600 * kUs);
      made_.Op(2, 200 * kUs);
      made_.Op(3, 100 * kUs);
    });
  }

  simdjson::dom::element Json() {
    return parser_.parse(Collect([&](TextSink sink) { WriteReportAsJson(made_.Analyse(), sink); }));
  }
  std::string Text(const char* view) { return ReportAsText(made_.Analyse(), view); }
  double PredictedUs(const Scenario& scenario) {
    return std::get<double>(Predict(made_.Analyse(), scenario).facts.at(1).cell.value) / 1000;
  }

  MadeUpTimeline made_;
  simdjson::dom::parser parser_;
};

TEST_F(Diamond, OpsAreSummedByClassAndSetAgainstTheRoofline) {
  for (const int index : {1, 2}) made_.plan.mutable_nodes(index)->set_type("conv2d");
  proto::Plan::Node& slow = *made_.plan.mutable_nodes(1);
  slow.set_attributes("groups=2");
  slow.set_method("Winograd");
  slow.set_flops(30 * kMs);
  slow.set_bytes(600'000);
  EXPECT_THAT(Text("ops"), AllOf(HasSubstr("Time in 10 calls to Executor.Run: 10.0 ms"),
                                 ContainsRegex("80.0% +80.0% +8.00 ms +400 us +Winograd on AVX2, ... +20 +2 +conv2d\n"),
                                 ContainsRegex("60.0% +60.0% .* slow\\{groups=2\\}\n"),
                                 ContainsRegex("10 +1 +50.0 +1.00 +50.0% +slow\\(\\[\\]\\) -> v1")));
  const Analysis twice(std::vector(2, made_.Save()));
  EXPECT_THAT(ReportAsText(twice, "ops"),
              AllOf(HasSubstr("Number of Apply nodes: 4"), ContainsRegex("16.0 ms +400 us .* 40 +2 +conv2d\n")));
}

TEST(OpsView, FoldsTheTailIntoOneLine) {
  MadeUpTimeline made;
  for (int i = 0; i < 25; ++i) made.Op(made.Node("op" + std::to_string(i)), kMs);
  EXPECT_THAT(ReportAsText(made.Analyse(), "ops"),
              AllOf(HasSubstr("... (remaining 5 Classes account for 20.00% (5.00 ms) of the runtime)"),
                    Not(HasSubstr("op24"))));
  EXPECT_THAT(ReportAsCsv(made.Analyse(), "ops"), HasSubstr("\"op24\""));
}

TEST_F(Diamond, InstructionsAreInOrderWithAStarAboveTheAverage) {
  EXPECT_THAT(
      Text("instructions"),
      AllOf(HasSubstr("  100 us   | <in> : v0[] <= op()\n  600 us * | <slow> : v1[] <= op(v0[])\n  200 us   | <quick>"),
            HasSubstr("4 Instructions | 4 Tensors | Total Time: 1.00 ms"), HasSubstr("(n-sample=10)")));
}

TEST_F(Diamond, TheCriticalPathIgnoresReuseOfMemory) {
  proto::Plan::Edge& reuse = *made_.plan.add_edges();
  reuse.set_from(1);
  reuse.set_to(2);
  reuse.set_kind(proto::Plan::Edge::REUSE);
  const simdjson::dom::element path = Json()["path"];
  EXPECT_EQ(double(path["length_us"]), 800);
  EXPECT_EQ(double(path["parallelism"]), 1.25);
  EXPECT_EQ(std::string_view(path["critical"].at(1)["name"]), "slow");
  EXPECT_EQ(double(path["others"].at(0)["slack_us"]), 400);
}

TEST_F(Diamond, MemoryAtThePeakCountsWhatIsWrittenInPlaceOnce) {
  using Buffer = proto::Plan::Buffer;
  for (const auto& [first, last, bytes] : {std::tuple(0, 2, 1000), {1, 3, 200}, {2, 3, 1000}, {3, 3, 30}}) {
    Buffer& buffer = *made_.plan.add_buffers();
    buffer.set_value(first);
    buffer.set_first_node(first);
    buffer.set_last_node(last);
    buffer.set_bytes(bytes);
    buffer.set_in_place(first == 2);
    buffer.set_kind(first == 3 ? Buffer::RESULT : Buffer::TEMPORARY);
  }
  EXPECT_THAT(Text("memory"),
              AllOf(HasSubstr("1230 bytes"),
                    ContainsRegex("1000 +81.3% +temporary +v0 +\\[\\] +in \\(op 0\\) +quick \\(op 2\\)"),
                    Not(HasSubstr(" v2 "))));
}

TEST_F(Diamond, WhatIfSharesLoopsOrRunsBranchesSideBySide) {
  EXPECT_EQ(PredictedUs({}), 1000);
  EXPECT_EQ(PredictedUs({.speedups = {{"slow", 3}, {"in", 0.5}}}), 700);
  EXPECT_NEAR(PredictedUs({.threads = 2}), 400 + 600 / 1.8 + 5, 1e-6);  // Handing the loop out takes 5 us.
  // With the loop this short, running the branches at once is the better use of a second thread.
  EXPECT_NEAR(PredictedUs({.threads = 2, .speedups = {{"slow", 3}}}), 400, 3);
  EXPECT_THAT(ErrorFrom([&] {
                PredictedUs({.speedups = {{"relu", 2}}});
              }),
              HasSubstr("the longest are \"slow\", \"quick\""));
}

TEST(Views, SayWhatAProfileLacks) {
  MadeUpTimeline made;
  made.Range("mine", kMs);
  const Analysis& analysis = made.Analyse();
  simdjson::dom::parser parser;
  const simdjson::dom::element json = parser.parse(Collect([&](TextSink sink) { WriteReportAsJson(analysis, sink); }));
  for (const char* view : {"instructions", "memory", "path", "gpu"}) {
    EXPECT_THAT(ReportAsText(analysis, view), ContainsRegex("this profile has none|has no GPU activity"));
    EXPECT_TRUE(json[view].is_null());
    EXPECT_THAT(ErrorFrom([&] { ReportAsCsv(analysis, view); }), HasSubstr("profile has no"));
  }
  EXPECT_TRUE(json["steps"]["p50_us"].is_null());
  EXPECT_THAT(ErrorFrom([&] { Predict(analysis, {}); }), HasSubstr("needs the graph"));
}

TEST(Views, KeepAwkwardNamesAsText) {
  const std::string name = "=1+\"</script><b>\n\x1b[2J\xff/";
  MadeUpTimeline made;
  made.Node(name);
  made.Node("next", {0});
  made.plan.set_program(name);
  made.plan.mutable_values(0)->set_name(name);
  made.plan.add_buffers()->set_bytes(1);
  made.totals.add_notices(name);
  made.Steps(3, [&] {
    made.Op(0, [&] {
      made.Launch(name, 9 * kMs);
      made.Wait(9 * kMs);
    });
    made.Op(1, kMs);
  });
  const Analysis& analysis = made.Analyse();
  for (const std::string& view : ViewNames()) {
    EXPECT_THAT(ReportAsText(analysis, view), AllOf(HasSubstr("<b>\\x0a\\x1b[2J\\xff/"), Not(HasSubstr("\x1b"))))
        << view;
    EXPECT_THAT(ReportAsCsv(analysis, view),
                AllOf(HasSubstr("\"'=1+\"\"</script>"), Not(ContainsRegex("(^|[,\n])\"?=")), Not(HasSubstr("\xff"))))
        << view;
  }
  simdjson::dom::parser parser;
  const simdjson::dom::element json = parser.parse(Collect([&](TextSink sink) { WriteReportAsJson(analysis, sink); }));
  EXPECT_EQ(std::string_view(json["findings"].at(0)["subject"]), "=1+\"</script><b>\n\x1b[2J\\xff/");
  EXPECT_THAT(Collect([&](TextSink sink) { WriteReportAsHtml(analysis, sink); }),
              AllOf(HasSubstr("\\u003cb>"), Not(HasSubstr("<b>")), Not(HasSubstr("\xff"))));
}

// Damage that a checksum would catch is given a good one, so that it reaches the analyses.
TEST(Views, SurviveNonsenseInAWholeTimeline) {
  const TemporaryFolder folder;
  const std::string whole = ReadFile(SourcePath("tests/data/timelines/v1_ring.timeline"));
  std::vector<std::pair<uint32_t, std::string>> chunks;
  for (size_t at = profiler::FileHeader().size(); at < whole.size();) {
    profiler::ChunkHeader header{};
    std::memcpy(&header, &whole[at], sizeof(header));
    chunks.emplace_back(header.kind, whole.substr(at + sizeof(header), header.size));
    at += sizeof(header) + header.size;
  }
  std::mt19937 engine(1);
  int reported = 0;
  for (int round = 0; round < 150; ++round) {
    std::string bytes = profiler::FileHeader();
    for (auto [kind, payload] : chunks) {
      if (!payload.empty() && engine() % 3 == 0) payload[engine() % payload.size()] = static_cast<char>(engine() % 128);
      bytes += profiler::ChunkOf(kind, payload);
    }
    const std::vector paths = {folder.Write("odd", bytes)};
    reported += ErrorFrom([&] {
                  const Analysis analysis(paths);
                  Collect([&](TextSink sink) {
                    WriteReportAsJson(analysis, sink);
                    WriteReportAsHtml(analysis, sink);
                    WriteChromeTrace(std::vector<LabelledProfile>{{"odd", paths[0]}}, sink);
                    WriteFluidProfile(paths, sink);
                    WriteFoldedStacks(analysis, {}, sink);
                    WritePprof(analysis, {}, sink);
                  });
                  ReportAsText(analysis, "summary");
                  AsText(DiffView(Compare(analysis, analysis)));
                  Predict(analysis, {.threads = 3});
                }) == "(no error)"
                    ? 1
                    : 0;
  }
  EXPECT_GT(reported, 20);
}

TEST(GpuView, GivesEachIdleGapACause) {
  MadeUpTimeline made;
  const int first = made.Node("first");
  const int on_host = made.Node("on_host", {first});
  const int last = made.Node("last", {on_host});
  const auto launch = [&] {
    made.Launch("void scull::core::ForEachIndex<scull::core::(anonymous namespace)::LookUp>(LookUp, long)", 10 * kUs);
    made.Wait(10 * kUs);
  };
  for (int step = 0; step < 3; ++step) {
    made.Range("read", 5 * kMs);
    made.Steps(1, [&] {
      made.Op(first, launch);
      made.Op(on_host, kMs);
      made.Op(last, launch);
    });
  }
  EXPECT_THAT(ReportAsText(made.Analyse(), "gpu"),
              AllOf(ContainsRegex("10.0 ms +2 .* read +first\n"), ContainsRegex("3.00 ms +3 .* on_host +last\n"),
                    HasSubstr(" LookUp ")));
}

}  // namespace
}  // namespace scull::core
