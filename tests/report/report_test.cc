#include <simdjson.h>

#include "platform/os/file.h"
#include "platform/profiler/event.h"
#include "report/events/event_tree.h"
#include "report/export/chrome_trace.h"
#include "report/report.h"
#include "tests/report/made_up_timeline.h"
#include "tests/support/reports.h"

namespace scull::core {
namespace {

using namespace profiler;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const char* const kAwkwardName = "a/b \"%q%\" <i>\\\n\x1b[2J\xff";

void AddCalls(EventTree& tree, int node, std::initializer_list<uint64_t> host_ns, uint64_t gpu_ns = 0) {
  for (const uint64_t ns : host_ns) {
    const uint64_t total = ns + gpu_ns;
    tree.AddCall(node, {.calls = 1,
                        .host_ns = ns,
                        .gpu_ns = gpu_ns,
                        .total_ns = total,
                        .min_ns = total,
                        .max_ns = total,
                        .first_end_ns = static_cast<uint64_t>(node)});
  }
}

std::string RecordAwkwardNames(const TemporaryFolder& folder) {
  RecordInto(folder / "timeline", State::kAll, TracerOption::kDefault, [] {
    const Event outer(Intern(kAwkwardName));
    for (int i = 0; i < 3; ++i) const Event inner(Intern("compute"));
  });
  return folder / "timeline";
}

TEST(EventTree, SortsByEachKey) {
  EventTree tree;
  AddCalls(tree, tree.Child(0, "a"), {1, 1, 1, 1}, 3);
  AddCalls(tree, tree.Child(0, "b"), {9, 1});
  AddCalls(tree, tree.Child(0, "c"), {6, 6, 6});
  AddCalls(tree, tree.Child(0, "d"), {7}, 1);
  for (const auto& [key, order] : {std::pair("default", "abcd"),
                                   {"calls", "acbd"},
                                   {"total", "cabd"},
                                   {"max", "bdca"},
                                   {"min", "dcab"},
                                   {"ave", "dcba"},
                                   {"cpu", "cbda"},
                                   {"gpu", "adbc"}}) {
    std::string got;
    for (const std::string& name : RowNames(tree.ToTable(ParseSortKey(key)))) got += name;
    EXPECT_EQ(got, order) << key;
  }
}

TEST(EventsText, HasPaddlesLayout) {
  EventTree tree;
  const int mul = tree.Child(0, "mul");
  AddCalls(tree, mul, {1'000'000, 2'000'000}, 500'000);
  AddCalls(tree, tree.Child(mul, "compute"), {123});
  AddCalls(tree, tree.Child(0, "sgd"), {1'000'000});
  EventsReport report{.state = State::kAll, .sorted_key = SortKey::kTotal, .merged = tree.ToTable(SortKey::kTotal)};
  report.threads.push_back({0, "main", report.merged});
  const std::string text = EventsAsText(report);
  EXPECT_THAT(text, testing::StartsWith(R"(
------------------------->     Profiling Report     <-------------------------

Note! This Report merge all thread info into one.
Place: All
Time unit: ms
Sorted by total time in descending order in the same thread

Event                Calls       Total       CPU Time (Ratio)        GPU Time (Ratio)        Min.        Max.        Ave.        Ratio.
mul                  2           4           3.000000 (0.750000)     1.000000 (0.250000)     1.5         2.5         2           0.8
  mul/compute        1           0.000123    0.000123 (1.000000)     0.000000 (0.000000)     0.000123    0.000123    0.000123    2.46e-05
sgd                  1           1           1.000000 (1.000000)     0.000000 (0.000000)     1           1           1           0.2
)"));
  EXPECT_THAT(text, HasSubstr("\n  thread0::mul/compute "));
}

TEST(EventsText, ALongNameDoesNotWidenTheOtherRows) {
  const std::string long_name(300, 'x');
  const std::string text = EventsAsText(Profile(TracerOption::kDefault, [&] {
    for (const std::string& name : {long_name, std::string("short")}) const Event event(Intern(name));
  }));
  EXPECT_THAT(text, testing::AllOf(HasSubstr("\nshort        1 "), HasSubstr("\n" + long_name + " 1 ")));
}

TEST(EventsText, TheStateGpuWithoutAGpuGivesZerosAndSaysWhy) {
  const TemporaryFolder folder;
  RecordInto(folder / "timeline", State::kGpu, TracerOption::kDefault, [] { const Event event(Intern("work")); });
  const std::string text = EventsAsText(ReportOf(folder / "timeline"));
  EXPECT_THAT(text,
              testing::AllOf(HasSubstr("Place: CUDA"), HasSubstr("Use the state CPU or All"), Not(HasSubstr("nan"))));
}

TEST(EventsReport, NamesStayTextAndNestNothing) {
  const TemporaryFolder folder;
  const Analysis analysis(std::vector{RecordAwkwardNames(folder)});
  const EventsReport& report = analysis.events;
  ASSERT_EQ(report.merged.rows.size(), 2);
  const EventRow& outer = report.merged.rows[0];
  EXPECT_EQ(outer.depth, 0);
  EXPECT_EQ(outer.self_ns + report.merged.rows[1].host_ns, outer.host_ns);
  EXPECT_EQ(report.merged.total_ns, outer.total_ns);
  EXPECT_THAT(EventsAsText(report), HasSubstr("\n  a/b \"%q%\" <i>\\\\x0a\\x1b[2J\\xff/compute "));

  simdjson::dom::parser parser;
  const simdjson::dom::element json = parser.parse(Collect([&](TextSink sink) { WriteReportAsJson(analysis, sink); }));
  EXPECT_EQ(std::string_view(json["events"].at(0)["name"]), "a/b \"%q%\" <i>\\\n\x1b[2J\\xff");
  EXPECT_DOUBLE_EQ(double(json["events"].at(0)["total_us"]) * 1000, static_cast<double>(outer.host_ns));
  EXPECT_EQ(int64_t(json["events"].at(1)["calls"]), 3);
  EXPECT_EQ(int64_t(json["health"]["recorded"]), 4);
  EXPECT_TRUE(bool(json["health"]["complete"]));
}

TEST(EventsReport, SumsSeveralTimelines) {
  const TemporaryFolder folder;
  const std::vector<std::string> twice(2, RecordAwkwardNames(folder));
  const EventsReport report = Analysis(twice).events;
  EXPECT_EQ(report.merged.rows.at(1).calls, 6);
  EXPECT_EQ(report.threads.size(), 2);
}

TEST(EventsReport, FoldsVeryDeepEventsIntoTheirAncestor) {
  const EventsReport report = Profile(TracerOption::kDefault, [] {
    const NameId name = Intern("recurse");
    for (int i = 0; i < 50'000; ++i) BeginEvent(name, 0);
    for (int i = 0; i < 50'000; ++i) EndEvent(0);
  });
  uint64_t self_ns = 0;
  for (const EventRow& row : report.merged.rows) self_ns += row.self_ns;
  EXPECT_LT(report.merged.rows.size(), 200);
  EXPECT_EQ(self_ns, report.merged.total_ns);
}

TEST(ChromeTrace, IsStrictJsonWithParentsFirstAndAnArrowForEachActivity) {
  const TemporaryFolder folder;
  const std::vector<LabelledProfile> paths = {{"a", RecordAwkwardNames(folder)},
                                              {"b", SourcePath("tests/data/timelines/v1.timeline")}};
  simdjson::dom::parser parser;
  const simdjson::dom::element json = parser.parse(Collect([&](TextSink sink) { WriteChromeTrace(paths, sink); }));
  std::vector<std::pair<double, double>> slices;
  std::map<std::string, int> counts;
  for (const simdjson::dom::element event : json["traceEvents"]) {
    const std::string phase(std::string_view{event["ph"]});
    ++counts[phase];
    if (phase == "X" && int64_t(event["pid"]) == 1)
      slices.emplace_back(event["ts"], double(event["ts"]) + double(event["dur"]));
  }
  ASSERT_EQ(slices.size(), 4);
  for (const auto& [start, end] : slices) EXPECT_TRUE(start >= slices[0].first && end <= slices[0].second + 1e-6);
  const int activities = Timeline(paths[1].path).device().activities_size();
  EXPECT_THAT((std::array{counts["s"], counts["f"]}), ElementsAre(activities, activities));
}

}  // namespace
}  // namespace scull::core
