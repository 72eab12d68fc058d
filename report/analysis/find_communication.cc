// Time that data-parallel places and ranks lose to each other.
#include <fmt/core.h>

#include <algorithm>

#include "platform/text.h"
#include "report/analysis/findings.h"

namespace scull::core {
namespace {

constexpr const char* kLargerBatch = "Use a larger batch, so that there is more to compute for each exchange";

// The part of the budget in which `slow` most exceeds `typical`.
Part ExcessOf(const RankTime& slow, const RankTime& typical) {
  size_t largest = 0;
  const auto excess = [&](size_t part) { return slow.budget.parts[part] - typical.budget.parts[part]; };
  for (size_t part = 0; part < kPartTexts.size(); ++part) {
    if (excess(part) > excess(largest)) largest = part;
  }
  return static_cast<Part>(largest);
}

// The rank that the others wait for is the one that waits least. That needs no common clock, and holds for totals too.
void FindStraggler(const JobTimes& job, double steps, Findings& findings) {
  std::vector<const RankTime*> ranks;
  for (const RankTime& time : job.ranks) {
    if (time.steps > 0) ranks.push_back(&time);
  }
  if (ranks.size() < 2) return;
  std::ranges::stable_sort(ranks, {}, &RankTime::blocked_ns);
  const RankTime& slow = *ranks[0];
  const RankTime& typical = *ranks[ranks.size() / 2];
  const double lag_ns = typical.blocked_ns - slow.blocked_ns;
  const Part part = ExcessOf(slow, typical);
  const PartText& text = kPartTexts[static_cast<size_t>(part)];
  const bool is_callers = part == Part::kOutsideSteps || part == Part::kRanges;
  const std::string subject = fmt::format("rank {}", slow.rank().index());
  findings.push_back(
      {"straggler", subject, lag_ns * steps,
       fmt::format("The others wait about {} a step for {}, on {}. It spent {} on {} ({}), where rank {} spent {}.",
                   FormatTime(lag_ns), subject, slow.rank().host(), FormatTime(slow.budget[part]), text.key,
                   text.meaning, typical.rank().index(), FormatTime(typical.budget[part])),
       is_callers ? "Look at what that rank does between steps, such as reading its input or logging."
                  : "Check that machine's other load, clock speed and threads, and that the ranks' samples are of like "
                    "size. scull diff compares its timeline with another rank's."});
}

void FindExposedCommunication(const JobTimes& job, double steps, Findings& findings) {
  const RankTime& least = *std::ranges::min_element(job.ranks, {}, &RankTime::blocked_ns);
  const double ns = least.exposed_ns.value_or(least.blocked_ns);
  std::string evidence = fmt::format("Computing stops for {} a step while the ranks exchange data", FormatTime(ns));
  if (least.hidden_ns) evidence += fmt::format(", and another {} is hidden behind it", FormatTime(*least.hidden_ns));
  if (job.ranks.size() == 1) evidence += ". Some may be waiting for a slower rank: report on all ranks' files to tell";
  findings.push_back({"communication", "ranks", ns * steps, evidence + ".",
                      fmt::format("{}, or a faster network. Give large embeddings is_sparse=True.", kLargerBatch)});
}

}  // namespace

void FindCommunication(const Analysis& analysis, Findings& findings) {
  const JobTimes& job = analysis.job;
  if (!job.ranks.empty()) {
    double steps = 0;
    for (const RankTime& time : job.ranks) steps += time.steps;
    FindStraggler(job, steps, findings);
    FindExposedCommunication(job, steps, findings);
  } else if (!analysis.plans.empty() && analysis.plans[0].plan->places() > 1) {
    const double ns = analysis.budget[Part::kCommunication];
    findings.push_back(
        {"communication", "places", ns,
         fmt::format("Place 0 spent {} a step on summing gradients and waiting for the other places.",
                     FormatTime(Share(ns, static_cast<double>(analysis.events.steps.count())))),
         fmt::format("{}, and no more places than cores. One place also uses every core.", kLargerBatch)});
  }
}

}  // namespace scull::core
