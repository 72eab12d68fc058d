// One run's state for a loop or a branch. It serves call after call, so a steady pass allocates nothing.
#pragma once

#include "framework/op/sub_block.h"
#include "framework/runtime/workspace.h"

namespace scull::core {

class BlockCall final : public SubBlock {
 public:
  explicit BlockCall(ThreadPool& threads) : workspace_(threads, nullptr) {}

  // `outer` and `host` are those of the run that the op is part of.
  void Begin(const BlockUse& use, const Workspace& outer, DynamicHost& host, bool is_recorded);

  void Run() override;
  const TensorView& Current(int slot) const override { return current_[use_->by_slot[slot]]; }
  void Finish() override;

 private:
  void KeepUpdatedInPlace(const Plan& plan);

  const BlockUse* use_ = nullptr;
  DynamicHost* host_ = nullptr;
  bool is_recorded_ = false;
  std::vector<TensorView> current_;  // For each shared variable.
  std::vector<TensorView> feeds_;
  std::array<std::vector<Tensor>, 2> results_;  // A pass reads what the last one wrote.
  Workspace workspace_;
};

}  // namespace scull::core
