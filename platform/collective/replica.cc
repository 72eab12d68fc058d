#include "platform/collective/replica.h"

#include <cstring>

#include "platform/os/file.h"

namespace scull::core {

double Replica::WeightOfLoss(bool is_sum, std::optional<int64_t> averaged) {
  if (has_sequences && averaged) ShareBy(*averaged);
  if (share == 0 || (!is_sum && weights_ != LossWeights::kOne)) return share;
  return weights_ == LossWeights::kAsInPaddle ? 1.0 / place_count() : 1;
}

void Replica::ShareBy(int64_t count) {
  const double own = share > 0 ? static_cast<double>(count) : 0;
  double total = 0;
  for (const std::string& bytes : AllGather(BytesOf(own))) {
    double other = 0;
    std::memcpy(&other, bytes.data(), sizeof(other));
    total += other;
  }
  if (total > 0) share = own / total;
}

void Replica::BeginSum(const Addend& addend) {
  (places_ != nullptr ? places_ : ranks_)->BeginSum(addend);
  if (places_ != nullptr && ranks_ != nullptr) for_ranks_.push_back(addend);
}

void Replica::FinishSums() {
  const std::vector<Addend> sums = std::exchange(for_ranks_, {});
  (places_ != nullptr ? places_ : ranks_)->FinishSums();
  if (!sums.empty() && IsFirstPlace()) {
    for (const Addend& sum : sums) ranks_->BeginSum(sum);
    ranks_->FinishSums();
  }
  for (const Addend& sum : sums) places_->Broadcast(sum.data, sum.count * sum.element_bytes);
}

std::vector<std::string> Replica::AllGather(std::string_view bytes) {
  if (places_ == nullptr || ranks_ == nullptr) return (places_ != nullptr ? places_ : ranks_)->AllGather(bytes);
  std::vector<std::string> all;
  for (const std::string& of_place : places_->AllGather(bytes)) {
    for (const std::string& part :
         IsFirstPlace() ? ranks_->AllGather(of_place) : std::vector<std::string>(ranks_->size())) {
      all.push_back(places_->AllGather(part)[0]);
    }
  }
  return all;
}

void Replica::BeginSumOn(Device& device, float* data, size_t count) {
  const int rank_count = ranks_ != nullptr ? ranks_->size() : 1;
  const int index =
      (places_ != nullptr ? places_->index() : 0) * rank_count + (ranks_ != nullptr ? ranks_->index() : 0);
  // The hosts meet before each sum, since a GPU would wait for ever for a replica that has failed.
  const std::string id = AllGather(index == 0 && !device_group_ ? device.NewGroupId() : "")[0];
  if (!device_group_) device_group_ = device.JoinGroup(id, index, place_count() * rank_count);
  device_group_->BeginSum(data, count);
}

void Replica::Abandon(const std::string& why) noexcept {
  for_ranks_.clear();
  if (places_ != nullptr) places_->Abandon(why);
  if (ranks_ != nullptr && IsFirstPlace()) ranks_->Abandon(why);
}

}  // namespace scull::core
