#include "tools/model_run.h"

#include <set>

#include "api/profiling.h"
#include "framework/io/file_kind.h"
#include "framework/io/npz.h"
#include "framework/io/parameters.h"
#include "platform/clock.h"
#include "platform/collective/ranks.h"
#include "platform/error.h"
#include "platform/text.h"
#include "tools/profile_flags.h"
#include "tools/progress.h"
#include "tools/shared_flags.h"
#include "tools/stop_signal.h"

DEFINE_string(
    params, "",
    "A .pdiparams or .pdparams file, a checkpoint or another folder of parameters. By default, beside MODEL.");
DEFINE_string(startup, "", "A program to run once first, which initialises the parameters.");
DEFINE_string(feed, "",
              "A .npz file, a folder of them to use in turn, or NAME=FILE.npy,... Without it inputs are random.");
DEFINE_string(fetch, "", "The variables to fetch. By default the program's fetches, or else its loss.");
DEFINE_int64(steps, 1, "How many times to feed, run and fetch.");
DEFINE_string(device, "cpu", "Where to run.");
DEFINE_int32(places, 1,
             "Splits each batch among so many copies of the program, on threads or on GPUs from --device on.");
DEFINE_bool(tf32, false, "Lets a GPU's products and convolutions round their operands to 10 bits, which is faster.");
DEFINE_bool(keep_subnormals, false, "Computes with subnormal numbers, slowly, rather than taking them for zero.");
DEFINE_string(passes, "all",
              "LIST is some of remove_dead_code, fuse_convolution, fuse_matmul, fold_constants, fuse_chains, "
              "fuse_updates, remove_copies, replay_steps and plan_memory.");
DEFINE_string(history, "", "Writes every step's fetches, stacked.");
DEFINE_string(save, "", "Writes a checkpoint there after the last step, which scull and Paddle both load.");

namespace scull::tools {

using namespace core;

namespace {

void CheckFlags() {
  CheckFlag("steps", [] { Require(FLAGS_steps >= 1, "it is {}; it must be 1 or more", FLAGS_steps); });
  RequireRange("threads", FLAGS_threads, 0, kMaxThreads);
  CheckFlag("shape", [] {
    Require(ParseShapes(FLAGS_shape).empty() || FLAGS_feed.empty(), "it is for random inputs; leave it out, or --feed");
  });
  CheckFlag("device", [] { ParseDevice(FLAGS_device); });
  RequireRange("places", FLAGS_places, 1, kMostPlaces);
  CheckFlag("passes", [] { PassSet::Parse(FLAGS_passes); });
  CheckFlag("paddle_version", [] { ParseRelease(FLAGS_paddle_version); });
}

std::vector<std::pair<const char*, std::string>> Outputs() {
  std::vector<std::pair<const char*, std::string>> outputs = {
      {"profile", PathOfThisRank(ProfilerOptionsFromFlags().path)}};
  if (IsFirstRank()) outputs.insert(outputs.begin(), {{"out", FLAGS_out}, {"history", FLAGS_history}});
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

}  // namespace

std::vector<Flag> ModelRunFlags() {
  std::vector<Flag> flags = {
      {"params", "PATH"},
      {"startup", "PROGRAM"},
      {"feed", "IN.npz"},
      {"shape", "'x:1,3,224,224;y:1'", "The shapes of the random inputs, where the program does not declare them."},
      {"fetch", "a,b"},
      {"steps", "N"},
      {"threads", "N"},
      {"device", "cpu|gpu[:N]"},
      {"places", "N"},
      {"passes", "all|none|LIST"},
      {"paddle_version", "1.8|2.6|3.3"},
      {"keep_subnormals", ""},
      {"tf32", ""},
      {"out", "OUT.npz", "Writes the last step's fetches. Without it, their first values are printed."},
      {"history", "ALL.npz"},
      {"save", "DIR"}};
  std::ranges::copy(ProfileFlags(), std::back_inserter(flags));
  return flags;
}

ModelRun::ModelRun(const std::string& model) : recording_(RecordingOptionsFrom(ProfilerOptionsFromFlags())) {
  CheckFlags();
  for (const auto& [flag, path] : Outputs()) RequireWritable(path);
  const int64_t start_ns = SteadyNanoseconds();
  session_ = std::make_unique<Session>(model,
                                       ModelOptions{.params = FLAGS_params,
                                                    .startup = FLAGS_startup,
                                                    .threads = FLAGS_threads,
                                                    .device = FLAGS_device,
                                                    .passes = FLAGS_passes,
                                                    .paddle_version = FLAGS_paddle_version,
                                                    .keep_subnormals = FLAGS_keep_subnormals,
                                                    .tf32 = FLAGS_tf32,
                                                    .places = FLAGS_places},
                                       /*always_joins_ranks=*/true);
  recording_.load_ns = SteadyNanoseconds() - start_ns;
  const Program& program = *session_->program();
  for (const std::string& notice : session_->notices()) Notice(notice);
  feeds_ = std::make_unique<Feeds>(program, FLAGS_feed, ParseShapes(FLAGS_shape));
  if (feeds_->batch_count() > 1 && IsTraining(program)) feeds_->ResumeAt(NextBatchIn(session_->parameters_path()));

  std::vector<std::string> in_use = feeds_->Files();
  in_use.insert(in_use.end(), {program.path, session_->startup_path(), session_->parameters_path(),
                               PrefixOf(session_->parameters_path()) + ".pdopt", FLAGS_save});
  if (!FLAGS_save.empty() && IsFirstRank()) {
    checkpoint_ = std::make_unique<CheckpointWriter>(FLAGS_save, program, session_->scope());
    std::ranges::copy(checkpoint_->Files(), std::back_inserter(in_use));
  }
  RequireOutputsApartFrom(in_use);
  if (checkpoint_) next_batch_ = feeds_->Bookmark(FLAGS_steps);

  request_ = {.program = session_->program(), .fetches = Fetches(*session_)};
  if (!FLAGS_history.empty() && IsFirstRank()) history_.emplace(request_.fetches, FLAGS_steps);
  // Otherwise the first step does the same checks, and nothing has been touched by then.
  if (!recording_.path.empty() || feeds_->batch_count() > 1) CheckBatches();
  CatchStopSignals();
}

// A batch that cannot run should not be found an hour in, nor after an older timeline has been replaced.
void ModelRun::CheckBatches() {
  std::set<std::string> checked;
  for (int64_t step = std::min<int64_t>(FLAGS_steps, static_cast<int64_t>(feeds_->batch_count())) - 1; step >= 0;
       --step) {
    WithBatch(step, [&](const Batch& batch) {
      std::string signature;
      for (size_t i = 0; i < batch.names.size(); ++i) signature += batch.names[i] + batch.views[i].type.ToString();
      if (checked.insert(signature).second) session_->executor().Check(request_, batch.views);
    });
  }
}

void ModelRun::Run(int64_t steps) {
  Progress progress(steps);
  try {
    for (int64_t step = 1; step <= steps && !(steps_done_ > 0 && IsStopRequested()); ++step, ++steps_done_) {
      WithBatch(steps_done_, [&](const Batch& batch) { session_->executor().Run(request_, batch.views, results_); });
      if (history_) history_->Add(steps_done_, results_);
      progress.Update(step);
    }
  } catch (...) {
    const auto finished = profiler::StopRecording(profiler::ParseSortKey(SortedKeyFromFlags()));
    if (finished && finished->temporary) std::remove(finished->path.c_str());
    throw;
  }
}

void ModelRun::Finish(std::FILE* stream) {
  if (!IsFirstRank()) return;
  if (IsStopRequested() && steps_done_ < FLAGS_steps) {
    Notice(fmt::format("stopped after {} of {} steps", steps_done_, FLAGS_steps));
    if (checkpoint_) next_batch_ = feeds_->Bookmark(steps_done_);
    if (history_) history_->EndAfter(steps_done_);
  }
  if (checkpoint_) checkpoint_->Save(next_batch_);
  std::vector<NamedTensor> last;
  last.reserve(results_.size());
  for (size_t i = 0; i < results_.size(); ++i) last.push_back({request_.fetches[i], std::move(results_[i])});
  std::optional<AtomicFile> out;
  std::optional<AtomicFile> history;
  if (!FLAGS_out.empty()) WriteNpz(last, out.emplace(FLAGS_out));
  if (history_) WriteNpz(history_->tensors(), history.emplace(FLAGS_history));
  if (out) out->Commit();  // Only once both are written.
  if (history) history->Commit();
  for (const NamedTensor& result : last) {
    if (!out && stream != nullptr) std::fputs(Summarise(result).c_str(), stream);
  }
}

void ModelRun::WithBatch(int64_t step, FunctionRef<void(const Batch&)> use) {
  const Batch& batch = feeds_->BatchFor(step);
  if (request_.feeds != batch.names) request_.feeds = batch.names;
  try {
    use(batch);
  } catch (const Error& error) {
    if (feeds_->FileFor(step).empty()) throw;
    Fail("{}\n  the feed was {}", error.what(), Printable(feeds_->FileFor(step)));
  }
}

}  // namespace scull::tools
