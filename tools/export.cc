#include "report/chrome_trace.h"
#include "tools/command.h"
#include "tools/shared_flags.h"

DEFINE_string(to, "chrome", "The trace format of Perfetto and chrome://tracing.");

namespace scull::tools {
namespace {

void Export(const std::vector<std::string>& files) {
  RequireChoice("to", FLAGS_to, {"chrome"});
  RequireNotAnInput("out", FLAGS_out, files);
  WriteOutput(FLAGS_out, [&](core::TextSink sink) { core::WriteChromeTrace(files, sink); });
}

}  // namespace

Command ExportCommand() {
  return {"export",
          "FILE...",
          "Converts timelines for a trace viewer.",
          {{"to", "chrome"}, {"out", "FILE", "Writes there, not to standard output."}},
          Export};
}

}  // namespace scull::tools
