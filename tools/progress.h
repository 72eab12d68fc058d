// A line on standard error, if that is a terminal, once a run has gone on for a second. It is gone afterwards.
#pragma once

#include <cstdint>

namespace scull::tools {

class Progress {
 public:
  explicit Progress(int64_t steps);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void Update(int64_t steps_done) {
    if (is_terminal_) Show(steps_done);
  }

 private:
  void Show(int64_t steps_done);

  const int64_t steps_;
  const bool is_terminal_;
  const int64_t start_ns_;
  int64_t next_ns_;
  bool is_shown_ = false;
};

}  // namespace scull::tools
