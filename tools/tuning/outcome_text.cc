#include "tools/tuning/outcome_text.h"

#include <algorithm>

#include "platform/text.h"
#include "report/formats/view.h"

namespace scull::tools {

using namespace core;

namespace {

std::string ReasonFor(const TunedLayer& layer, double max_error) {
  switch (layer.verdict) {
    case TunedLayer::kNoKernel:
      return "depthwise, grouped or of a shape that only float32 has";
    case TunedLayer::kNoFaster:
      return "no faster in a narrower type";
    case TunedLayer::kTooLittle:
      return "too short to be worth an error";
    default:
      return fmt::format("would save {}, {} {:.2g}{}", PercentText(layer.saving),
                         layer.error > max_error ? "but alone it errs by" : "for an error of", layer.error,
                         layer.error > max_error ? "" : " that no longer fits");
  }
}

// Each layer that error keeps in float32 has a row, since --max_error decides those. The others go by their reason.
std::string Float32Layers(const Outcome& outcome, double max_error) {
  std::vector<const TunedLayer*> layers;
  for (const TunedLayer& layer : outcome.layers) {
    if (layer.verdict != TunedLayer::kChosen) layers.push_back(&layer);
  }
  std::ranges::stable_sort(layers, std::greater(),
                           [](const TunedLayer* layer) { return std::pair(layer->verdict, layer->share); });
  Table table{"float32", "", {{"layers", "In float32"}, {"share", "Of a step", Unit::kShare}, {"reason", "Why"}}};
  for (auto first = layers.begin(), end = first; first != layers.end(); first = end) {
    const TunedLayer& layer = **first;
    double share = 0;
    do {
      share += (*end)->share;
      ++end;
    } while (end != layers.end() && (*end)->verdict == layer.verdict && layer.verdict != TunedLayer::kTooMuchError);
    table.rows.push_back({end - first == 1 ? layer.name : fmt::format("{} and {} more", layer.name, end - first - 1),
                          share, ReasonFor(layer, max_error)});
  }
  return table.rows.empty() ? "" : "\n" + AsText(table);
}

std::string Changes(const Outcome& outcome) {
  std::map<std::string, size_t> counts;
  size_t shifted = 0;
  for (const auto& [name, choice] : outcome.choices) {
    ++counts[choice.is_direct ? "float32 without Winograd" : NameOf(choice.precision)];
    shifted += choice.shifts.empty() && choice.centres.empty() ? 0 : 1;
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [way, count] : counts) parts.push_back(fmt::format("{} in {}", count, way));
  return fmt::format("Of {}, it has {}.{}", Count(outcome.layers.size(), "layer"), Join(parts, " and "),
                     shifted > 0 ? fmt::format(" The channels of {} are evened out.", shifted) : "");
}

std::string WhyNothingHelps(const Outcome& outcome, double max_error) {
  if (outcome.layers.empty()) return "It has no float32 convolution or product to tune.";
  if (outcome.was_no_faster) return "The layers that fit the error made a whole step no faster.";
  const bool errs = std::ranges::count(outcome.layers, TunedLayer::kTooMuchError, &TunedLayer::verdict) > 0;
  return errs ? fmt::format("No plan that is faster stays within --max_error={}.", max_error)
              : "No layer gains enough from a narrower type on this CPU.";
}

}  // namespace

std::string TextOf(const Outcome& outcome, const Samples& samples, double max_error) {
  if (outcome.choices.empty()) {
    return Wrap(fmt::format("Nothing helps, and a step stays at {}. {}", FormatTime(outcome.before_ns),
                            WhyNothingHelps(outcome, max_error)),
                "  ") +
           (outcome.was_no_faster ? "" : Float32Layers(outcome, max_error));
  }
  std::string text = fmt::format("  A step took {}, and takes {}: {:.2f}x as fast.\n", FormatTime(outcome.before_ns),
                                 FormatTime(outcome.after_ns), outcome.before_ns / outcome.after_ns);
  text += fmt::format("  The error is {:.2g} on {} held out, and {:.2g} on the {} that it was tuned on.\n",
                      outcome.on_held_out_feeds.error(), Count(samples.held_out.size(), "feed"),
                      outcome.on_tuning_feeds.error(), samples.tuning.size());
  if (const std::optional<double> agreement = outcome.on_held_out_feeds.top_class_agreement())
    text += fmt::format("  On those held out, the top class agrees {:.2f}% of the time.\n", 100 * *agreement);
  return text + Wrap(Changes(outcome), "  ") + Float32Layers(outcome, max_error);
}

}  // namespace scull::tools
