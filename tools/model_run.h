// A model with its feeds and outputs, as the flags give them. What can be checked is, before any file is touched.
#pragma once

#include <gflags/gflags.h>

#include <optional>

#include "api/session.h"
#include "platform/profiler/recording.h"
#include "tools/command.h"
#include "tools/feeds.h"
#include "tools/results.h"
#include "tools/saver.h"

DECLARE_int64(steps);
DECLARE_string(feed);
DECLARE_string(fetch);
DECLARE_string(params);
DECLARE_string(precision);
DECLARE_string(tuning);

namespace scull::tools {

void CheckPrecisionFlags();

// Those of `run` and `bench`.
std::vector<Flag> ModelRunFlags();

class ModelRun {
 public:
  explicit ModelRun(const std::string& model);

  const core::profiler::RecordingOptions& recording_options() const { return recording_; }

  // Runs so many more steps, or until a stop signal. If one fails, the checkpoint, the history and the timeline of
  // those before it are written.
  void Run(int64_t steps);
  // Writes the checkpoint and the results, on rank 0. `stream` gets their first values if no file does, unless it is
  // null.
  void Finish(std::FILE* stream);

 private:
  void CheckBatches();
  void Step();
  void KeepWholeSteps();
  void WithBatch(int64_t step, core::FunctionRef<void(const Batch&)> use);

  core::profiler::RecordingOptions recording_;
  std::unique_ptr<core::Session> session_;
  std::unique_ptr<Feeds> feeds_;
  std::unique_ptr<Saver> saver_;
  core::Request request_;
  std::vector<core::Tensor> results_;
  std::optional<History> history_;
  int64_t steps_done_ = 0;
};

}  // namespace scull::tools
