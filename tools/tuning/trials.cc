#include "tools/tuning/trials.h"

#include <numeric>

#include "platform/os/clock.h"
#include "platform/profiler/recording.h"
#include "report/analysis/analysis.h"

namespace scull::tools {

using namespace core;

namespace {

// Short models get more rounds, since one disturbance is more of their time.
int RoundsFor(double round_ns) {
  constexpr double kEnoughNs = 3e9;
  return static_cast<int>(std::clamp(kEnoughNs / round_ns, 3.0, 15.0));
}

}  // namespace

Trials::Trials(Session& session, const Samples& samples, std::vector<std::string> fetches, int threads)
    : session_(session),
      samples_(samples),
      fetches_(std::move(fetches)),
      threads_(threads),
      exact_(samples.batches.size()) {
  const std::unique_ptr<Executor> executor = ExecutorFor({});
  Run(*executor, 0, exact_[0]);
  for (size_t batch = 0; batch < exact_.size(); ++batch) {
    const int64_t start = SteadyNanoseconds();
    Run(*executor, batch, exact_[batch]);
    ns_.push_back(static_cast<double>(SteadyNanoseconds() - start));
  }
}

double Trials::NsOf(const Indices& batches) const {
  double ns = 0;
  for (const size_t batch : batches) ns += ns_[batch];
  return ns;
}

std::unique_ptr<Executor> Trials::ExecutorFor(const LayerChoices& choices, bool keeps_layers_apart) const {
  return std::make_unique<Executor>(
      *CpuBackend().registry, session_.scope(),
      ExecutorOptions{.threads = threads_,
                      .passes = {.fuse_chains = !keeps_layers_apart},
                      .scheduling = keeps_layers_apart ? Scheduling::kInOrder : Scheduling::kByCost,
                      .tuned = std::make_shared<const LayerChoices>(choices)});
}

void Trials::Run(Executor& executor, size_t batch, std::vector<core::Tensor>& results) const {
  const Batch& feeds = samples_.batches[batch];
  executor.Run({.program = session_.program(), .feeds = feeds.names, .fetches = fetches_}, feeds.views, results);
}

Deviation Trials::DeviationOf(const LayerChoices& choices, const Indices& batches) const {
  const std::unique_ptr<Executor> executor = ExecutorFor(choices);
  Deviation deviation;
  std::vector<core::Tensor> results;
  for (const size_t batch : batches) {
    Run(*executor, batch, results);
    deviation.Add(results, exact_[batch]);
  }
  return deviation;
}

void Trials::Watch(const LayerChoices& choices, const Indices& batches) const {
  const std::unique_ptr<Executor> executor = ExecutorFor(choices, /*keeps_layers_apart=*/true);
  std::vector<core::Tensor> results;
  for (const size_t batch : batches) Run(*executor, batch, results);
}

void Trials::ProfileOnce(Executor& executor, const Indices& batches, LayerTimes& best) const {
  std::vector<core::Tensor> results;
  profiler::StartRecording({});
  for (const size_t batch : batches) Run(executor, batch, results);
  const profiler::FinishedRecording finished = profiler::StopRecording(profiler::SortKey::kTotal).value();
  Require(finished.write_error.empty(), "the layers' times cannot be kept: {}; set TMPDIR to a folder with room",
          finished.write_error);
  const Analysis analysis(std::array{finished.file.Path()});
  LayerTimes times;
  for (const OpTime& op : analysis.op_times) {
    const proto::Plan::Node* node = op.planned.node;
    if (node == nullptr) continue;
    times.total_ns += op.ns();
    if (node->layers().empty()) continue;
    LayerTime& layer = times.layers[node->layers(0)];
    layer.ns += op.ns();
    layer.is_winograd |= node->method() == "Winograd";
    layer.precision = std::max(layer.precision, PrecisionNamed(NarrowPrecisionOf(*node)).value_or(Precision::kFloat32));
  }
  if (best.total_ns > 0) {
    times.total_ns = std::min(times.total_ns, best.total_ns);
    for (auto& [name, layer] : times.layers) {
      if (best.layers.contains(name)) layer.ns = std::min(layer.ns, best.layers[name].ns);
    }
  }
  best = std::move(times);
}

std::vector<LayerTimes> Trials::Profile(const std::vector<LayerChoices>& choices, const Indices& batches) const {
  std::vector<std::unique_ptr<Executor>> executors;
  executors.reserve(choices.size());
  for (const LayerChoices& each : choices) executors.push_back(ExecutorFor(each, /*keeps_layers_apart=*/true));
  std::vector<LayerTimes> times(choices.size());
  // One round is enough to list the layers.
  const int rounds = choices.size() == 1 ? 1 : RoundsFor(NsOf(batches)) + 1;
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < choices.size(); ++i) ProfileOnce(*executors[i], batches, times[i]);
  }
  return times;
}

std::array<double, 2> Trials::StepNs(const LayerChoices& choices) const {
  const std::array executors = {ExecutorFor({}), ExecutorFor(choices)};
  const int rounds = RoundsFor(std::accumulate(ns_.begin(), ns_.end(), 0.0));
  std::vector<core::Tensor> results;
  for (const std::unique_ptr<Executor>& executor : executors) Run(*executor, 0, results);  // To pack the weights.
  // As in an application, no step finds its own feed or plan in the cache.
  std::array<std::vector<std::vector<float>>, 2> times;
  times.fill(std::vector<std::vector<float>>(ns_.size()));
  for (size_t turn = 0; turn < rounds * ns_.size() * 2; ++turn) {
    const size_t side = turn % 2;
    const size_t batch = (turn / 2 + side * ns_.size() / 2) % ns_.size();
    const int64_t start = SteadyNanoseconds();
    Run(*executors[side], batch, results);
    times[side][batch].push_back(static_cast<float>(SteadyNanoseconds() - start));
  }
  std::array<double, 2> means{};
  for (const int side : {0, 1}) {
    for (const std::vector<float>& own : times[side])
      means[side] += Quantile(own, 0.5) / static_cast<double>(ns_.size());
  }
  return means;
}

}  // namespace scull::tools
