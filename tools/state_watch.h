// Finds the step in which a program's state stopped being finite. What was infinite at the start, such as a mask, may
// stay so.
//
// Reading all the state can take longer than a step, so after a short while it is given a fiftieth of the time. The
// error then names the steps since the last look.
#pragma once

#include <string>
#include <vector>

#include "framework/core/scope.h"
#include "framework/program/program.h"

namespace scull::tools {

bool IsFinite(const core::TensorView& tensor);

class StateWatch {
 public:
  // Before the first step.
  StateWatch(const core::Program& program, core::Scope& scope);

  // Throws if the state is spoilt after so many steps.
  void Require(int64_t steps);
  // The same if there is time for it, or if the step's results have just stopped being finite.
  void Glance(int64_t steps, const std::vector<core::Tensor>& results);

  // Runs the step after so many, whose batch is not finite. If that spoils the state, it is undone, and this throws.
  void Attempt(int64_t steps, core::FunctionRef<void()> run);

  bool is_spoilt() const { return is_spoilt_; }

 private:
  enum class Flaw { kNone, kInfinity, kNan };
  struct Watched {
    std::string name;
    Flaw at_start;
  };

  Flaw FlawOf(const std::string& name) const;
  // Of the first variable that has got worse, such as: a NaN in "w". Empty if none has.
  std::string FindFlaw();

  const core::Program& program_;
  core::Scope& scope_;
  std::vector<Watched> watched_;
  const int64_t start_ns_;
  int64_t spent_ns_ = 0;
  int64_t sound_steps_ = 0;
  bool were_results_finite_ = true;
  bool bears_such_batches_ = false;
  bool is_spoilt_ = false;
};

}  // namespace scull::tools
