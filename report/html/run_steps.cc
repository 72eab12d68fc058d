#include "report/html/run_steps.h"

#include <algorithm>
#include <cmath>

#include "report/job_clock.h"

namespace scull::core {

class RunSteps::Visitor final : public profiler::EventVisitor {
 public:
  Visitor(RunSteps& steps, const profiler::Timeline& timeline)
      : steps_(steps), timeline_(timeline), clock_(timeline), file_(steps.files_++) {}

  void Begin(const profiler::TimelineEvent& /*event*/) override {}
  void End(const profiler::TimelineEvent& event) override {
    if (!event.Is(proto::EventName::STEP) || event.aggregated != nullptr) return;
    const std::vector<ModelTimes>& models = steps_.analysis_.models;
    const ModelTimes* model = steps_.analysis_.ModelAt(timeline_, event.model);
    const size_t index =
        model != nullptr ? model - models.data() : std::ranges::find(models, "", &ModelTimes::name) - models.begin();
    if (index == models.size()) return;
    steps_.by_model_[index].push_back({{clock_(event.start_ns), clock_(event.end_ns)},
                                       event.finished ? event.outcome : static_cast<uint32_t>(kRunningStep),
                                       file_});
  }

 private:
  RunSteps& steps_;
  const profiler::Timeline& timeline_;
  const JobClock clock_;
  const uint32_t file_;
};

std::unique_ptr<profiler::EventVisitor> RunSteps::Add(const profiler::Timeline& timeline) {
  return std::make_unique<Visitor>(*this, timeline);
}

StepWindows RunSteps::WindowsOf(size_t model) const {
  const ModelTimes& times = analysis_.models[model];
  const StepSample* slowest = analysis_.files.size() == 1 ? times.slowest.sample : nullptr;
  const JobClock clock(analysis_.files.front().timeline());
  std::array<const Step*, 3> chosen{};
  const auto keep_least = [](const Step*& kept, const Step& step, auto measure) {
    if (kept == nullptr || measure(step) < measure(*kept)) kept = &step;
  };
  for (const Step& step : by_model_[model]) {
    keep_least(chosen[0], step, [](const Step& each) { return each.time.start_ns; });
    if (!StepSample{.kind = static_cast<profiler::StepKind>(step.kind)}.is_warm()) continue;
    keep_least(chosen[1], step, [&](const Step& each) {
      return std::pair(each.kind != static_cast<uint32_t>(profiler::StepKind::kSteady),
                       std::abs(static_cast<double>(each.time.length_ns()) - times.all.p50_ns));
    });
    // Where sizes vary, the longest step is only the largest. The summary names the one that was slowest for its size.
    keep_least(chosen[2], step, [&](const Step& each) {
      return std::pair(slowest == nullptr || each.time.start_ns != clock(slowest->start_ns), ~each.time.length_ns());
    });
  }
  StepWindows windows;
  for (size_t index = 0; const char* name : {"first", "typical", "slowest"}) {
    if (const Step* step = chosen[index++]) windows[name] = step->time;
  }
  return windows;
}

void RunSteps::Write(size_t model, size_t most_steps, JsonWriter& json) const {
  const auto write = [&](const Step& step) {
    json.BeginArray().Count(step.time.start_ns).Count(step.time.length_ns());
    json.String(NameOfStepKind(step.kind)).Count(step.file).EndArray();
  };
  std::vector<Step> steps = by_model_[model];
  std::ranges::sort(steps, {}, [](const Step& step) { return std::pair(step.file, step.time.start_ns); });
  const size_t stretch = steps.size() <= most_steps ? 1 : 3 * steps.size() / most_steps + 1;
  json.BeginArray();
  for (size_t first = 0; first < steps.size(); first += stretch) {
    const std::span<Step> some = std::span(steps).subspan(first, std::min(stretch, steps.size() - first));
    std::ranges::sort(some, {}, [](const Step& step) { return step.time.length_ns(); });
    write(some.front());
    if (some.size() > 2) write(some[some.size() / 2]);
    if (some.size() > 1) write(some.back());
  }
  json.EndArray();
}

}  // namespace scull::core
