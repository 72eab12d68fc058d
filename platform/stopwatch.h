// Times stages that follow each other, from when it is made.
#pragma once

#include <utility>
#include <vector>

#include "platform/os/clock.h"

namespace scull::core {

class Stopwatch {
 public:
  struct Lap {
    const char* name;
    int64_t ns;
  };

  void EndLap(const char* name) {
    const int64_t now = SteadyNanoseconds();
    laps_.push_back({name, now - std::exchange(last_ns_, now)});
  }
  void Run(const char* name, const auto& stage) {
    stage();
    EndLap(name);
  }
  const std::vector<Lap>& laps() const { return laps_; }

 private:
  int64_t last_ns_ = SteadyNanoseconds();
  std::vector<Lap> laps_;
};

}  // namespace scull::core
