// What the profiler costs, and the recordings by which benchmarks/profiler.py judges its reports.
//
// usage: profiler_benchmark cost MODEL FEED THREADS TIMELINE [ring]
//          Takes turns with the profiler on and off. Prints the medians over the turns of: the time of steps on over
//          off, the corrected step over the unprofiled one, the budget over an outside timer, and its unexplained
//          share.
//        profiler_benchmark slowed MODEL FEED THREADS TIMELINE PASSES TYPE FACTOR [FLOPS]
//          Records steps in which the ops of a type, or those of them with so many FLOPs, take FACTOR times as long.
//          Prints the median step in microseconds, with the op slowed and without, taken in turns.
//        profiler_benchmark events COUNT TIMELINE
#include <algorithm>
#include <cstdio>
#include <numeric>

#include "api/session.h"
#include "framework/op/op_context.h"
#include "framework/program/io/numpy_files.h"
#include "framework/program/io/plain_arrays.h"
#include "operators/builtin_ops.h"
#include "platform/os/clock.h"
#include "platform/profiler/event.h"
#include "platform/profiler/recording.h"
#include "report/analysis/analysis.h"

namespace scull::core {
namespace {

using Arguments = std::vector<std::string>;

class Runner {
 public:
  Runner(const Arguments& arguments, const OpRegistry& registry, const std::string& passes)
      : session_(arguments[1], {}),
        feeds_(WithLods(ReadNpz(arguments[2]), *session_.program())),
        executor_(registry, session_.scope(), {.threads = std::stoi(arguments[3]), .passes = PassSet::Parse(passes)}),
        request_{.program = session_.program(), .fetches = session_.outputs()} {
    for (const auto& [name, tensor] : feeds_) {
      request_.feeds.push_back(name);
      views_.push_back(tensor.view());
    }
    step_ns_ = Quantile(Run(5), 0.5);
  }

  int64_t StepsIn(double ns, int64_t least) const { return std::max(least, static_cast<int64_t>(ns / step_ns_)); }

  // Returns the time of each.
  std::vector<float> Run(int64_t steps) {
    std::vector<float> times(steps);
    int64_t last_ns = SteadyNanoseconds();
    for (float& ns : times) {
      executor_.Run(request_, views_, results_);
      const int64_t now_ns = SteadyNanoseconds();
      ns = static_cast<float>(now_ns - std::exchange(last_ns, now_ns));
    }
    return times;
  }

 private:
  Session session_;
  const std::vector<NamedTensor> feeds_;
  Executor executor_;
  Request request_;
  std::vector<TensorView> views_;
  std::vector<Tensor> results_;
  double step_ns_ = 0;
};

void MeasureCost(const Arguments& arguments) {
  constexpr int kTurns = 31;
  Runner runner(arguments, *CpuBackend().registry, "all");
  const int64_t steps = runner.StepsIn(45e6, 2);  // The file is written every 20 ms.
  const auto sum = [](const std::vector<float>& times) { return std::accumulate(times.begin(), times.end(), 0.0); };
  profiler::RecordingOptions options{.path = arguments[4]};
  if (arguments.size() > 5) {
    options.ring_bytes = 64 << 10;  // Small, so that events leave it within a turn.
    options.slow_step_ns = INT64_MAX;
  }
  std::array<std::vector<float>, 4> figures;
  for (int turn = 0; turn < kTurns; ++turn) {
    runner.Run(1);
    const std::vector<float> before = runner.Run(steps);
    profiler::StartRecording(options);
    const int64_t start_ns = SteadyNanoseconds();
    runner.Run(1);  // This one describes the plan.
    const std::vector<float> on = runner.Run(steps);
    const auto outside_ns = static_cast<double>(SteadyNanoseconds() - start_ns);
    profiler::StopRecording(profiler::SortKey::kTotal);
    runner.Run(1);
    const std::vector<float> after = runner.Run(steps);

    const Analysis analysis({&arguments[4], 1});
    const Budget& budget = analysis.budget;
    const std::array ratios = {
        2 * sum(on) / (sum(before) + sum(after)),
        2 * analysis.events.steps.steady().corrected_p50_ns / (Quantile(before, 0.5) + Quantile(after, 0.5)),
        std::accumulate(budget.parts.begin(), budget.parts.end(), 0.0) / outside_ns,
        budget[Part::kUnexplained] / budget.wall_ns};
    for (size_t i = 0; i < ratios.size(); ++i) figures[i].push_back(static_cast<float>(ratios[i]));
  }
  for (const std::vector<float>& figure : figures) std::printf("%.4f\n", Quantile(figure, 0.5));
}

struct Slowing {
  Kernel original;
  double factor = 1;
  int64_t flops = 0;  // 0 for any.
} slowing;

template <KernelFunction Kernel::*kFunction>
void RunSlowly(const KernelContext& ctx) {
  const bool is_chosen = slowing.flops == 0 || ctx.CountFlops() == slowing.flops;
  const int64_t start_ns = SteadyNanoseconds();
  (slowing.original.*kFunction)(ctx);
  const double ns = static_cast<double>(SteadyNanoseconds() - start_ns) * slowing.factor;
  while (is_chosen && static_cast<double>(SteadyNanoseconds() - start_ns) < ns) {
  }
}

void RecordSlowed(const Arguments& arguments) {
  OpRegistry registry = BuiltinOps();
  Require(registry.Find(arguments[6]) != nullptr, "there is no op {}", arguments[6]);
  auto& kernel = const_cast<Kernel&>(*registry.Get(arguments[6]).FindKernel(DeviceKind::kCpu, DataType::kFloat32));
  const double factor = std::stod(arguments[7]);
  slowing = {kernel, factor, arguments.size() > 8 ? std::stoll(arguments[8]) : 0};
  kernel.run = RunSlowly<&Kernel::run>;
  if (kernel.run_unpacked != nullptr) kernel.run_unpacked = RunSlowly<&Kernel::run_unpacked>;

  Runner runner(arguments, registry, arguments[5]);
  profiler::StartRecording({.path = arguments[4]});
  std::array<std::vector<float>, 2> times;
  for (int turn = 0; turn < 10; ++turn) {
    for (const bool is_slowed : {true, false}) {
      slowing.factor = is_slowed ? factor : 1;
      profiler::SetRecordingPaused(!is_slowed);
      std::ranges::copy(runner.Run(runner.StepsIn(20e6, 2)), std::back_inserter(times[is_slowed ? 0 : 1]));
    }
  }
  profiler::StopRecording(profiler::SortKey::kTotal);
  std::printf("%.3f %.3f\n", Quantile(times[0], 0.5) / 1000, Quantile(times[1], 0.5) / 1000);
}

void RecordEvents(const Arguments& arguments) {
  constexpr int kNames = 200;
  std::vector<profiler::NameId> names(kNames);
  for (int i = 0; i < kNames; ++i) names[i] = profiler::Intern(fmt::format("range {}", i));
  profiler::StartRecording({.path = arguments[2]});
  for (int64_t i = 0, count = std::stoll(arguments[1]); i < count; i += 2) {
    const profiler::Event outer(names[i % kNames]);
    const profiler::Event inner(names[i % 7]);
  }
  profiler::StopRecording(profiler::SortKey::kTotal);
}

}  // namespace
}  // namespace scull::core

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (argc >= 6 && arguments[0] == "cost") {
    scull::core::MeasureCost(arguments);
  } else if (argc >= 9 && arguments[0] == "slowed") {
    scull::core::RecordSlowed(arguments);
  } else {
    scull::core::Require(argc == 4 && arguments[0] == "events", "see the top of profiler_benchmark.cc for its usage");
    scull::core::RecordEvents(arguments);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
