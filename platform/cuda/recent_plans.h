// A library's plans for the problems that were met most recently.
#pragma once

#include <list>
#include <map>
#include <memory>

namespace scull::core {

template <typename Problem, typename Plan>
class RecentPlans {
 public:
  static constexpr size_t kMost = 1024;

  // The plan lasts until the next call.
  template <typename Make>
  const Plan& Find(const Problem& problem, const Make& make) {
    if (const auto known = by_problem_.find(problem); known != by_problem_.end()) {
      plans_.splice(plans_.begin(), plans_, known->second);
      return *plans_.front().second;
    }
    plans_.emplace_front(problem, make());
    by_problem_[problem] = plans_.begin();
    if (plans_.size() > kMost) {
      by_problem_.erase(plans_.back().first);
      plans_.pop_back();
    }
    return *plans_.front().second;
  }

 private:
  using List = std::list<std::pair<Problem, std::unique_ptr<Plan>>>;

  List plans_;  // The most recently used first.
  std::map<Problem, typename List::iterator> by_problem_;
};

}  // namespace scull::core
