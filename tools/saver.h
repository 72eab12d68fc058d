// Keeps --save's folder up to date, on rank 0. Steps are counted from the start of this run.
#pragma once

#include "api/session.h"
#include "framework/program/io/checkpoint.h"
#include "tools/command.h"
#include "tools/feeds.h"
#include "tools/state_watch.h"

namespace scull::tools {

std::vector<Flag> SaveFlags();
// Throws a UsageError for a bad flag. Returns --save, which may be empty.
std::string SaveFolderFromFlags();

// Throws a UsageError if the run would save what it has learnt from random inputs.
void RequireRealFeed(const core::Program& program);

class Saver {
 public:
  // `stamp` is the folder's CheckpointStamp from before the session was loaded.
  Saver(core::Session& session, const Feeds& feeds, const std::string& stamp);

  std::vector<std::string> Files() const { return writer_.Files(); }

  // Runs the step after so many, and throws if the batch has spoilt the state.
  void RunStep(int64_t steps, const Batch& batch, core::FunctionRef<void()> run);
  // Saves if it is time to. Throws if the state is no longer finite.
  void AfterStep(int64_t steps, const std::vector<core::Tensor>& results);
  void RequireFinite(int64_t steps) { watch_.Require(steps); }
  void Save(int64_t steps) { Save(steps, feeds_.Bookmark(steps)); }
  // Saves the steps before a failure, if they are sound. Returns what the folder then has, for a notice.
  std::string SaveAfterFailure(int64_t steps);

 private:
  void Save(int64_t steps, const std::string& bookmark);

  const Feeds& feeds_;
  const core::CheckpointWriter writer_;
  StateWatch watch_;
  int64_t saved_steps_ = 0;
  bool has_save_failed_ = false;
};

}  // namespace scull::tools
