// Each way to run a layer is an option, with the time that it saves and the error that it adds alone. Rounding errors
// are nearly independent, so their squares add up, and choosing is a knapsack problem. Since they only nearly are, each
// plan is then run, and the knapsack is resized by what that shows.
#include "tools/tuning/tuner.h"

#include <algorithm>
#include <cmath>

#include "platform/dot_products.h"
#include "tools/tuning/channels.h"

namespace scull::tools {

using namespace core;

namespace {

// Less than these may be the timer's noise. They are shares of a layer's time, and of a step's.
constexpr double kLeastLayerGain = 0.1;
constexpr double kLeastLayerSaving = 0.001;
constexpr double kLeastStepGain = 0.02;
// About how long the layers' times may take to measure, in one round; all their errors; and the last tries.
constexpr double kTimingNs = 1e9;
constexpr double kProbingNs = 40e9;
constexpr double kToppingUpNs = 20e9;
constexpr int kProbesOfAnOption = 3;
// Centres and shifts lengthen the file, so they have to leave no more than this of the error.
constexpr double kMostErrorLeft = 0.9;

struct Option {
  TunedLayer* layer;
  LayerChoice choice;
  double saving;
  double error = 0;
};

class Tuner {
 public:
  Tuner(Session& session, const Samples& samples, const Trials& trials, double max_error,
        const TuningProgress& progress)
      : session_(session), samples_(samples), trials_(trials), max_error_(max_error), progress_(progress) {}

  Outcome Run() {
    TimeOptions();
    ProbeOptions();
    Search();
    TopUp();
    progress_("timing the result", 0, 1);
    const auto [before_ns, after_ns] = trials_.StepNs(outcome_.choices);
    outcome_.was_no_faster = !outcome_.choices.empty() && after_ns > before_ns * (1 - kLeastStepGain);
    if (outcome_.was_no_faster) outcome_.choices.clear();
    outcome_.before_ns = before_ns;
    outcome_.after_ns = outcome_.choices.empty() ? before_ns : after_ns;
    for (TunedLayer& layer : outcome_.layers) {
      const auto chosen = outcome_.choices.find(layer.name);
      if (chosen != outcome_.choices.end() && chosen->second.precision != Precision::kFloat32)
        layer.verdict = TunedLayer::kChosen;
    }
    return std::move(outcome_);
  }

 private:
  // As many of the tuning feeds as run in about that time, and one at least.
  Trials::Indices FeedsFor(double ns) const {
    const auto count = static_cast<double>(samples_.tuning.size());
    return Spread(samples_.tuning,
                  static_cast<size_t>(std::clamp(count * ns / trials_.NsOf(samples_.tuning), 1.0, count)));
  }

  void TimeOptions() {
    progress_("timing the layers", 0, 1);
    const Trials::Indices feeds = FeedsFor(kTimingNs);
    const LayerTimes listed = trials_.Profile({{}}, feeds)[0];
    std::vector<LayerChoice> ways = {{}, {.precision = Precision::kInt8}};
    if (GainOf(DotFormForBfloat16()) > 1) ways.push_back({.precision = Precision::kBfloat16});
    if (std::ranges::any_of(listed.layers, [](const auto& layer) { return layer.second.is_winograd; }))
      ways.push_back({.is_direct = true});
    std::vector<LayerChoices> everywhere(ways.size());
    for (const auto& [name, time] : listed.layers) {
      for (size_t way = 0; way < ways.size(); ++way) everywhere[way][name] = ways[way];
    }
    std::vector<LayerTimes> times = trials_.Profile(everywhere, feeds);
    outcome_.layers.reserve(times[0].layers.size());  // The options point into it.
    for (const auto& [name, plain] : times[0].layers) {
      TunedLayer& layer = outcome_.layers.emplace_back(TunedLayer{.name = name, .share = plain.ns / times[0].total_ns});
      for (size_t way = 1; way < ways.size(); ++way) {
        const LayerTime& other = times[way].layers[name];
        if (ways[way].is_direct ? plain.is_winograd : other.precision == ways[way].precision)
          Consider({&layer, ways[way], (plain.ns - other.ns) / times[0].total_ns});
      }
    }
  }

  void Consider(const Option& option) {
    TunedLayer& layer = *option.layer;
    const TunedLayer::Verdict verdict = option.saving < kLeastLayerGain * layer.share ? TunedLayer::kNoFaster
                                        : option.saving < kLeastLayerSaving           ? TunedLayer::kTooLittle
                                                                                      : TunedLayer::kTooMuchError;
    if (verdict == TunedLayer::kTooMuchError) options_.push_back(option);
    if (!option.choice.is_direct) layer.verdict = std::max(layer.verdict, verdict);
  }

  void EvenOut(Option& option, const ChannelStatistics& channels, const Trials::Indices& feeds) const {
    LayerChoice evened = option.choice;
    const auto keep_if_better = [&] {
      const double error = trials_.DeviationOf({{option.layer->name, evened}}, feeds).error();
      if (error < kMostErrorLeft * option.error) option = {option.layer, evened, option.saving, error};
    };
    evened.centres = channels.Centres();
    if (!evened.centres.empty()) keep_if_better();
    session_.scope().Read(option.layer->name,
                          [&](const TensorView& weights) { evened.shifts = channels.Shifts(weights, evened.centres); });
    if (!evened.shifts.empty()) keep_if_better();
  }

  // Finds each option's error, and for int8 the centres and shifts that make it least.
  void ProbeOptions() {
    if (options_.empty()) return;
    std::map<std::string, ChannelStatistics> channels;
    LayerChoices watched;
    for (const Option& option : options_)
      watched[option.layer->name].watch = std::bind_front(&ChannelStatistics::Watch, &channels[option.layer->name]);
    trials_.Watch(watched, samples_.tuning);
    const Trials::Indices feeds = FeedsFor(kProbingNs / static_cast<double>(options_.size() * kProbesOfAnOption));
    for (size_t done = 0; Option & option : options_) {
      progress_("measuring each layer's error", done++, options_.size());
      option.error = trials_.DeviationOf({{option.layer->name, option.choice}}, feeds).error();
      if (option.choice.precision == Precision::kInt8) EvenOut(option, channels[option.layer->name], feeds);
      if (option.choice.is_direct || option.saving < option.layer->saving) continue;
      option.layer->saving = option.saving;
      option.layer->error = option.error;
    }
  }

  // Takes the options that save most for their error first. Returns the sum of their squared errors too.
  std::pair<LayerChoices, double> Pack(double budget) const {
    std::map<std::string, const Option*> taken;
    double spent = 0;
    for (const Option& option : options_) {
      const auto known = taken.find(option.layer->name);
      const Option* replaced = known != taken.end() ? known->second : nullptr;
      const double cost = std::pow(option.error, 2) - (replaced != nullptr ? std::pow(replaced->error, 2) : 0);
      if (!(spent + cost <= budget) || (replaced != nullptr && replaced->saving >= option.saving)) continue;
      taken[option.layer->name] = &option;
      spent += cost;
    }
    LayerChoices choices;
    for (const auto& [name, option] : taken) choices[name] = option->choice;
    return {std::move(choices), spent};
  }

  // The largest budget whose plan passes lies between one that did and one that did not, and is found by halving.
  void Search() {
    constexpr size_t kTries = 8;
    std::ranges::stable_sort(options_, {},
                             [](const Option& option) { return std::pow(option.error, 2) / option.saving; });
    std::map<double, bool> passes;  // By a plan's sum of squared errors, since many budgets give the same plan.
    double low = 0;
    double high = HUGE_VAL;
    double budget = std::pow(max_error_, 2);
    for (size_t tried = 0; tried < kTries; ++tried) {
      progress_("trying whole plans", tried, kTries);
      auto [choices, spent] = Pack(budget);
      if (!passes.contains(spent)) passes[spent] = choices.empty() || Try(std::move(choices));
      (passes[spent] ? low : high) = budget;
      budget = high == HUGE_VAL ? 2 * low : low == 0 ? high / 3 : (low + high) / 2;
    }
  }

  // One unlucky option can spoil every larger budget, as when it tips a doubtful pixel over. So those left out get a
  // try each, the most useful first.
  void TopUp() {
    std::vector<const Option*> left;
    for (const Option& option : options_) {
      if (!outcome_.choices.contains(option.layer->name) && option.error <= max_error_) left.push_back(&option);
    }
    std::ranges::stable_sort(left, std::greater(), &Option::saving);
    const double try_ns = trials_.NsOf(samples_.tuning) + trials_.NsOf(samples_.held_out);
    left.resize(static_cast<size_t>(std::min(static_cast<double>(left.size()), kToppingUpNs / try_ns)));
    for (size_t done = 0; const Option* option : left) {
      progress_("adding what still fits", done++, left.size());
      LayerChoices choices = outcome_.choices;
      if (choices.emplace(option->layer->name, option->choice).second) Try(std::move(choices));
    }
  }

  // Keeps the plan if it is within the bound on the tuning feeds, and then on those that had no part in making it.
  bool Try(LayerChoices choices) {
    const Deviation on_tuning = trials_.DeviationOf(choices, samples_.tuning);
    if (on_tuning.error() > max_error_) return false;
    const Deviation on_held_out = trials_.DeviationOf(choices, samples_.held_out);
    if (on_held_out.error() > max_error_) return false;
    outcome_.choices = std::move(choices);
    outcome_.on_tuning_feeds = on_tuning;
    outcome_.on_held_out_feeds = on_held_out;
    return true;
  }

  Session& session_;
  const Samples& samples_;
  const Trials& trials_;
  const double max_error_;
  const TuningProgress& progress_;
  Outcome outcome_;
  std::vector<Option> options_;
};

}  // namespace

Outcome Tune(Session& session, const Samples& samples, const Trials& trials, double max_error,
             const TuningProgress& progress) {
  return Tuner(session, samples, trials, max_error, progress).Run();
}

}  // namespace scull::tools
