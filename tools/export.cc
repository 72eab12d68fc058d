#include "report/export/chrome_trace.h"
#include "report/export/fluid_profile.h"
#include "report/export/stack_formats.h"
#include "report/report.h"
#include "tools/command.h"
#include "tools/output_paths.h"
#include "tools/shared_flags.h"

DEFINE_string(to, "chrome",
              "A trace for Perfetto and chrome://tracing, the file of Paddle's fluid profiler, a profile for pprof, or "
              "folded stacks for a flame graph.");
DEFINE_string(step_range, "", "Only those steps, numbered from 0. For a Chrome trace.");

namespace scull::tools {
namespace {

std::optional<core::StepRange> StepRangeFromFlag() {
  const std::string& text = FLAGS_step_range;
  if (text.empty()) return std::nullopt;
  if (FLAGS_to != "chrome") throw UsageError("--step_range is for --to=chrome; leave it out");
  const size_t colon = text.find(':');
  const core::StepRange range{static_cast<uint64_t>(ParseAmount("step_range", text.substr(0, colon))),
                              static_cast<uint64_t>(ParseAmount("step_range", text.substr(colon + 1)))};
  if (range.last < range.first) throw UsageError("--step_range ends before it begins; give FIRST:LAST");
  return range;
}

void ExportStacks(const std::vector<std::string>& files) {
  const bool is_pprof = FLAGS_to == "pprof";
  if (is_pprof && FLAGS_out.empty()) throw UsageError("--to=pprof writes a binary file; name it with --out");
  RequireFittingName("out", FLAGS_out, is_pprof ? "a gzipped profile for pprof" : "folded stacks",
                     is_pprof ? ".gz" : ".txt");
  WriteOutput(FLAGS_out, [&](core::TextSink sink) {
    const core::Analysis analysis(files, {.model = FLAGS_model});
    core::TextLayout layout = core::LayoutFor(analysis);
    layout.is_wide = FLAGS_wide;
    (is_pprof ? core::WritePprof : core::WriteFoldedStacks)(analysis, layout, sink);
  });
}

void Export(const std::vector<std::string>& files) {
  RequireChoice("to", FLAGS_to, {"chrome", "paddle", "pprof", "folded"});
  RequireHarmlessOutput("out", FLAGS_out, files);
  if (FLAGS_to == "paddle") RequireFittingName("out", FLAGS_out, "Paddle's binary profile", ".pb");
  if (FLAGS_to == "chrome") RequireFittingName("out", FLAGS_out, "a Chrome trace", ".json");
  const std::optional<core::StepRange> steps = StepRangeFromFlag();
  if (FLAGS_to == "pprof" || FLAGS_to == "folded") return ExportStacks(files);
  if (IsGiven("model") || IsGiven("wide"))
    throw UsageError("--model and --wide are for --to=pprof and --to=folded; leave them out");
  if (FLAGS_to == "paddle") {
    if (FLAGS_out.empty()) throw UsageError("--to=paddle writes a binary file; name it with --out");
    return WriteOutput(FLAGS_out, [&](core::TextSink sink) { core::WriteFluidProfile(files, sink); });
  }
  std::vector<core::LabelledProfile> profiles;
  profiles.reserve(files.size());
  for (const std::string& file : files) profiles.push_back({file, file});
  WriteOutput(FLAGS_out, [&](core::TextSink sink) { core::WriteChromeTrace(profiles, sink, steps); });
}

}  // namespace

Command ExportCommand() {
  return {"export",
          "FILE...",
          "Converts profiles for a trace viewer, for a flame graph, or for Paddle's tools.",
          {{"to", "chrome|paddle|pprof|folded"},
           {"step_range", "FIRST:LAST"},
           {"model", "NAME"},
           {"wide", "", "Names a fused op's frame by all of its ops."},
           {"out", "FILE", "Writes there, not to standard output."}},
          Export};
}

}  // namespace scull::tools
