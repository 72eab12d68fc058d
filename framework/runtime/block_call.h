#pragma once

#include <array>
#include <vector>

#include "framework/compiler/link_block.h"
#include "framework/op/sub_block.h"
#include "framework/runtime/workspace.h"

namespace scull::core {

// One run's state for one control-flow node. It serves call after call, so a steady pass allocates nothing.
class BlockCall final : public SubBlock {
 public:
  BlockCall(ThreadPool& threads, Allocator& pool) : workspace_(threads, nullptr, pool) {}

  // `outer` is the binding that the node belongs to, and `host` that of its run.
  void Begin(BlockPlan& plan, const Binding& outer, const Workspace& outer_workspace, DynamicHost& host,
             bool is_recorded);

  void Run() override;
  const TensorView& Current(int slot) const override { return current_[plan_->by_slot[slot]]; }
  void Finish() override;

 private:
  std::shared_ptr<const Binding> FindOrMakeBinding();
  void KeepUpdatedInPlace(const MemoryPlan& memory);

  BlockPlan* plan_ = nullptr;
  BindOptions options_;
  DynamicHost* host_ = nullptr;
  bool is_recorded_ = false;
  std::vector<TensorView> current_;  // For each shared variable.
  std::vector<TensorView> feeds_;
  std::array<std::vector<Tensor>, 2> results_;  // A pass reads what the last one wrote.
  Workspace workspace_;
};

}  // namespace scull::core
