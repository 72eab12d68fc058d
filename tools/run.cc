#include <cstdio>
#include <set>

#include "api/session.h"
#include "framework/io/checkpoint.h"
#include "framework/io/file_kind.h"
#include "framework/io/npz.h"
#include "framework/io/parameters.h"
#include "platform/error.h"
#include "platform/profiler/recording.h"
#include "platform/text.h"
#include "scull/profiler.h"
#include "tools/command.h"
#include "tools/feeds.h"
#include "tools/results.h"
#include "tools/shared_flags.h"

DEFINE_string(
    params, "",
    "A .pdiparams or .pdparams file, a checkpoint or another folder of parameters. By default, beside MODEL.");
DEFINE_string(startup, "", "A program to run once first, which initialises the parameters.");
DEFINE_string(feed, "",
              "A .npz file, a folder of them to use in turn, or NAME=FILE.npy,... Without it inputs are random.");
DEFINE_string(fetch, "", "The variables to fetch. By default the program's fetches, or else its loss.");
DEFINE_int64(steps, 1, "How many times to feed, run and fetch.");
DEFINE_int32(threads, 0, "0 uses every CPU that the process may.");
DEFINE_string(device, "cpu", "Where to run.");
DEFINE_bool(keep_subnormals, false, "Computes with subnormal numbers, slowly, rather than taking them for zero.");
DEFINE_string(passes, "all",
              "LIST is some of remove_dead_code, fuse_convolution, fuse_matmul, fold_constants, fuse_chains, "
              "fuse_updates, remove_copies and plan_memory.");
DEFINE_string(history, "", "Writes every step's fetches, stacked.");
DEFINE_string(save, "", "Writes a checkpoint there after the last step, which scull and Paddle both load.");
DEFINE_string(profile, "", "Writes the timeline there, and prints the report.");
DEFINE_string(state, "All", "Whose time the report's Total counts.");
DEFINE_string(tracer_option, "Default", "OpDetail adds each op's phases, and AllOpDetail each single op too.");

namespace scull::tools {
namespace {

using namespace core;

std::string SortedKey() { return FLAGS_sorted_key.empty() ? "total" : FLAGS_sorted_key; }

void CheckFlags() {
  CheckFlag("steps", [] { Require(FLAGS_steps >= 1, "it is {}; it must be 1 or more", FLAGS_steps); });
  CheckFlag("threads", [] {
    Require(FLAGS_threads >= 0 && FLAGS_threads <= kMaxThreads, "it is {}; it must be from 0 to {}", FLAGS_threads,
            kMaxThreads);
  });
  CheckFlag("shape", [] {
    Require(ParseShapes(FLAGS_shape).empty() || FLAGS_feed.empty(), "it is for random inputs; leave it out, or --feed");
  });
  CheckFlag("device", [] { ParseDevice(FLAGS_device); });
  CheckFlag("passes", [] { PassSet::Parse(FLAGS_passes); });
  CheckFlag("paddle_version", [] { ParseRelease(FLAGS_paddle_version); });
  CheckFlag("state", [] { profiler::ParseState(FLAGS_state); });
  CheckFlag("tracer_option", [] { profiler::ParseTracerOption(FLAGS_tracer_option); });
  CheckFlag("sorted_key", [] { profiler::ParseSortKey(FLAGS_sorted_key); });
}

std::vector<std::pair<const char*, std::string>> Outputs() {
  std::vector<std::pair<const char*, std::string>> outputs = {
      {"out", FLAGS_out}, {"history", FLAGS_history}, {"profile", FLAGS_profile}};
  std::erase_if(outputs, [](const auto& output) { return output.second.empty(); });
  return outputs;
}

void RequireOutputsApartFrom(std::vector<std::string> in_use) {
  for (const auto& [flag, path] : Outputs()) {
    RequireNotAnInput(flag, path, in_use);
    in_use.push_back(path);
  }
}

std::vector<std::string> Fetches(const Session& session) {
  if (FLAGS_fetch.empty()) return session.outputs();
  std::vector<std::string> fetches = Split(FLAGS_fetch, ',');
  std::set<std::string> seen;
  std::erase_if(fetches, [&](const std::string& name) { return !seen.insert(name).second; });
  return fetches;
}

class Steps {
 public:
  Steps(Session& session, Feeds& feeds)
      : session_(session), feeds_(feeds), request_{.program = session.program(), .fetches = Fetches(session)} {
    if (!FLAGS_history.empty()) history_.emplace(request_.fetches, FLAGS_steps);
  }

  // A batch that cannot run should not be found an hour in, nor after an older timeline has been replaced.
  void CheckBatches() {
    std::set<std::string> checked;
    for (int64_t step = std::min<int64_t>(FLAGS_steps, static_cast<int64_t>(feeds_.batch_count())) - 1; step >= 0;
         --step) {
      WithBatch(step, [&](const Batch& batch) {
        std::string signature;
        for (size_t i = 0; i < batch.names.size(); ++i) signature += batch.names[i] + batch.views[i].type.ToString();
        if (checked.insert(signature).second) session_.executor().Check(request_, batch.views);
      });
    }
  }

  void Run() {
    for (int64_t step = 0; step < FLAGS_steps; ++step) {
      WithBatch(step, [&](const Batch& batch) { session_.executor().Run(request_, batch.views, results_); });
      if (history_) history_->Add(step, results_);
    }
  }

  void WriteResults() {
    std::vector<NamedTensor> last;
    for (size_t i = 0; i < results_.size(); ++i) last.push_back({request_.fetches[i], std::move(results_[i])});
    std::optional<AtomicFile> out;
    std::optional<AtomicFile> history;
    if (!FLAGS_out.empty()) WriteNpz(last, out.emplace(FLAGS_out));
    if (history_) WriteNpz(history_->tensors(), history.emplace(FLAGS_history));
    if (out) out->Commit();  // Only once both are written.
    if (history) history->Commit();
    // Standard output is the report's, if there is one.
    for (const NamedTensor& result : last) {
      if (!out) std::fputs(Summarise(result).c_str(), FLAGS_profile.empty() ? stdout : stderr);
    }
  }

 private:
  void WithBatch(int64_t step, FunctionRef<void(const Batch&)> use) {
    const Batch& batch = feeds_.BatchFor(step);
    if (request_.feeds != batch.names) request_.feeds = batch.names;
    try {
      use(batch);
    } catch (const Error& error) {
      if (feeds_.FileFor(step).empty()) throw;
      Fail("{}\n  the feed was {}", error.what(), Printable(feeds_.FileFor(step)));
    }
  }

  Session& session_;
  Feeds& feeds_;
  Request request_;
  std::vector<core::Tensor> results_;
  std::optional<History> history_;
};

void Run(const std::vector<std::string>& operands) {
  CheckFlags();
  for (const auto& [flag, path] : Outputs()) RequireWritable(path);
  Session session(operands[0], {.params = FLAGS_params,
                                .startup = FLAGS_startup,
                                .threads = FLAGS_threads,
                                .device = FLAGS_device,
                                .passes = FLAGS_passes,
                                .paddle_version = FLAGS_paddle_version,
                                .keep_subnormals = FLAGS_keep_subnormals});
  const Program& program = *session.program();
  for (const std::string& notice : session.notices()) Notice(notice);
  Feeds feeds(program, FLAGS_feed, ParseShapes(FLAGS_shape));
  if (feeds.batch_count() > 1 && IsTraining(program)) feeds.ResumeAt(NextBatchIn(session.parameters_path()));

  std::vector<std::string> in_use = feeds.Files();
  in_use.insert(in_use.end(), {program.path, session.startup_path(), session.parameters_path(),
                               PrefixOf(session.parameters_path()) + ".pdopt", FLAGS_save});
  std::optional<CheckpointWriter> checkpoint;
  if (!FLAGS_save.empty())
    std::ranges::copy(checkpoint.emplace(FLAGS_save, program, session.scope()).Files(), std::back_inserter(in_use));
  RequireOutputsApartFrom(in_use);
  const std::string next_batch = checkpoint ? feeds.Bookmark(FLAGS_steps) : "";

  Steps steps(session, feeds);
  // Otherwise the first step does the same checks, and nothing has been touched by then.
  if (!FLAGS_profile.empty() || feeds.batch_count() > 1) steps.CheckBatches();
  if (!FLAGS_profile.empty()) StartProfiler(FLAGS_state, FLAGS_tracer_option, FLAGS_profile);
  try {
    steps.Run();
  } catch (...) {
    profiler::StopRecording(profiler::ParseSortKey(SortedKey()));  // The timeline is whole, up to the failure.
    throw;
  }
  StopProfiler(SortedKey());
  if (checkpoint) checkpoint->Save(next_batch);
  steps.WriteResults();
}

}  // namespace

Command RunCommand() {
  return {
      "run",
      "MODEL",
      "Runs a program, and with --profile says where the time went.\n"
      "MODEL is a program, its parameter file, their common prefix or their folder.",
      {{"params", "PATH"},
       {"startup", "PROGRAM"},
       {"feed", "IN.npz"},
       {"shape", "'x:1,3,224,224;y:1'", "The shapes of the random inputs, where the program does not declare them."},
       {"fetch", "a,b"},
       {"steps", "N"},
       {"threads", "N"},
       {"device", "cpu|gpu[:N]"},
       {"passes", "all|none|LIST"},
       {"paddle_version", "1.8|2.6|3.3"},
       {"keep_subnormals", ""},
       {"out", "OUT.npz", "Writes the last step's fetches. Without it, their first values are printed."},
       {"history", "ALL.npz"},
       {"save", "DIR"},
       {"profile", "FILE"},
       {"state", "CPU|GPU|All"},
       {"tracer_option", "Default|OpDetail|AllOpDetail"},
       {"sorted_key", "total|calls|max|min|ave|cpu|gpu|default", "The order of the report's rows. Default: total."}},
      Run};
}

}  // namespace scull::tools
