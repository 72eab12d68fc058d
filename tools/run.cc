#include "api/places.h"
#include "api/profiling.h"
#include "platform/error.h"
#include "platform/profiler/timeline.h"
#include "tools/model_run.h"
#include "tools/profile_flags.h"

namespace scull::tools {
namespace {

using namespace core;

// Those that this machine can see, once the other ranks have finished them.
std::vector<std::string> TimelinesOfOtherRanks() {
  Ranks* ranks = JoinRanks();
  if (ranks == nullptr) return {};
  ranks->AllGather("");
  std::vector<std::string> paths;
  for (int rank = 1; IsFirstRank() && rank < ranks->size(); ++rank) {
    const std::string path = PathOfRank(ProfilerOptionsFromFlags().path, rank);
    try {
      if (profiler::Timeline(path).recording().rank().job() == CurrentLaunch().value().job) paths.push_back(path);
    } catch (const Error&) {
      // It is on another machine's disk, and the report says which ranks it lacks.
    }
  }
  return paths;
}

void Run(const std::vector<std::string>& operands) {
  ModelRun run(operands[0]);
  const bool is_profiled = !run.recording_options().path.empty();
  if (is_profiled) profiler::StartRecording(run.recording_options());
  run.Run(FLAGS_steps);
  const std::optional<profiler::FinishedRecording> finished = StopRecordingFor(SortedKeyFromFlags(), "");
  // The files come first, since a reader that leaves the pipe ends the process.
  run.Finish(is_profiled ? stderr : stdout);  // Standard output is the report's, if there is one.
  if (finished) PrintReport(*finished, TimelinesOfOtherRanks());
}

}  // namespace

Command RunCommand() {
  return {"run", "MODEL",
          "Runs a program, and with --profile says where the time went.\n"
          "MODEL is a program, its parameter file, their common prefix or their folder.",
          ModelRunFlags(), Run};
}

}  // namespace scull::tools
