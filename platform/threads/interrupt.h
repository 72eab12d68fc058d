// Lets the caller of a step, such as Python on Ctrl-C, end it between two ops.
#pragma once

#include "platform/function_ref.h"

namespace scull::core {

// While one exists, the steps that its thread runs call `poll` before each op, until the first update of a parameter.
// It ends the step by throwing. It is called often, with the scope locked, so it must be quick and run no model.
class InterruptCheck {
 public:
  explicit InterruptCheck(FunctionRef<void()> poll);
  ~InterruptCheck();
  InterruptCheck(const InterruptCheck&) = delete;
  InterruptCheck& operator=(const InterruptCheck&) = delete;

  // The innermost on this thread, or null.
  static const InterruptCheck* Current();
  void Poll() const { poll_(); }

 private:
  const FunctionRef<void()> poll_;
  const InterruptCheck* const outer_;
};

}  // namespace scull::core
