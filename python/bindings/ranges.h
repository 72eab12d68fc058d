// The ranges that a Python program begins and ends. Those of an asyncio task go into a lane of their own, with the
// steps that the task runs meanwhile, so that tasks that take turns do not seem to nest. All of this needs the GIL.
#pragma once

#include <memory>
#include <string>

namespace scull::python {

// One may be open on many threads and tasks, and many times on each.
class Range {
 public:
  explicit Range(std::string name) : name_(std::make_shared<const std::string>(std::move(name))) {}

  void Begin() const;
  // Ranges must nest, so any that the same task began later and has not ended are split here. Does nothing unless this
  // one is open on this thread.
  void End() const;

 private:
  std::shared_ptr<const std::string> name_;  // Also tells it from its namesakes, and outlives it if it is left open.
};

// While it lasts, this thread's events go to the lane of the running task, if that has one.
class TaskTurn {
 public:
  TaskTurn();
  explicit TaskTurn(int lane);
  ~TaskTurn();
  TaskTurn(const TaskTurn&) = delete;
  TaskTurn& operator=(const TaskTurn&) = delete;

 private:
  const int lane_before_;
};

}  // namespace scull::python
