#include <algorithm>

#include "api/places.h"
#include "api/profiling.h"
#include "platform/error.h"
#include "platform/os/clock.h"
#include "platform/text.h"
#include "report/report.h"
#include "tools/model_run.h"
#include "tools/profile_flags.h"

namespace scull::tools {
namespace {

using namespace core;

constexpr int64_t kWarmUpNs = 100'000'000;
constexpr int64_t kSampleNs = 1'000'000'000;

// All ranks must run as many steps, so they go by one clock.
int64_t NanosecondsSince(int64_t start_ns) {
  int64_t ns = SteadyNanoseconds() - start_ns;
  if (Ranks* ranks = JoinRanks()) ranks->Broadcast(&ns, sizeof(ns));
  return ns;
}

// Returns the time of a step.
int64_t WarmUp(ModelRun& run) {
  run.Run(1);
  const int64_t start_ns = SteadyNanoseconds();
  int64_t steps = 0;
  for (; steps == 0 || NanosecondsSince(start_ns) < kWarmUpNs; ++steps) run.Run(1);
  return std::max<int64_t>(NanosecondsSince(start_ns) / steps, 1);
}

void Bench(const std::vector<std::string>& operands) {
  ModelRun run(operands[0]);
  const int64_t step_ns = WarmUp(run);
  const bool has_steps = IsGiven("steps");
  profiler::StartRecording(run.recording_options());
  run.Run(has_steps ? FLAGS_steps : std::clamp<int64_t>(kSampleNs / step_ns, 10, 1000));
  const profiler::FinishedRecording finished =
      profiler::StopRecording(profiler::ParseSortKey(SortedKeyFromFlags())).value();
  run.Finish(nullptr);  // First, since a reader that leaves the pipe ends the process.
  Require(finished.write_error.empty(), "{}; free some space", CutShortMessage(finished));
  if (!IsFirstRank()) return;

  const Analysis analysis(std::vector{finished.file.Path()});
  std::string text = ReportAsText(analysis, "instructions", LayoutFor(analysis, stdout));
  if (const StepGroup& steady = analysis.events.steps.steady(); steady.count > 0) {
    text += fmt::format("\nA step takes {}, or {} with the profiler, whose p99 is {}.\n",
                        FormatTime(steady.corrected_p50_ns), FormatTime(steady.p50_ns), FormatTime(steady.p99_ns));
  }
  std::fputs(text.c_str(), stdout);
}

}  // namespace

Command BenchCommand() {
  std::vector<Flag> flags = ModelRunFlags();
  // These depend on the number of steps, which warming up leaves open.
  std::erase_if(flags, [](const Flag& flag) {
    return flag.name == "history" || flag.name.starts_with("save") || flag.name == "overwrite";
  });
  std::ranges::find(flags, "steps", &Flag::name)->help =
      "How many to sample. By default a second's worth, from 10 to 1000.";
  std::ranges::find(flags, "profile", &Flag::name)->help = "Keeps the timeline of the samples there.";
  return {"bench", "MODEL", "Warms a program up, samples it, and lists the time of each planned step.", flags, Bench};
}

}  // namespace scull::tools
