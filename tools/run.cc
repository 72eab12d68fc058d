#include "tools/model_run.h"
#include "tools/profile_flags.h"

namespace scull::tools {
namespace {

void Run(const std::vector<std::string>& operands) {
  ModelRun run(operands[0]);
  const bool is_profiled = !run.recording_options().path.empty();
  if (is_profiled) core::profiler::StartRecording(run.recording_options());
  run.Run(FLAGS_steps);
  StopProfiler(SortedKeyFromFlags());
  run.Finish(is_profiled ? stderr : stdout);  // Standard output is the report's, if there is one.
}

}  // namespace

Command RunCommand() {
  return {"run", "MODEL",
          "Runs a program, and with --profile says where the time went.\n"
          "MODEL is a program, its parameter file, their common prefix or their folder.",
          ModelRunFlags(), Run};
}

}  // namespace scull::tools
