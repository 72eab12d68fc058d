#include "report/analysis/findings.h"

#include <algorithm>

namespace scull::core {

Findings Diagnose(const Analysis& analysis) {
  constexpr size_t kMostFindings = 3;
  Findings findings;
  FindOneOffCosts(analysis, findings);
  FindDelays(analysis, findings);
  FindIdleness(analysis, findings);
  FindCommunication(analysis, findings);
  FindSlowOps(analysis, findings);
  std::ranges::stable_sort(findings, std::greater(), &Finding::at_stake_ns);
  FindFloat32Layers(analysis, findings);
  const double wall_ns = analysis.budget.wall_ns - analysis.budget[Part::kPaused];
  std::erase_if(findings, [&](const Finding& finding) {
    return !(finding.at_stake_ns > 0 && finding.at_stake_ns >= kLeastShareAtStake * wall_ns);
  });
  findings.resize(std::min(findings.size(), kMostFindings));
  // Threads' times add up, and cannot all be saved.
  for (Finding& finding : findings) finding.at_stake_ns = std::min(finding.at_stake_ns, analysis.budget.wall_ns);
  return findings;
}

}  // namespace scull::core
