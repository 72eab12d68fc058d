#pragma once

#include <algorithm>
#include <barrier>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace scull::core {

// As with NCCL, each member's stream stands still until all have reached the sum.
class SimulatedGroup {
 public:
  explicit SimulatedGroup(int size) : arrays_(size), meeting_(size) {}

  static std::shared_ptr<SimulatedGroup> Find(const std::string& id, int size) {
    static std::mutex mutex;
    static std::map<std::string, std::shared_ptr<SimulatedGroup>> groups;
    const std::lock_guard lock(mutex);
    return groups.try_emplace(id, std::make_shared<SimulatedGroup>(size)).first->second;
  }

  void Sum(int index, float* data, size_t count) {
    arrays_[index] = data;
    meeting_.arrive_and_wait();
    std::vector<float> sum(count);
    for (const float* array : arrays_) std::transform(sum.begin(), sum.end(), array, sum.begin(), std::plus());
    meeting_.arrive_and_wait();
    std::ranges::copy(sum, data);
  }

 private:
  std::vector<const float*> arrays_;
  std::barrier<> meeting_;
};

}  // namespace scull::core
