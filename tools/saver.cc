#include "tools/saver.h"

#include <gflags/gflags.h>

#include <algorithm>

#include "framework/program/io/parameters.h"
#include "platform/error.h"
#include "platform/profiler/event.h"
#include "platform/text.h"

DEFINE_string(
    save, "",
    "Writes a checkpoint there, which scull and Paddle both load: at the end, or after the last whole step if "
    "the run fails or is stopped.");
DEFINE_int64(save_every, 0, "Also saves after every so many steps. 0 does not.");
DEFINE_bool(overwrite, false, "Lets --save replace a checkpoint that this run did not start from.");

namespace scull::tools {

using namespace core;

namespace {

// Without an optimizer, batch norm still learns its statistics.
bool Learns(const Program& program) {
  const std::vector<std::string> stored = StoredVariableNames(program);
  const auto is_stored = [&](const std::string& name) { return std::ranges::binary_search(stored, name); };
  for (const Block& block : program.blocks) {
    for (const OpDesc& op : block.ops) {
      if (op.attrs.Bool("is_test", false) || op.attrs.Bool("use_global_stats", false)) continue;
      if (std::ranges::any_of(op.outputs,
                              [&](const auto& slot) { return std::ranges::any_of(slot.second, is_stored); }))
        return true;
    }
  }
  return false;
}

}  // namespace

std::vector<Flag> SaveFlags() { return {{"save", "DIR"}, {"save_every", "N"}, {"overwrite", ""}}; }

std::string SaveFolderFromFlags() {
  RequireRange("save_every", FLAGS_save_every, 0, INT64_MAX);
  if (FLAGS_save.empty() && (FLAGS_save_every > 0 || FLAGS_overwrite || IsGiven("save"))) {
    throw UsageError(fmt::format("--{} needs a folder to save to; give --save=DIR", FLAGS_save_every > 0 ? "save_every"
                                                                                    : FLAGS_overwrite    ? "overwrite"
                                                                                                         : "save"));
  }
  return FLAGS_save;
}

void RequireRealFeed(const Program& program) {
  if (FLAGS_save.empty() || program.InputNames().empty() || !Learns(program)) return;
  throw UsageError(fmt::format("--save would keep what {} learns from random numbers; give its inputs ({}) with --feed",
                               Printable(program.path), QuoteAll(program.InputNames())));
}

Saver::Saver(Session& session, const Feeds& feeds, const std::string& stamp)
    : feeds_(feeds),
      writer_(FLAGS_save, *session.program(), session.scope(),
              {.parameters_path = session.parameters_path(), .stamp = stamp, .may_overwrite = FLAGS_overwrite}),
      watch_(*session.program(), session.scope()) {}

void Saver::RunStep(int64_t steps, const Batch& batch, FunctionRef<void()> run) {
  if (!batch.is_finite) batch.is_finite = std::ranges::all_of(batch.views, IsFinite);
  *batch.is_finite ? run() : watch_.Attempt(steps, run);
}

void Saver::AfterStep(int64_t steps, const std::vector<core::Tensor>& results) {
  watch_.Glance(steps, results);
  if (FLAGS_save_every > 0 && steps % FLAGS_save_every == 0) Save(steps);
}

void Saver::Save(int64_t steps, const std::string& bookmark) {
  if (steps == saved_steps_) return;
  watch_.Require(steps);
  const profiler::Event event(profiler::Intern("save_checkpoint"));
  has_save_failed_ = true;
  writer_.Save(bookmark);
  has_save_failed_ = false;
  saved_steps_ = steps;
}

std::string Saver::SaveAfterFailure(int64_t steps) {
  std::string problem;
  try {
    if (!watch_.is_spoilt() && !has_save_failed_) Save(steps, feeds_.LooseBookmark(steps));
  } catch (const std::exception& error) {
    problem = fmt::format("{}. So ", error.what());
  }
  if (saved_steps_ == 0) return fmt::format("{}nothing was saved to {}", problem, Printable(FLAGS_save));
  return fmt::format("{}the checkpoint in {} is that after step {}", problem, Printable(FLAGS_save), saved_steps_);
}

}  // namespace scull::tools
