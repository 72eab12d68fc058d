#include <filesystem>
#include <map>

#include "api/exec/kept_feeds.h"
#include "api/exec/profile_parts.h"
#include "api/exec/settings.h"
#include "api/tuning/tuning_file.h"
#include "platform/collective/ranks.h"
#include "platform/error.h"
#include "platform/os/file.h"
#include "platform/text.h"
#include "report/report.h"
#include "tools/model_run.h"
#include "tools/output_paths.h"
#include "tools/profile_flags.h"
#include "tools/python_hook.h"
#include "tools/shared_flags.h"

DEFINE_string(keep_feeds, "",
              "Saves a sample of each model's inputs there, for scull tune and scull run --feed: up to 32 batches and "
              "256 MiB of each, "
              "which only you can read.");

namespace scull::tools {
namespace {

using namespace core;
namespace fs = std::filesystem;

void Tell(const std::string& text) { std::fprintf(stderr, "scull: %s\n", text.c_str()); }

// Absolute, and with no slash at the end of a folder's.
std::string PathForChildren(const std::string& path) {
  return path.empty() ? "" : fs::weakly_canonical(fs::absolute(path)).string();
}

// As the user would type it from here.
std::string ShortPath(const std::string& path) {
  const std::string relative = fs::path(path).lexically_proximate(fs::current_path());
  return Printable(relative.starts_with("..") ? path : relative);
}

ExecSettings SettingsFromFlags(const CommandLine& command) {
  ExecSettings settings{ProfilerOptionsFromFlags(), SortedKeyFromFlags()};
  std::string& profile = settings.profiler.path;
  for (const char* flag : {"profile", "keep_feeds"}) {
    if (IsGiven(flag) && gflags::GetCommandLineFlagInfoOrDie(flag).current_value.empty())
      throw UsageError(fmt::format("--{} is empty; give it a path", flag));
  }
  for (const Flag& flag : ProfileFlags()) {
    if (profile.empty() && IsGiven(flag.name.c_str()))
      throw UsageError(fmt::format("--{} is for a profile; add --profile=FILE", flag.name));
  }
  RequireFittingName("profile", profile, "a timeline for scull report and scull export", ".timeline");
  std::vector<std::string> in_use = command;
  in_use.push_back(FLAGS_tuning);
  RequireHarmlessOutput("profile", profile, in_use);
  if (!profile.empty()) RequireWritable(profile = PathOfThisRank(profile));
  profile = PathForChildren(profile);
  CheckPrecisionFlags();
  if (!FLAGS_tuning.empty()) {
    ReadTuning(FLAGS_tuning);  // An application might hide the error.
    settings.tuning = PathForChildren(FLAGS_tuning);
  } else if (IsGiven("precision")) {
    settings.precision = FLAGS_precision;
  }
  settings.feeds_folder = PathForChildren(FLAGS_keep_feeds);
  if (settings.feeds_folder.size() > 1 && settings.feeds_folder.ends_with('/')) settings.feeds_folder.pop_back();
  return settings;
}

void TellKeptFeeds(const std::string& folder) {
  const std::vector<KeptModel> models = ListKeptFeeds(folder);
  if (models.empty()) Tell("no feeds were kept, since no process fed a model on scull");
  for (const KeptModel& model : models) {
    double bytes = 0;
    for (const SampledBatch& batch : model.batches) bytes += static_cast<double>(batch.bytes);
    Tell(fmt::format("{} has {} ({}). To replay: scull run {} --feed={} --steps={}", ShortPath(model.folder),
                     Count(model.batches.size(), "feed"), FormatBytes(bytes),
                     model.program.empty() ? "MODEL" : ShortPath(model.program), ShortPath(model.folder),
                     model.batches.size()));
  }
}

void TellProfile(const std::vector<std::string>& parts) {
  if (parts.empty()) return Tell("there is no profile, since no process ran a model on scull");
  // A program's own profile may count time in another way, and then cannot be added to the rest.
  std::map<profiler::State, std::vector<std::string>> by_state;
  for (const std::string& part : parts) {
    try {
      by_state[profiler::Timeline(part).state()].push_back(part);
    } catch (const Error& error) {
      Tell(fmt::format("warning: {}", error.what()));
    }
  }
  for (const auto& [state, paths] : by_state) {
    const Analysis analysis(paths);
    std::fprintf(stderr, "\n%s\n", ReportAsText(analysis, "summary", LayoutFor(analysis, stderr)).c_str());
    std::vector<std::string> names;
    std::ranges::transform(paths, std::back_inserter(names), ShortPath);
    Tell(fmt::format("for more: scull report {} --view=ops", Join(names, " ")));
  }
}

void Exec(const std::vector<std::string>& command) {
  HookPython(command);
  const ExecSettings settings = SettingsFromFlags(command);
  const std::string& profile = settings.profiler.path;
  PutInEnvironment(settings);
  if (profile.empty() && settings.feeds_folder.empty()) ReplaceProcessWith(command);

  std::optional<ProfileParts> parts;
  if (!profile.empty()) parts.emplace(profile);
  if (!settings.feeds_folder.empty()) PrepareFeedsFolder(settings.feeds_folder);
  const int status = RunInOwnPlace(command);
  try {
    if (parts) {
      const std::vector<std::string> paths = parts->Collect();
      parts.reset();  // Before the summary, which the user may interrupt.
      TellProfile(paths);
    }
    if (!settings.feeds_folder.empty()) TellKeptFeeds(settings.feeds_folder);
  } catch (const std::exception& error) {
    Tell(fmt::format("warning: {}", error.what()));  // The exit status is the command's, whatever happens here.
  }
  parts.reset();
  EndLike(status);
}

}  // namespace

Command ExecCommand() {
  std::vector<Flag> flags = ProfileFlags();
  flags[0].help =
      "Records the whole run there, and prints its summary. Further processes that run a model write FILE.part2, "
      "FILE.part3 and so on.";
  flags.insert(flags.begin() + 1, {{"keep_feeds", "DIR"}, {"precision", "float32|bfloat16|int8"}, {"tuning", "FILE"}});
  return {.name = "exec",
          .operand = "COMMAND...",
          .summary =
              "Runs a Python application, unchanged, with scull standing in for Paddle.\n"
              "For example: scull exec --profile=app.timeline -- python app.py",
          .flags = flags,
          .run = Exec,
          .takes_a_command = true};
}

}  // namespace scull::tools
