#include "python/bindings/ranges.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "api/exec/whole_run.h"
#include "platform/profiler/event.h"
#include "platform/profiler/recording.h"
#include "platform/profiler/thread_context.h"
#include "python/bindings/bindings.h"
#include "scull/profiler.h"

namespace scull::python {
namespace {

// Each has a log of 64 KiB or more.
constexpr int kMostTaskLanes = 1024;

struct OpenRange {
  std::shared_ptr<const std::string> name;
  bool is_recorded;
};

struct Lane {
  const PyObject* task = nullptr;  // Only compared, so that a lane keeps no task alive.
  std::vector<OpenRange> open;

  bool Has(const std::shared_ptr<const std::string>& name) const {
    return std::ranges::find(open, name, &OpenRange::name) != open.end();
  }
};

// Null outside any. Importing asyncio takes long, and a program that has not done so has no task.
const PyObject* RunningTask() {
  // Never released, since Python may be gone by the time that static objects are destroyed.
  static const nb::handle kModuleName = nb::str("asyncio.tasks").release();
  static nb::handle running_loop;
  static nb::handle current_task;
  if (!current_task) {
    const nb::handle tasks = PyDict_GetItem(PyImport_GetModuleDict(), kModuleName.ptr());
    if (!tasks || !nb::hasattr(tasks, "current_task")) return nullptr;
    running_loop = nb::getattr(tasks.attr("events"), "_get_running_loop").release();
    current_task = nb::getattr(tasks, "current_task").release();
  }
  const nb::object loop = running_loop();
  if (loop.is_none()) return nullptr;
  const nb::object task = current_task(loop);
  return task.is_none() ? nullptr : task.ptr();
}

// One thread's. A task has a lane for as long as it has a range open.
class Lanes {
 public:
  static Lanes& OfThisThread() {
    thread_local Lanes lanes;
    return lanes;
  }

  std::vector<OpenRange>& OpenIn(int lane) { return lanes_[lane].open; }

  int OfRunningTask() const {
    const auto found = by_task_.empty() ? by_task_.end() : by_task_.find(RunningTask());
    return found != by_task_.end() ? found->second : 0;
  }

  // Nothing if all are taken.
  std::optional<int> TakeForRunningTask() {
    const PyObject* task = RunningTask();
    if (task == nullptr) return 0;
    if (const auto found = by_task_.find(task); found != by_task_.end()) return found->second;
    if (by_task_.size() == kMostTaskLanes) return std::nullopt;
    const auto lane =
        static_cast<int>(std::ranges::find(lanes_.begin() + 1, lanes_.end(), nullptr, &Lane::task) - lanes_.begin());
    if (lane == std::ssize(lanes_)) lanes_.emplace_back();
    lanes_[lane].task = task;
    return by_task_[task] = lane;
  }

  void ReleaseIfIdle(int lane) {
    if (lane > 0 && lanes_[lane].open.empty()) by_task_.erase(std::exchange(lanes_[lane].task, nullptr));
  }

  // A task that was abandoned has its ranges ended by the garbage collector, in some other task's turn.
  std::optional<int> Holding(const std::shared_ptr<const std::string>& name) const {
    if (const int own = OfRunningTask(); lanes_[own].Has(name)) return own;
    const auto found = std::ranges::find_if(lanes_, [&](const Lane& lane) { return lane.Has(name); });
    return found != lanes_.end() ? std::optional(static_cast<int>(found - lanes_.begin())) : std::nullopt;
  }

 private:
  std::vector<Lane> lanes_ = {Lane()};
  std::unordered_map<const PyObject*, int> by_task_;
};

OpenRange BeginInThisLane(std::shared_ptr<const std::string> name) {
  const bool is_recorded = core::profiler::IsRecording() && core::profiler::BeginRange(*name);
  return {std::move(name), is_recorded};
}

}  // namespace

void Range::Begin() const {
  if (!core::profiler::IsRecording()) core::whole_run::BeforeRange();
  Lanes& lanes = Lanes::OfThisThread();
  if (!core::profiler::IsRecording()) return lanes.OpenIn(lanes.OfRunningTask()).push_back({name_, false});
  const std::optional<int> lane = lanes.TakeForRunningTask();
  if (!lane) {
    core::profiler::AddNotice(fmt::format(
        "Over {} tasks of one thread had a range open at once. The others' ranges are left out.", kMostTaskLanes));
    return lanes.OpenIn(0).push_back({name_, false});
  }
  const TaskTurn turn(*lane);
  lanes.OpenIn(*lane).push_back(BeginInThisLane(name_));
}

void Range::End() const {
  Lanes& lanes = Lanes::OfThisThread();
  const std::optional<int> lane = lanes.Holding(name_);
  if (!lane) return;
  const TaskTurn turn(*lane);
  std::vector<OpenRange>& open = lanes.OpenIn(*lane);
  const auto own = std::ranges::find(open.rbegin(), open.rend(), name_, &OpenRange::name).base() - 1;
  if (own->is_recorded) {
    for (auto range = own; range != open.end(); ++range) {
      if (range->is_recorded) core::profiler::EndEvent(0);
    }
    for (auto later = own + 1; later != open.end(); ++later) {
      if (later->is_recorded) *later = BeginInThisLane(later->name);
    }
  }
  open.erase(own);
  lanes.ReleaseIfIdle(*lane);
}

TaskTurn::TaskTurn() : TaskTurn(core::profiler::IsRecording() ? Lanes::OfThisThread().OfRunningTask() : 0) {}

TaskTurn::TaskTurn(int lane) : lane_before_(core::profiler::SwitchLane(lane)) {}

TaskTurn::~TaskTurn() { core::profiler::SwitchLane(lane_before_); }

}  // namespace scull::python
