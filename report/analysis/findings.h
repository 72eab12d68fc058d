// A finding says where much of the time went and what to do about it. The summary opens with them.
#pragma once

#include "report/analysis/analysis.h"
#include "report/share.h"

namespace scull::core {

struct Finding {
  std::string kind;
  std::string subject;
  double at_stake_ns = 0;
  std::string evidence;
  std::string remedy;
};

using Findings = std::vector<Finding>;

inline constexpr double kLeastShareAtStake = 0.1;

// At most three, each with a tenth of the wall time at stake, the largest first. The one whose remedy changes
// the results comes last.
Findings Diagnose(const Analysis& analysis);

// Each adds what it suspects, however small.
void FindOneOffCosts(const Analysis& analysis, Findings& findings);
void FindDelays(const Analysis& analysis, Findings& findings);
void FindIdleness(const Analysis& analysis, Findings& findings);
void FindCommunication(const Analysis& analysis, Findings& findings);
void FindSlowOps(const Analysis& analysis, Findings& findings);
void FindFloat32Layers(const Analysis& analysis, Findings& findings);

// What the cold steps took beyond as many warm ones, or without any of those, what was measured as one-off.
double ColdStartNs(const Analysis& analysis);

// The op with most of the slowest step's extra time, and how much. Null unless it has a quarter of that.
std::pair<const OpTime*, double> CauseOfSlowestStep(const Analysis& analysis);

}  // namespace scull::core
