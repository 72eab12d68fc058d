#include "report/whatif.h"

#include "platform/error.h"
#include "platform/text.h"
#include "platform/threads/thread_pool.h"
#include "report/report.h"
#include "tools/command.h"
#include "tools/shared_flags.h"

DEFINE_string(speedup, "", "How many times as fast each type of op, or each row of the report, would be.");
DEFINE_int32(ranks, 1, "Trains on so many, each with the recorded batch on a machine like the recorded one.");
DEFINE_string(bandwidth, "10", "Of each rank's link, in Gbit/s.");
DEFINE_string(latency, "20", "Of a message between ranks, in microseconds.");

namespace scull::tools {
namespace {

constexpr int kMostRanks = 1 << 20;

void ReadRanks(core::Scenario& scenario) {
  if (!IsGiven("ranks")) {
    if (IsGiven("bandwidth") || IsGiven("latency")) throw UsageError("--bandwidth and --latency need --ranks; give it");
    return;
  }
  RequireRange("ranks", FLAGS_ranks, 1, kMostRanks);
  scenario.ranks = FLAGS_ranks;
  scenario.network = {ParseAmount("bandwidth", FLAGS_bandwidth) / 8, ParseAmount("latency", FLAGS_latency) * 1e3};
  if (scenario.network.bytes_per_ns == 0) throw UsageError("--bandwidth is 0; it must be above that");
}

core::Scenario ScenarioFromFlags() {
  core::Scenario scenario;
  ReadRanks(scenario);
  if (IsGiven("threads")) {
    RequireRange("threads", FLAGS_threads, 1, core::kMaxThreads);
    scenario.threads = FLAGS_threads;
  }
  for (const std::string& part : core::Split(FLAGS_speedup, ',')) {
    const size_t colon = part.rfind(':');
    const double factor = colon == std::string::npos ? 0 : ParseAmount("speedup", part.substr(colon + 1));
    if (factor == 0)
      throw UsageError(
          fmt::format("--speedup has {}; it must be OP_TYPE:FACTOR, with a factor above 0", core::Quote(part)));
    scenario.speedups[part.substr(0, colon)] = factor;
  }
  return scenario;
}

void WhatIf(const std::vector<std::string>& files) {
  RequireChoice("format", FLAGS_format, {"text", "json", "csv"});
  const core::Scenario scenario = ScenarioFromFlags();
  const core::Analysis analysis(files, {.model = FLAGS_model});
  try {
    PrintView(core::Predict(analysis, scenario), FLAGS_format, core::LayoutFor(analysis, stdout));
  } catch (const core::Error& error) {
    core::Fail("{}: {}", core::Printable(files[0]), error.what());
  }
}

}  // namespace

Command WhatIfCommand() {
  return {"whatif",
          "FILE",
          "Predicts a run's time on other threads, with faster ops, or on several ranks.",
          {{"threads", "N", "Each with a core of its own. By default, as recorded."},
           {"speedup", "OP_TYPE:FACTOR,..."},
           {"model", "NAME"},
           {"ranks", "N"},
           {"bandwidth", "GBIT_S"},
           {"latency", "MICROSECONDS"},
           {"format", "text|json|csv", "How to print it."}},
          WhatIf};
}

}  // namespace scull::tools
