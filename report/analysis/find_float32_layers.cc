// Time that int8 would save. A plan has an estimate for each of its nodes.
#include <fmt/core.h>

#include <algorithm>

#include "platform/text.h"
#include "report/analysis/suspects.h"

namespace scull::core {

void FindFloat32Layers(const Analysis& analysis, Findings& findings) {
  // The estimates count arithmetic, which is not what a shorter call spends its time on.
  constexpr double kShortestLayerNs = 20e3;
  // An op that is further under its roofline spends the rest of its time on other things, which int8 leaves as they
  // are.
  constexpr double kShareWhenComputing = 0.7;
  const Suspects suspects(analysis);
  const Culprits culprits = Suspects::Weigh(suspects.all(), [](const Suspect& suspect) {
    if (suspect.node() == nullptr || !suspect.op().planned.plan->precision().empty() ||
        suspect.call_ns < kShortestLayerNs)
      return 0.0;
    const double computing = std::min(suspect.group->RooflineShare().value_or(0) / kShareWhenComputing, 1.0);
    return suspect.ns * computing * std::min(suspect.node()->spared_by_int8(), 1.0F);
  });
  if (culprits.ops.empty()) return;
  findings.push_back(
      {"float32_layers", "precision", culprits.at_stake_ns,
       fmt::format("{} with float32 convolutions or products took {}. In int8 this CPU should take about {} for {}.",
                   Count(culprits.ops.size(), "op"), FormatTime(culprits.ns),
                   FormatTime(culprits.ns - culprits.at_stake_ns), culprits.ops.size() == 1 ? "it" : "them"),
       "Let scull tune find the layers that can bear int8, and run with its --tuning. It needs real inputs, which "
       "scull "
       "exec --keep_feeds saves. The results change a little, and a layer that has to stay in float32 gains nothing."});
}

}  // namespace scull::core
