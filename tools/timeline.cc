#include <fmt/core.h>
#include <gflags/gflags.h>

#include "platform/text.h"
#include "report/export/chrome_trace.h"
#include "tools/command.h"
#include "tools/output_paths.h"

DEFINE_string(profile_path, "/tmp/profile", "A profile, or several with a label each.");
DEFINE_string(timeline_path, "/tmp/timeline", "Where the trace goes.");

namespace scull::tools {
namespace {

// As in timeline.py, labels are looked for only if there is a comma.
std::vector<core::LabelledProfile> ParseProfiles(const std::string& text) {
  if (text.find(',') == std::string::npos) return {{"trainer", text}};
  std::vector<core::LabelledProfile> profiles;
  for (const std::string& part : core::Split(text, ',')) {
    const size_t equals = part.find('=');
    if (equals == std::string::npos) {
      throw UsageError(
          fmt::format("--profile_path has {}; with several files, each must be LABEL=FILE", core::Quote(part)));
    }
    profiles.push_back({part.substr(0, equals), part.substr(equals + 1)});
  }
  return profiles;
}

void Timeline(const std::vector<std::string>& /*operands*/) {
  const std::vector<core::LabelledProfile> profiles = ParseProfiles(FLAGS_profile_path);
  for (const core::LabelledProfile& profile : profiles)
    RequireHarmlessOutput("timeline_path", FLAGS_timeline_path, {profile.path});
  WriteOutput(FLAGS_timeline_path, [&](core::TextSink sink) { core::WriteChromeTrace(profiles, sink); });
}

}  // namespace

Command TimelineCommand() {
  return {"timeline",
          "",
          "Writes a Chrome trace, with the flags of Paddle's timeline.py.",
          {{"profile_path", "FILE|LABEL=FILE,..."}, {"timeline_path", "FILE"}},
          Timeline};
}

}  // namespace scull::tools
