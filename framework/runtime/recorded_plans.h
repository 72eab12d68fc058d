#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace scull::core {

// What the running recording already has of one compiled graph, so that a new shape adds only its sizes.
struct RecordedPlans {
  RecordedPlans() = default;
  RecordedPlans(const RecordedPlans&) = delete;
  RecordedPlans& operator=(const RecordedPlans&) = delete;
  ~RecordedPlans();

  std::mutex mutex;
  uint32_t serial = 0;
  // The first node ids of the plans that were written in full, by the step in which each node runs.
  std::map<std::vector<int>, uint32_t> full;
};

}  // namespace scull::core
