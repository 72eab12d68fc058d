#include "framework/runtime/block_call.h"

#include <cstring>

#include "framework/runtime/record_plan.h"
#include "framework/runtime/runner.h"

namespace scull::core {

void BlockCall::Begin(const BlockUse& use, const Workspace& outer, DynamicHost& host, bool is_recorded) {
  use_ = &use;
  host_ = &host;
  is_recorded_ = is_recorded;
  workspace_.invariants_stamp.reset();  // They hold from pass to pass, not from call to call.
  current_.clear();
  for (const BlockUse::Shared& variable : use.shared) {
    current_.push_back(variable.before < 0
                           ? TensorView{{.form = Form::kUnset}}
                           : TensorView{outer.dynamic.types()[variable.before], outer.data()[variable.before]});
  }
}

// A variable that each pass changes only in part is changed where the last pass left it.
void BlockCall::KeepUpdatedInPlace(const Plan& plan) {
  results_[0].resize(std::max(results_[0].size(), results_[1].size()));
  for (const int buffer : plan.in_results) {
    const Location& location = plan.locations[buffer];
    // The last pass may have been of another plan, with fewer results.
    if (location.spent_feed < 0 || location.result >= std::ssize(results_[1])) continue;
    Tensor& last = results_[1][location.result];
    if (last.data() == feeds_[location.spent_feed].data) std::swap(results_[0][location.result], last);
  }
}

void BlockCall::Run() {
  feeds_.clear();
  for (const int position : use_->fed) feeds_.push_back(current_[position]);
  const std::shared_ptr<const Plan> plan = use_->plans->PlanFor(feeds_);
  std::swap(results_[0], results_[1]);
  KeepUpdatedInPlace(*plan);
  const auto unbind = [](Workspace* workspace) { workspace->Unbind(); };
  const std::unique_ptr<Workspace, decltype(unbind)> bound(&workspace_);
  workspace_.Bind(*plan, feeds_, results_[0]);
  const auto notes = [&](bool compares_passes) { return use_->plans->Notes(feeds_, compares_passes); };
  const uint32_t first_node_id = is_recorded_ ? RecordPlan(*plan, nullptr, notes) : 0;
  Runner(*plan, workspace_, nullptr, first_node_id).RunAll();
  for (size_t i = 0; i < results_[0].size(); ++i) current_[use_->fetched[i]] = results_[0][i].view();
}

void BlockCall::Finish() {
  for (size_t position = 0; position < current_.size(); ++position) {
    const ValueId output = use_->shared[position].after;
    if (output < 0) continue;
    const TensorView& value = current_[position];
    void* data = host_->Allocate(output, value.type);
    if (value.type.bytes() > 0) std::memmove(data, value.data, value.type.bytes());
  }
}

}  // namespace scull::core
