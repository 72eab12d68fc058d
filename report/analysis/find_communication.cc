// Time that data-parallel places and ranks lose to each other.
#include <fmt/core.h>

#include <algorithm>

#include "platform/text.h"
#include "report/analysis/findings.h"
#include "report/import/foreign.h"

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

// Another profiler's file is of one rank, and shows its exchanges as ops or as kernels.
void FindForeignCommunication(const Analysis& analysis, Findings& findings) {
  const double host_ns = analysis.budget[Part::kCommunication];
  const double gpu_ns = analysis.gpu.exposed_exchange_ns();
  std::map<std::string, std::pair<double, uint64_t>> by_name;  // Time and calls.
  if (analysis.gpu.exchange_ns() > 0) {
    for (const GpuRow& row : analysis.gpu.Activities()) {
      if (!IsCollective(row.name)) continue;
      auto& [ns, calls] = by_name[ReadableKernelName(row.name)];
      ns += static_cast<double>(row.total_ns);
      calls += row.calls;
    }
  } else {
    for (const OpTime& op : analysis.op_times) {
      if (op.planned.node == nullptr || op.planned.node->role() != proto::Plan::Node::COMMUNICATION) continue;
      auto& [ns, calls] = by_name[op.name->text()];
      ns += op.host_ns;
      calls += op.calls;
    }
  }
  if (by_name.empty()) return;
  const auto& [name, longest] = *std::ranges::max_element(by_name, {}, [](const auto& entry) { return entry.second; });
  const bool is_on_gpu = analysis.gpu.exchange_ns() > 0;
  findings.push_back(
      {"communication", name, is_on_gpu ? gpu_ns : host_ns,
       fmt::format(
           "For this long {} but exchange data, most of all in {} of {}. That includes waiting for slower ranks.",
           is_on_gpu ? "the GPU did nothing" : "no thread was seen to do anything", Count(longest.second, "call"),
           name),
       "Compute more for each exchange, with a larger batch or by accumulating gradients, or use a faster network. If "
       "another rank's trace shows far less of this, that rank is the slow one."});
}

}  // namespace

void FindCommunication(const Analysis& analysis, Findings& findings) {
  const JobTimes& job = analysis.job;
  if (!analysis.is_native()) {
    FindForeignCommunication(analysis, findings);
  } else if (!job.ranks.empty()) {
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
