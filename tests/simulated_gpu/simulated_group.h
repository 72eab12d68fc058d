#pragma once

#include <algorithm>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace scull::core {

// As with NCCL, each member's stream stands still until all have reached the sum.
class SimulatedGroup {
 public:
  explicit SimulatedGroup(int size) : arrays_(size) {}

  static std::shared_ptr<SimulatedGroup> Find(const std::string& id, int size) {
    static std::mutex mutex;
    static std::map<std::string, std::shared_ptr<SimulatedGroup>> groups;
    const std::lock_guard lock(mutex);
    return groups.try_emplace(id, std::make_shared<SimulatedGroup>(size)).first->second;
  }

  void Sum(int index, float* data, size_t count) {
    std::unique_lock lock(mutex_);
    if (is_aborted_) return;
    arrays_[index] = data;
    if (std::ranges::count(arrays_, nullptr) > 0)
      return changed_.wait(lock, [&, sums = sums_] { return is_aborted_ || sums_ > sums; });
    std::vector<float> sum(count);
    for (const float* array : arrays_) std::transform(sum.begin(), sum.end(), array, sum.begin(), std::plus());
    for (float*& array : arrays_) std::ranges::copy(sum, std::exchange(array, nullptr));
    ++sums_;
    changed_.notify_all();
  }

  void Abort() {
    const std::lock_guard lock(mutex_);
    is_aborted_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<float*> arrays_;
  int sums_ = 0;
  bool is_aborted_ = false;
};

}  // namespace scull::core
