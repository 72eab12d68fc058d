// The feeds that a model is tuned on, and those that are held out to check the result.
#pragma once

#include <deque>

#include "tools/feeds.h"

namespace scull::tools {

inline constexpr size_t kLeastTuningFeeds = 4;

struct Samples {
  // `source` is a --feed. Throws if it has too few different batches, or if they are noise.
  Samples(const core::Program& program, const std::string& source);

  std::deque<Batch> batches;   // The smallest first.
  std::vector<size_t> tuning;  // These two index them.
  std::vector<size_t> held_out;
};

// So many of the indices, evenly spread.
std::vector<size_t> Spread(const std::vector<size_t>& indices, size_t count);

}  // namespace scull::tools
