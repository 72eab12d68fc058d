#include <unistd.h>

#include "api/exec/kept_feeds.h"
#include "api/tuning/precision_request.h"
#include "framework/program/io/model_name.h"
#include "framework/program/io/parameters.h"
#include "platform/dot_products.h"
#include "platform/os/file.h"
#include "platform/text.h"
#include "tools/model_run.h"
#include "tools/output_paths.h"
#include "tools/shared_flags.h"
#include "tools/tuning/outcome_text.h"

DEFINE_string(max_error, "0.05",
              "The most that any output may differ from float32's: the root mean square of the difference, over that "
              "of the output.");

namespace scull::tools {
namespace {

using namespace core;

struct ToTune {
  std::string program;
  std::string parameters;
  std::string feeds;
};

// On a terminal it is one line that is gone afterwards. A log gets a line for each stage.
class StageLine {
 public:
  ~StageLine() {
    if (is_terminal_) std::fputs("\r\x1b[K", stderr);
  }

  void Show(const char* stage, size_t done, size_t count) {
    if (is_terminal_) {
      std::fprintf(stderr, "\r\x1b[K  %s%s", stage,
                   count > 1 ? fmt::format(": {} of {}", done + 1, count).c_str() : "");
    } else if (done == 0) {
      std::fprintf(stderr, "  %s...\n", stage);
    }
  }

 private:
  const bool is_terminal_ = isatty(STDERR_FILENO) != 0;
};

std::vector<ToTune> ModelsToTune(const std::string& operand) {
  if (!FLAGS_feed.empty()) return {{operand, FLAGS_params, FLAGS_feed}};
  std::vector<ToTune> models;
  for (const KeptModel& kept : IsFolder(operand) ? ListKeptFeeds(operand) : std::vector<KeptModel>())
    models.push_back({kept.program, kept.parameters, kept.folder});
  if (models.empty()) {
    throw UsageError(
        fmt::format("there is no --feed, and {} is no folder of kept feeds. Random inputs would say nothing of a "
                    "model's error: give "
                    "--feed a folder of real batches, or tune the folder that scull exec --keep_feeds=DIR writes",
                    Quote(operand)));
  }
  for (const char* flag : {"params", "fetch"}) {
    if (IsGiven(flag)) throw UsageError(fmt::format("--{} is for one model; name that, with --feed", flag));
  }
  return models;
}

TunedModel TuneModel(const ToTune& model, double max_error) {
  Require(!model.program.empty(), "{}: is of a model that had no file; tune it with scull tune MODEL --feed={}",
          Printable(model.feeds), Printable(model.feeds));
  Session session(model.program,
                  {.params = model.parameters, .threads = FLAGS_threads, .paddle_version = FLAGS_paddle_version});
  const Program& program = *session.program();
  Require(!IsTraining(program), "{}: trains, and a tuning is for inference; tune the model that it exports",
          Printable(program.path));
  const Samples samples(program, model.feeds);
  TunedModel tuned = IdentifyForTuning(program, session.scope());
  tuned.name = ModelNameOf(program.path);
  std::printf("%s (%s)\n", Printable(tuned.name).c_str(), Printable(program.path).c_str());
  std::fflush(stdout);
  const Outcome outcome = [&] {
    StageLine line;
    line.Show("running the feeds in float32", 0, 1);
    const Trials trials(session, samples, FLAGS_fetch.empty() ? session.outputs() : Split(FLAGS_fetch, ','),
                        FLAGS_threads);
    return Tune(session, samples, trials, max_error, std::bind_front(&StageLine::Show, &line));
  }();
  std::printf("%s\n", TextOf(outcome, samples, max_error).c_str());
  for (const auto& [name, choice] : outcome.choices) tuned.layers[Printable(name)] = choice;
  return tuned;
}

void TuneAll(const std::vector<std::string>& operands) {
  if (FLAGS_out.empty()) throw UsageError("there is no --out; name the file to write the tuning to");
  RequireRange("threads", FLAGS_threads, 0, kMaxThreads);
  CheckFlag("paddle_version", [] { ParseRelease(FLAGS_paddle_version); });
  Tuning tuning{KindOfCpu(), ParseAmount("max_error", FLAGS_max_error)};
  CheckFlag("max_error", [&] {
    Require(tuning.max_error > 0 && tuning.max_error < 1, "it is {}; it must be above 0 and below 1, as 0.02 is for 2%",
            tuning.max_error);
  });
  const std::vector<ToTune> models = ModelsToTune(operands[0]);
  RequireFittingName("out", FLAGS_out, "a tuning, in JSON", ".json");
  RequireHarmlessOutput("out", FLAGS_out, {operands[0], FLAGS_feed, FLAGS_params});
  RequireWritable(FLAGS_out);
  for (const ToTune& model : models) {
    try {
      tuning.models.push_back(TuneModel(model, tuning.max_error));
    } catch (const Error& error) {
      if (models.size() == 1) throw;
      profiler::StopRecording(profiler::SortKey::kTotal);
      std::printf("One model is left as it is: %s\n\n", error.what());
    }
  }
  Require(!tuning.models.empty(), "{}: none of its models could be tuned; see why above", Printable(operands[0]));
  WriteOutput(FLAGS_out, [&](TextSink sink) { sink(TextOf(tuning)); });
  const bool helps = std::ranges::any_of(tuning.models, [](const TunedModel& model) { return !model.layers.empty(); });
  const std::string out = Printable(FLAGS_out);
  const std::string use = FLAGS_feed.empty() ? fmt::format("scull exec --tuning={} -- COMMAND", out)
                                             : fmt::format("scull run {} --tuning={}", Printable(operands[0]), out);
  std::printf("Wrote %s%s\n", out.c_str(), helps ? (". To use it: " + use).c_str() : ", which changes nothing.");
}

}  // namespace

Command TuneCommand() {
  return {"tune",
          "MODEL",
          "Finds the layers that can run in int8 or bfloat16, and writes a file for --tuning.\n"
          "In the place of a MODEL and its --feed, it takes the folder of scull exec --keep_feeds.",
          {{"out", "FILE", "Where to write the tuning."},
           {"feed", "DIR", "A folder of real batches, as .npz files: 4 or more, of which it takes up to 32."},
           {"max_error", "E"},
           {"fetch", "a,b", "The variables to judge the error by. By default, the program's fetches."},
           {"params", "PATH"},
           {"threads", "N"},
           {"paddle_version", "1.8|2.6|3.3"}},
          TuneAll};
}

}  // namespace scull::tools
