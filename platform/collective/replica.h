// One of the copies of a data-parallel program: a place on a rank. It is how the copy's ops reach all the others.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "platform/collective/communicator.h"
#include "platform/device.h"

namespace scull::core {

enum class LossWeights {
  kByLoss,      // So that the replicas' gradients add up to the whole batch's, whether the loss is a mean or a sum.
  kAsInPaddle,  // The same for a mean, but the places' sums are averaged.
  kOne,
};

class Replica {
 public:
  // Either group may be null. Only place 0 calls `ranks`, for the others too.
  Replica(Communicator* places, Communicator* ranks, LossWeights weights)
      : places_(places), ranks_(ranks), weights_(weights) {}

  int place_count() const { return places_ != nullptr ? places_->size() : 1; }

  // Its part of the batch in the step that runs. A replica that got nothing runs on a sample of another, with 0.
  double share = 1;
  bool has_sequences = false;

  // Of its loss. If that is the mean of `averaged` elements and samples are sequences, `share` becomes its part of
  // those.
  double WeightOfLoss(bool is_sum, std::optional<int64_t> averaged);

  void BeginSum(const Addend& addend);
  void FinishSums();
  // In the order of the batch.
  std::vector<std::string> AllGather(std::string_view bytes);

  void BeginSumOn(Device& device, float* data, size_t count);
  void AwaitSumsOnDevice() { device_group_->AwaitSums(); }

  void Abandon(const std::string& why) noexcept;
  // After a failed step, which may have left only some replicas in it.
  void LeaveDeviceGroup() { device_group_.reset(); }

 private:
  void ShareBy(int64_t count);
  bool IsFirstPlace() const { return places_ == nullptr || places_->index() == 0; }

  Communicator* const places_;
  Communicator* const ranks_;
  const LossWeights weights_;
  std::vector<Addend> for_ranks_;
  std::unique_ptr<DeviceGroup> device_group_;
};

}  // namespace scull::core
