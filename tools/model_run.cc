#include "tools/model_run.h"

#include <set>

#include "api/places.h"
#include "api/profiling.h"
#include "api/tuning/precision_request.h"
#include "framework/program/io/file_kind.h"
#include "framework/program/io/numpy_files.h"
#include "framework/program/io/parameters.h"
#include "platform/collective/ranks.h"
#include "platform/error.h"
#include "platform/os/clock.h"
#include "platform/text.h"
#include "platform/threads/interrupt.h"
#include "tools/output_paths.h"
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
DEFINE_string(precision, "float32",
              "Rounds the operands of the convolutions and products that are then faster. int8 is for the CPU.");
DEFINE_string(tuning, "", "A file from scull tune, which gives each layer its own precision.");
DEFINE_bool(tf32, false, "Lets a GPU's products and convolutions round their operands to 10 bits, which is faster.");
DEFINE_bool(keep_subnormals, false, "Keeps subnormal numbers in products and convolutions too, which can be slow.");
DEFINE_string(passes, "all",
              "LIST is some of remove_dead_code, fuse_convolution, fuse_patterns, fuse_matmul, fold_constants, "
              "fuse_chains, fuse_updates, remove_copies, replay_steps and plan_memory.");
DEFINE_string(history, "", "Writes every step's fetches, stacked.");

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
  CheckPrecisionFlags();
  CheckFlag("passes", [] { PassSet::Parse(FLAGS_passes); });
  CheckFlag("paddle_version", [] { ParseRelease(FLAGS_paddle_version); });
  RequireFittingName("out", FLAGS_out, "numpy's archive of arrays", ".npz");
  RequireFittingName("history", FLAGS_history, "numpy's archive of arrays", ".npz");
  RequireFittingName("profile", ProfilerOptionsFromFlags().path, "a timeline for scull report and scull export",
                     ".timeline");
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
    RequireHarmlessOutput(flag, path, in_use);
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

void CheckPrecisionFlags() {
  CheckFlag("precision", [] { ParsePrecision(FLAGS_precision); });
  CheckFlag("tuning", [] {
    Require(!IsGiven("tuning") || !FLAGS_tuning.empty(), "it is empty; give it a path");
    Require(FLAGS_tuning.empty() || FLAGS_precision == "float32",
            "it chooses each layer's precision; leave out --precision");
  });
}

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
      {"precision", "float32|bfloat16|int8"},
      {"tuning", "FILE"},
      {"tf32", ""},
      {"out", "OUT.npz", "Writes the last step's fetches. Without it, their first values are printed."},
      {"history", "ALL.npz"}};
  std::ranges::copy(SaveFlags(), std::back_inserter(flags));
  std::ranges::copy(ProfileFlags(), std::back_inserter(flags));
  return flags;
}

ModelRun::ModelRun(const std::string& model) : recording_(RecordingOptionsFrom(ProfilerOptionsFromFlags())) {
  RequireOutputsApartFrom({});
  CheckFlags();
  const std::string save_folder = SaveFolderFromFlags();
  const std::string stamp = save_folder.empty() ? "" : CheckpointStamp(save_folder);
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
                                                    .places = FLAGS_places,
                                                    .precision = FLAGS_precision,
                                                    .tuning = FLAGS_tuning},
                                       SessionSetup{.always_joins_ranks = true, .keeps_halves = !save_folder.empty()});
  recording_.load_ns = SteadyNanoseconds() - start_ns;
  const Program& program = *session_->program();
  for (const std::string& notice : session_->notices()) Notice(notice);
  if (FLAGS_feed.empty()) RequireRealFeed(program);
  feeds_ = std::make_unique<Feeds>(program, FLAGS_feed, ParseShapes(FLAGS_shape));
  if (feeds_->batch_count() > 1 && IsTraining(program)) feeds_->ResumeAt(NextBatchIn(session_->parameters_path()));

  std::vector<std::string> in_use = feeds_->Files();
  in_use.insert(in_use.end(), {program.path, session_->startup_path(), session_->parameters_path(),
                               PrefixOf(session_->parameters_path()) + ".pdopt", save_folder, FLAGS_tuning});
  if (!save_folder.empty() && IsFirstRank()) {
    saver_ = std::make_unique<Saver>(*session_, *feeds_, stamp);
    std::ranges::copy(saver_->Files(), std::back_inserter(in_use));
  }
  RequireOutputsApartFrom(in_use);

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
  const auto poll = [&] {
    if (IsStopOverdue())
      Fail("a signal stopped the job, and step {} would have taken too long to finish", steps_done_ + 1);
  };
  std::optional<InterruptCheck> check;
  if (CurrentLaunch() && saver_) check.emplace(poll);
  try {
    Progress progress(steps);
    for (int64_t step = 1; step <= steps && !(steps_done_ > 0 && IsStopDue()); ++step) {
      Step();
      progress.Update(step);
    }
    if (saver_) saver_->RequireFinite(steps_done_);
  } catch (...) {
    if (Ranks* ranks = JoinRanks()) ranks->Abandon(TextOfCurrentException());
    KeepWholeSteps();
    profiler::StopRecording(profiler::ParseSortKey(SortedKeyFromFlags()));
    if (steps_done_ > 0 && (!SaveFolderFromFlags().empty() || !FLAGS_history.empty())) LeaveFirstRankTimeToSave();
    throw;
  }
}

void ModelRun::Step() {
  WithBatch(steps_done_, [&](const Batch& batch) {
    const auto run = [&] { session_->executor().Run(request_, batch.views, results_); };
    saver_ ? saver_->RunStep(steps_done_, batch, run) : run();
  });
  ++steps_done_;
  if (history_) history_->Add(results_);
  if (saver_) saver_->AfterStep(steps_done_, results_);
}

void ModelRun::KeepWholeSteps() {
  std::vector<std::string> notices;
  if (saver_) notices.push_back(saver_->SaveAfterFailure(steps_done_));
  if (history_ && history_->steps() > 0) {
    try {
      AtomicFile file(FLAGS_history);
      WriteNpz(history_->Finish(), file);
      file.Commit();
      notices.push_back(fmt::format("{} has the first {}", Printable(FLAGS_history), Count(history_->steps(), "step")));
    } catch (const Error& error) {
      notices.emplace_back(error.what());
    }
  }
  for (const std::string& notice : notices) Notice(notice);
}

void ModelRun::Finish(std::FILE* stream) {
  if (!IsFirstRank()) return;
  try {
    if (saver_) saver_->Save(steps_done_);
  } catch (const Error&) {
    KeepWholeSteps();
    throw;
  }
  std::vector<NamedTensor> last;
  last.reserve(results_.size());
  for (size_t i = 0; i < results_.size(); ++i) last.push_back({request_.fetches[i], std::move(results_[i])});
  std::optional<AtomicFile> out;
  std::optional<AtomicFile> history;
  if (!FLAGS_out.empty()) WriteNpz(last, out.emplace(FLAGS_out));
  if (history_) WriteNpz(history_->Finish(), history.emplace(FLAGS_history));
  if (out) out->Commit();  // Only once both are written.
  if (history) history->Commit();
  if (IsStopDue() && steps_done_ < FLAGS_steps)
    Notice(fmt::format("stopped after {} of {} steps", steps_done_, FLAGS_steps));
  for (const NamedTensor& result : last) {
    if (!out && stream != nullptr) std::fputs(Summarise(result).c_str(), stream);
  }
}

void ModelRun::WithBatch(int64_t step, FunctionRef<void(const Batch&)> use) {
  const Batch& batch = feeds_->BatchFor(step);
  if (request_.feeds != batch.names) request_.feeds = batch.names;
  try {
    use(batch);
  } catch (Error& error) {
    if (!feeds_->FileFor(step).empty()) error.AddNote("the feed was " + Printable(feeds_->FileFor(step)));
    throw;
  }
}

}  // namespace scull::tools
