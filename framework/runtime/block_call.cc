#include "framework/runtime/block_call.h"

#include <cstring>

#include "framework/runtime/record_plan.h"
#include "framework/runtime/runner.h"

namespace scull::core {

void BlockCall::Begin(BlockPlan& plan, const Binding& outer, const Workspace& outer_workspace, DynamicHost& host,
                      bool is_recorded) {
  plan_ = &plan;
  options_ = outer.options;
  options_.has_device = false;
  host_ = &host;
  is_recorded_ = is_recorded;
  workspace_.invariants_stamp.reset();  // They hold from pass to pass, not from call to call.
  current_.clear();
  for (const BlockPlan::Shared& variable : plan.shared) {
    current_.push_back(variable.before < 0 ? TensorView{{.form = Form::kUnset}}
                                           : TensorView{outer_workspace.dynamic.types()[variable.before],
                                                        outer_workspace.data()[variable.before]});
  }
}

std::shared_ptr<const Binding> BlockCall::FindOrMakeBinding() {
  const Request& request = plan_->request;
  std::shared_ptr<const Binding> binding = plan_->plans.FindBinding(request, feeds_, plan_->scope);
  if (!binding) binding = plan_->plans.BindKnownGraph(request, feeds_, options_);
  if (binding) return binding;
  return plan_->plans.BindNewGraph(
      [&] { return Compile(request, feeds_, plan_->registry, plan_->scope, plan_->passes, DeviceKind::kCpu); }, feeds_,
      options_);
}

// A variable that each pass changes only in part is changed where the last pass left it.
void BlockCall::KeepUpdatedInPlace(const MemoryPlan& memory) {
  results_[0].resize(std::max(results_[0].size(), results_[1].size()));
  for (const MemoryPlan::InResult& result : memory.in_results) {
    // The last pass may have been of another plan, with fewer results.
    if (result.spent_feed < 0 || result.position >= std::ssize(results_[1])) continue;
    Tensor& last = results_[1][result.position];
    if (last.data() == feeds_[result.spent_feed].data) std::swap(results_[0][result.position], last);
  }
}

void BlockCall::Run() {
  feeds_.clear();
  for (const int position : plan_->fed) feeds_.push_back(current_[position]);
  const std::shared_ptr<const Binding> binding = FindOrMakeBinding();
  std::swap(results_[0], results_[1]);
  if (binding->memory) KeepUpdatedInPlace(*binding->memory);
  workspace_.Bind(*binding, feeds_, results_[0]);
  const uint32_t first_node_id = is_recorded_ ? RecordPlan(*binding, nullptr, [&] { return plan_->plans.bytes(); }) : 0;
  StepRunner(*binding, workspace_, nullptr, first_node_id).RunAll();
  for (size_t i = 0; i < results_[0].size(); ++i) current_[plan_->fetched[i]] = results_[0][i].view();
}

void BlockCall::Finish() {
  for (size_t position = 0; position < current_.size(); ++position) {
    const ValueId output = plan_->shared[position].after;
    if (output < 0) continue;
    const TensorView& value = current_[position];
    void* data = host_->Allocate(output, value.type);
    if (value.type.bytes() > 0) std::memmove(data, value.data, value.type.bytes());
  }
}

}  // namespace scull::core
