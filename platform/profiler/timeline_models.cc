// Which model each of a timeline's plans and steps belongs to.
#include <algorithm>
#include <unordered_set>

#include "platform/profiler/timeline.h"

namespace scull::core::profiler {
namespace {

// A step is of the model whose ops it holds.
class StepModels final : public EventVisitor {
 public:
  explicit StepModels(const Timeline& timeline) : timeline_(timeline) {}

  void Begin(const TimelineEvent& event) override {
    if (event.aggregated != nullptr) return;
    if (event.Is(proto::EventName::STEP)) {
      by_thread[event.thread].push_back(kNoModel);
      in_step_.insert(event.thread);
    }
    if (event.planned.plan != nullptr && in_step_.erase(event.thread) > 0)
      by_thread[event.thread].back() = timeline_.ModelOf(*event.planned.plan);
  }

  void End(const TimelineEvent& event) override {
    if (event.Is(proto::EventName::STEP)) in_step_.erase(event.thread);
  }

  std::map<uint32_t, std::vector<int>> by_thread;

 private:
  const Timeline& timeline_;
  std::unordered_set<uint32_t> in_step_;
};

class Launches final : public EventVisitor {
 public:
  void Begin(const TimelineEvent& /*event*/) override {}
  void End(const TimelineEvent& /*event*/) override {}
  void Launch(uint32_t /*thread*/, uint32_t launch, uint64_t /*time_ns*/) override { ids.insert(launch); }

  std::unordered_set<uint32_t> ids;
};

}  // namespace

void Timeline::FindModels() {
  std::map<uint32_t, Name*> in_order;
  for (auto& [id, name] : names_) {
    if (name.definition.kind() == proto::EventName::MODEL && name.model == kNoModel) in_order[name.index] = &name;
  }
  for (const auto& [index, name] : in_order) {
    name->model = static_cast<int>(models_.size());
    models_.push_back({name->definition.text(), name->definition.path()});
  }
  if (recording_.scull_version().empty()) return;  // Another profiler's plans describe ops, and not whole programs.
  for (const auto& [id, plan] : plans_) {
    if (ModelOf(plan) != kNoModel) continue;
    models_by_program_[plan.program()] = static_cast<int>(models_.size());
    models_.push_back({NameByFolder(plan.program()), plan.program()});
  }
  if (models_by_program_.empty() || models_.size() == 1) return;
  StepModels steps(*this);
  Replay(steps);
  models_of_steps_ = std::move(steps.by_thread);
}

int Timeline::ModelOf(const proto::Plan& plan) const {
  if (const auto name = names_.find(plan.model()); name != names_.end() && name->second.model != kNoModel)
    return name->second.model;
  const auto found = models_by_program_.find(plan.program());
  return found != models_by_program_.end() ? found->second : kNoModel;
}

void Timeline::KeepOnly(int model) {
  only_model_ = model;
  const auto is_another = [&](const auto& entry) { return ModelOf(entry.second) != model; };
  std::erase_if(unsized_, [&](const auto& entry) { return ModelOf(*entry.second) != model; });
  std::erase_if(stand_ins_, is_another);
  std::erase_if(plans_, is_another);
  if (device_.activities().empty()) return;
  Launches launches;
  Replay(launches);
  auto& activities = *device_.mutable_activities();
  const auto is_anothers = [&](const auto& activity) { return !launches.ids.contains(activity.launch()); };
  activities.erase(std::remove_if(activities.begin(), activities.end(), is_anothers), activities.end());
}

}  // namespace scull::core::profiler
