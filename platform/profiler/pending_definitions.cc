#include "platform/profiler/pending_definitions.h"

#include <algorithm>
#include <utility>

namespace scull::core::profiler {

void PendingDefinitions::Open() {
  const std::lock_guard lock(mutex_);
  is_open_ = true;
  notices_.clear();
  notices_taken_ = 0;
  if (clock_.size() > 1) clock_.erase(clock_.begin());
}

void PendingDefinitions::Close() {
  const std::lock_guard lock(mutex_);
  is_open_ = false;
}

uint32_t PendingDefinitions::AddPlan(proto::Plan plan) {
  const std::lock_guard lock(mutex_);
  const auto nodes = static_cast<uint32_t>(plan.nodes_size() + plan.costs_size() / 2);
  if (next_node_id_ > UINT32_MAX - nodes) next_node_id_ = 1;
  const uint32_t first = std::exchange(next_node_id_, next_node_id_ + nodes);
  plan.set_first_node_id(first);
  if (is_open_) plans_.push_back(std::move(plan));
  return first;
}

void PendingDefinitions::RetirePlan(uint32_t first_node_id) {
  const std::lock_guard lock(mutex_);
  if (is_open_) retired_plans_.push_back(first_node_id);
}

void PendingDefinitions::AddNotice(std::string text) {
  constexpr size_t kMostNotices = 3;  // Each chunk of totals repeats them.
  const std::lock_guard lock(mutex_);
  if (is_open_ && notices_.size() < kMostNotices && std::ranges::count(notices_, text) == 0)
    notices_.push_back(std::move(text));
}

void PendingDefinitions::AddClockReading(const ClockReading& reading) {
  const std::lock_guard lock(mutex_);
  clock_.resize(std::min<size_t>(clock_.size(), 1));
  clock_.push_back(reading);
}

std::vector<proto::Plan> PendingDefinitions::TakePlans() {
  const std::lock_guard lock(mutex_);
  return std::exchange(plans_, {});
}

std::vector<uint32_t> PendingDefinitions::TakeRetiredPlans() {
  const std::lock_guard lock(mutex_);
  return std::exchange(retired_plans_, {});
}

void PendingDefinitions::Update(proto::Totals& totals, int64_t start_ns) {
  const std::lock_guard lock(mutex_);
  while (notices_taken_ < notices_.size()) totals.add_notices(notices_[notices_taken_++]);
  totals.clear_clock();
  for (const ClockReading& reading : clock_) {
    proto::Totals::ClockReading& stored = *totals.add_clock();
    stored.set_time_ns(reading.own_ns - start_ns);
    stored.set_job_ns(reading.job_ns);
    stored.set_error_ns(reading.error_ns);
  }
}

}  // namespace scull::core::profiler
