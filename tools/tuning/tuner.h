// Finds the fastest choices for a model's layers that keep its error within a bound.
#pragma once

#include <functional>

#include "tools/tuning/trials.h"

namespace scull::tools {

struct TunedLayer {
  enum Verdict { kChosen, kNoKernel, kNoFaster, kTooLittle, kTooMuchError };

  std::string name;
  Verdict verdict = kNoKernel;
  double share = 0;  // These two are of a float32 step: its own time, and what its best narrow form would save.
  double saving = 0;
  double error = 0;  // What that form alone adds, if it was tried.
};

struct Outcome {
  core::LayerChoices choices;  // Empty if nothing helps.
  std::vector<TunedLayer> layers;
  double before_ns = 0;  // A mean step.
  double after_ns = 0;
  bool was_no_faster = false;  // Whether choices were dropped, since the whole step gained nothing from them.
  Deviation on_tuning_feeds;
  Deviation on_held_out_feeds;
};

// It is told what is being done, and how many of how many parts of that are done.
using TuningProgress = std::function<void(const char* stage, size_t done, size_t count)>;

Outcome Tune(core::Session& session, const Samples& samples, const Trials& trials, double max_error,
             const TuningProgress& progress);

}  // namespace scull::tools
