#include <fmt/core.h>
#include <zlib.h>

#include <filesystem>
#include <random>
#include <sstream>

#include "platform/os/file.h"
#include "platform/text.h"
#include "proto/profiler.pb.h"
#include "report/export/chrome_trace.h"
#include "report/export/fluid_profile.h"
#include "report/report.h"
#include "tests/report/made_up_timeline.h"
#include "tests/support/reports.h"

namespace scull::core {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

constexpr std::string_view kTrace = R"json({"other": {"traceEvents": 1}, "traceEvents": [
  {"ph": "M", "name": "thread_name", "pid": "p", "tid": 1, "args": {"name": "main"}},
  {"ph": "X", "name": "inner", "pid": "p", "tid": 1, "ts": 1700000000000002.25, "dur": 0.5},
  {"ph": "E", "pid": "p", "tid": 1, "ts": 1700000000000010},
  {"ph": "B", "name": "a/b", "cat": "cpu_op", "pid": "p", "tid": 1, "ts": "1700000000000000"},
  {"ph": "X", "name": "cudaLaunchKernel", "cat": "cuda_runtime", "pid": "p", "tid": 1, "ts": 1700000000000004, "dur": 1,
   "args": {"correlation": 9}},
  {"ph": "X", "name": "void ns::(anonymous namespace)::add<float, 4>(int, float*)", "cat": "kernel", "pid": 0, "tid": 7,
   "ts": 1700000000000020, "dur": 1500, "args": {"correlation": 9, "stream": 7}}]})json";

std::string Unzipped(const std::string& path) {
  gzFile file = gzopen(path.c_str(), "rb");
  std::string text(size_t{1} << 22, '\0');
  text.resize(gzread(file, text.data(), text.size()));
  gzclose(file);
  return text;
}

TEST(Import, NestsAChromeTraceByTimeAndTiesKernelsToOps) {
  const TemporaryFolder folder;
  gzFile zipped = gzopen((folder / "zipped").c_str(), "wb");
  gzwrite(zipped, kTrace.data(), kTrace.size());
  gzclose(zipped);
  for (const std::string& path : {folder.Write("plain", kTrace), folder / "zipped"}) {
    const Analysis analysis({&path, 1});
    EXPECT_THAT(RowNames(analysis.events.merged), UnorderedElementsAre("a/b", "a/b/inner", "a/b/cudaLaunchKernel"));
    EXPECT_EQ(RowNamed(analysis.events, "a/b/inner").host_ns, 500);
    EXPECT_EQ(RowNamed(analysis.events, "a/b").gpu_ns, 1500 * kUs);
    EXPECT_THAT(ReportAsText(analysis, "gpu"), AllOf(ContainsRegex("100.0% +1.50 ms +1 .* ns::add<...> +a/b\n"),
                                                     ContainsRegex("1.00 us +cudaLaunchKernel +a/b\n")));
    EXPECT_THAT(ReportAsText(analysis, "path"), HasSubstr("only scull's own timelines"));
  }
}

TEST(Import, RefusesAGzippedTraceThatFailsItsCrc) {
  const TemporaryFolder folder;
  gzFile zipped = gzopen((folder / "zipped").c_str(), "wb0");
  gzwrite(zipped, kTrace.data(), kTrace.size());
  gzclose(zipped);
  std::string bytes = ReadFile(folder / "zipped");
  bytes.at(bytes.find("1500")) = '9';
  for (const std::string& damaged : {bytes, std::string("\x1f\x8b nonsense")})
    EXPECT_THAT(ErrorFrom([&] { ReportOf(folder.Write("file", damaged)); }),
                HasSubstr("file: its gzipped data is damaged"));
}

// An op at `start_us` with a kernel of 40 us, and one more event.
std::string TraceWith(int64_t start_us, std::string_view more) {
  return fmt::format(R"([{{"ph": "X", "cat": "cpu_op", "name": "mm", "pid": 1, "tid": 1, "ts": {}, "dur": 30}},
    {{"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": 7, "ts": {}, "dur": 40}},
    {{"ph": "X", "name": "more", "pid": 1, "tid": 1, {}}}])",
                     start_us, start_us + 20, more);
}

TEST(Import, CountsAnEventStampedZeroAsUntimed) {
  const TemporaryFolder folder;
  constexpr int64_t kSince1970 = 1'700'000'000'000'000;
  for (const std::string& trace :
       {TraceWith(kSince1970, R"("cat": "kernel", "ts": 0, "dur": 0)"),
        TraceWith(kSince1970, R"("cat": "kernel", "ts": 0, "dur": 1700000000000050)"),
        TraceWith(90'000'000, R"("cat": "gpu_memcpy", "ts": 0, "dur": 0)"),
        TraceWith(kSince1970, R"("ts": 0, "dur": 0)"), TraceWith(kSince1970, R"("ts": 0, "dur": 1700000000000050)")}) {
    const std::string path = folder.Write("trace", trace);
    const Analysis analysis({&path, 1});
    EXPECT_EQ(analysis.events.wall_ns, 60 * kUs) << trace;
    EXPECT_THAT(RowNames(analysis.events.merged),
                AllOf(testing::Contains("mm"), testing::Not(testing::Contains("more"))));
    EXPECT_THAT(ReportAsText(analysis, "summary"), HasSubstr("Left out: 1 event with no time"));
  }
}

TEST(Import, KeepsTimeZeroInATraceThatCountsFromItsStart) {
  const TemporaryFolder folder;
  for (const auto& [start_us, more] :
       {std::pair(500, R"("cat": "kernel", "ts": 0, "dur": 5)"), std::pair(90'000'000, R"("ts": 0, "dur": 5)")}) {
    const std::string path = folder.Write("trace", TraceWith(start_us, more));
    const Analysis analysis({&path, 1});
    EXPECT_EQ(analysis.events.wall_ns, (start_us + 60) * kUs);
    EXPECT_THAT(ReportAsText(analysis, "summary"), testing::Not(HasSubstr("Left out")));
  }
}

TEST(Import, KeepsWhatIsWholeOfATraceCutAtAnyByte) {
  const TemporaryFolder folder;
  uint64_t recorded = 0;
  for (size_t size = kTrace.find('[') + 1; size < kTrace.size() - 2; ++size) {
    const EventsReport report = ReportOf(folder.Write("cut", kTrace.substr(0, size)));
    ASSERT_FALSE(report.health.complete) << size;
    ASSERT_GE(report.health.recorded, std::exchange(recorded, report.health.recorded));
  }
  EXPECT_EQ(recorded, 3);
}

TEST(Import, GivesOverlappingEventsTheirFullLengthAndSaysWhatItLeftOut) {
  const TemporaryFolder folder;
  const EventsReport report = ReportOf(folder.Write("trace",
                                                    "\xef\xbb\xbf"
                                                    R"([{"ph": "X", "name": "a", "ts": 0, "dur": 10},
    {"ph": "X", "name": "b", "ts": 5, "dur": 10}, {"ph": "X", "name": "untimed"}, {"ph": "X", "name": oops, "ts": [}],)"));
  EXPECT_EQ(RowNamed(report, "a").host_ns, 10 * kUs);
  EXPECT_EQ(RowNamed(report, "b").host_ns, 10 * kUs);
  EXPECT_THAT(report.health.notices,
              ElementsAre(HasSubstr("1 event with no time"), HasSubstr("1 event of invalid JSON")));
  for (const char* other : {"[1, 2]", "{\"a\": []}"}) {
    EXPECT_THAT(ErrorFrom([&] { ReportOf(folder.Write("other", other)); }),
                HasSubstr("other: is not a scull timeline, nor"));
  }
}

TEST(Export, LeavesOutWhatARingKeptOnlyTheTotalOf) {
  MadeUpTimeline made;
  made.Range("cudaMalloc", kMs, proto::EventName::GPU_API);
  made.Aggregate("cudaMalloc", 9, 9 * kMs);
  proto::fluid::Profile exported;
  ASSERT_TRUE(
      exported.ParseFromString(Collect([&](TextSink sink) { WriteFluidProfile(std::vector{made.Save()}, sink); })));
  EXPECT_EQ(exported.events_size(), 1);
}

TEST(Export, BothFormatsComeBackWithTheSameRows) {
  const TemporaryFolder folder;
  const std::vector paths = {SourcePath("tests/data/timelines/v1.timeline")};
  const EventsReport original = ReportOf(paths[0]);
  const std::string chrome = Collect([&](TextSink sink) {
    WriteChromeTrace(std::vector<LabelledProfile>{{"x", paths[0]}}, sink);
  });
  const std::string fluid = Collect([&](TextSink sink) { WriteFluidProfile(paths, sink); });
  std::mt19937 engine(1);
  for (const std::string& bytes : {chrome, fluid}) {
    const EventsReport back = ReportOf(folder.Write("exported", bytes));
    for (const EventRow& row : original.merged.rows) {
      if (row.depth > 0) continue;  // Below that, AllOpDetail adds a level that is no event.
      EXPECT_EQ(std::pair(RowNamed(back, row.name).calls, RowNamed(back, row.name).host_ns),
                std::pair(row.calls, row.host_ns))
          << row.name;
    }
    int read = 0;
    for (int round = 0; round < 100; ++round) {
      std::string damaged = bytes;
      for (int i = 0; i < 3; ++i) damaged[engine() % damaged.size()] = static_cast<char>(engine());
      read += ErrorFrom([&] { ReportAsText(Analysis(std::vector{folder.Write("damaged", damaged)}), "summary"); }) ==
                      "(no error)"
                  ? 1
                  : 0;
    }
    EXPECT_GT(read, 10);
  }
}

TEST(Export, ARangeOfStepsLeavesTheOthersOut) {
  MadeUpTimeline made;
  for (const char* name : {"zero", "one", "two", "three"}) {
    made.Wait(kUs);
    made.Steps(1, [&] { made.Range(name, kMs); });
  }
  const std::vector<LabelledProfile> profiles = {{"x", made.Save()}};
  const TemporaryFolder folder;
  const std::string trace = Collect([&](TextSink sink) { WriteChromeTrace(profiles, sink, StepRange{1, 2}); });
  EXPECT_THAT(RowNames(ReportOf(folder.Write("part", trace)).merged), UnorderedElementsAre("one", "two"));
  EXPECT_THAT(trace, HasSubstr("ProfilerStep#2"));
  EXPECT_THAT(ErrorFrom([&] { Collect([&](TextSink sink) {
                                WriteChromeTrace(profiles, sink, StepRange{4, 9});
                              }); }),
              HasSubstr("has 4 steps"));
}

// The first table after `title` in one of Paddle's reports, as the words of each row.
std::vector<std::vector<std::string>> TableAfter(const std::string& path, const std::string& title) {
  const std::string text = Unzipped(path);
  std::istringstream lines(text.substr(text.find(title)));
  std::vector<std::vector<std::string>> rows;
  for (std::string line; std::getline(lines, line);) {
    const size_t gap = line.find("  ", line.find_first_not_of(' '));
    std::vector<std::string> words =
        gap == std::string::npos ? std::vector<std::string>() : Split(line.substr(gap), ' ');
    if (words.size() < 2 || words[0].find_first_not_of("0123456789") != std::string::npos) {
      if (!rows.empty()) break;
      continue;
    }
    words.insert(words.begin(), line.substr(0, gap));
    rows.push_back(words);
  }
  return rows;
}

TEST(PaddlesProfiles, TheOldOnesGiveTheReportsBesideThem) {
  if (!HasSharedFolder()) GTEST_SKIP() << "../shared is absent";
  std::vector<float> errors_ns;
  for (const auto& entry : std::filesystem::directory_iterator(SharedPath("profiles"))) {
    const std::string path = entry.path().string();
    const size_t extension = path.rfind(".profile");
    if (extension == std::string::npos) continue;
    const EventsReport report = ReportOf(path);
    proto::fluid::Profile profile;
    ASSERT_TRUE(profile.ParseFromString(Unzipped(path)));
    std::map<std::string, uint64_t> file_ns;
    for (const proto::fluid::Event& event : profile.events())
      file_ns[event.name()] += event.end_ns() - event.start_ns();

    std::string top;
    for (const auto& words : TableAfter(std::string(path).replace(extension, 8, ".txt"), "Event Summary")) {
      // Paddle prints "mul/mul0/compute" without its first level, and a lone thread's rows with its number.
      const size_t indent = words[0].find_first_not_of(' ');
      std::string name = words[0].substr(indent);
      if (name.starts_with("thread0::")) name.erase(0, 9);
      if (indent == 0) top = name;
      const EventRow row =
          RowNamed(report, indent == 0 || name.starts_with(top + "/") ? name : (top + "/").append(name));
      ASSERT_EQ(row.calls, std::stoull(words[1])) << path << words[0];
      if (file_ns.contains(row.name)) {
        EXPECT_EQ(row.host_ns, file_ns[row.name]) << path << row.name;
      }
      errors_ns.push_back(static_cast<float>(std::abs(static_cast<double>(row.host_ns) - 1e6 * std::stod(words[2])) /
                                             static_cast<double>(row.calls)));
    }
  }
  EXPECT_GT(errors_ns.size(), 500);
  // Paddle stamps its file, in whole microseconds, a moment before or after its report. Now and then that moment is
  // long.
  EXPECT_LT(Quantile(errors_ns, 0.5), 1000);
}

TEST(PaddlesProfiles, TheNewOnesGiveTheReportsBesideThem) {
  if (!HasSharedFolder()) GTEST_SKIP() << "../shared is absent";
  for (const std::string name : {"v2_6_train.pb", "v2_6_train.json", "v3_3_train.pb", "v3_3_train.json"}) {
    const EventsReport report = ReportOf(SharedPath("profiles/" + name));
    EXPECT_EQ(report.steps.count(), 3);
    int compared = 0;
    for (const auto& words :
         TableAfter(SharedPath("profiles/" + name.substr(0, name.find('.')) + ".txt"), "Operator Summary")) {
      if (words[0].starts_with(' ')) continue;
      EventRow sum;
      for (const EventRow& row : report.merged.rows) {
        if (!("/" + row.name).ends_with("/" + words[0])) continue;
        sum.calls += row.calls;
        sum.host_ns += row.host_ns;
      }
      EXPECT_EQ(sum.calls, std::stoull(words[1])) << name << words[0];
      EXPECT_NEAR(static_cast<double>(sum.host_ns) / 1e6, std::stod(words[2]), 0.0051) << name << words[0];
      ++compared;
    }
    EXPECT_GT(compared, 5);
  }
}

TEST(OtherProfilers, EveryTraceGivesEveryView) {
  if (!HasSharedFolder()) GTEST_SKIP() << "../shared is absent";
  for (const auto& entry : std::filesystem::directory_iterator(SharedPath("traces"))) {
    if (entry.path().extension() == ".tsv") continue;
    const Analysis analysis(std::vector{entry.path().string()});
    EXPECT_GT(analysis.events.health.recorded, 0) << entry.path();
    for (const std::string& view : ViewNames())
      EXPECT_THAT(ReportAsText(analysis, view), testing::Not(ContainsRegex("^$|\\bnan\\b"))) << entry.path();
  }
  const Analysis alexnet(std::vector{SharedPath("traces/kineto_alexnet.json.gz")});
  uint64_t calls = 0;
  for (const GpuRow& row : alexnet.gpu.Activities()) {
    calls += row.calls;
    EXPECT_THAT(row.Ops()[0].first, testing::StartsWith("aten::")) << row.name;
  }
  EXPECT_EQ(calls, 98);
}

}  // namespace
}  // namespace scull::core
