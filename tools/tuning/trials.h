// Runs one model on its samples with any choice for its layers, and measures the time or the error.
#pragma once

#include "api/session.h"
#include "tools/tuning/deviation.h"
#include "tools/tuning/samples.h"

namespace scull::tools {

struct LayerTime {
  double ns = 0;
  core::Precision precision = core::Precision::kFloat32;  // What it ran in, which is float32 if it has no other kernel.
  bool is_winograd = false;
};

struct LayerTimes {
  std::map<std::string, LayerTime> layers;
  double total_ns = 0;  // Of all the ops.
};

class Trials {
 public:
  using Indices = std::vector<size_t>;

  // Runs every sample in float32, for the results that others are held to.
  Trials(core::Session& session, const Samples& samples, std::vector<std::string> fetches, int threads);

  // Roughly, in float32.
  double NsOf(const Indices& batches) const;

  Deviation DeviationOf(const core::LayerChoices& choices, const Indices& batches) const;
  // With each layer as an instruction of its own, so that its `watch` is called.
  void Watch(const core::LayerChoices& choices, const Indices& batches) const;
  // The profiler's times for each layer, under each of the choices. They take turns, and the best of some rounds
  // counts.
  std::vector<LayerTimes> Profile(const std::vector<core::LayerChoices>& choices, const Indices& batches) const;
  // The mean step over all samples, as a user would run it: in float32, and with the choices.
  std::array<double, 2> StepNs(const core::LayerChoices& choices) const;

 private:
  std::unique_ptr<core::Executor> ExecutorFor(const core::LayerChoices& choices, bool keeps_layers_apart = false) const;
  void Run(core::Executor& executor, size_t batch, std::vector<core::Tensor>& results) const;
  void ProfileOnce(core::Executor& executor, const Indices& batches, LayerTimes& best) const;

  core::Session& session_;
  const Samples& samples_;
  const std::vector<std::string> fetches_;
  const int threads_;
  std::vector<std::vector<core::Tensor>> exact_;  // These two are by batch.
  std::vector<double> ns_;
};

}  // namespace scull::tools
