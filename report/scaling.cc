#include "report/scaling.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "platform/collective/communicator.h"

namespace scull::core {
namespace {

// The sender's part in each message of an exchange with all other ranks.
constexpr double kMessageNs = 1000;
// Agreeing on a step and merging its fetches each gather sizes and then data.
constexpr double kSmallGathers = 4;

// The median of the slowest of so many is that quantile of one.
double StragglingNs(const StepGroup& steps, int ranks) {
  const std::array<std::pair<double, double>, 4> known = {
      {{0.5, steps.p50_ns}, {0.75, steps.p75_ns}, {0.9, steps.p90_ns}, {0.99, steps.p99_ns}}};
  const double quantile = std::min(std::pow(0.5, 1.0 / ranks), known.back().first);
  size_t upper = 1;
  while (known[upper].first < quantile) ++upper;
  const auto& [low, low_ns] = known[upper - 1];
  const auto& [high, high_ns] = known[upper];
  return std::lerp(low_ns, high_ns, (quantile - low) / (high - low)) - steps.p50_ns;
}

// Sums follow each other on the network, as they do in the executor.
class Link {
 public:
  Link(int ranks, const Interconnect& network) : ranks_(ranks), network_(network) {}

  void Sum(double bytes, double ready_ns) { Send(2 * bytes * (ranks_ - 1) / ranks_, ready_ns); }
  void Gather(double bytes, double ready_ns) { Send(bytes * (ranks_ - 1), ready_ns); }

  double busy_ns = 0;
  double free_ns = 0;

 private:
  // In two rounds.
  void Send(double bytes, double ready_ns) {
    if (bytes == 0) return;
    const double ns = 2 * (network_.latency_ns + (ranks_ - 1) * kMessageNs) + bytes / network_.bytes_per_ns;
    busy_ns += ns;
    free_ns = std::max(free_ns, ready_ns) + ns;
  }

  const double ranks_;
  const Interconnect network_;
};

}  // namespace

Scaling PredictScaling(const proto::Plan& plan, std::span<const double> node_ns, const StepGroup& steps, int ranks,
                       const Interconnect& network) {
  std::unordered_map<uint32_t, const proto::Plan::Gradient*> unmade;
  for (const proto::Plan::Gradient& gradient : plan.gradients()) unmade[gradient.value()] = &gradient;
  Scaling scaling;
  Link link(ranks, network);
  double now_ns = 0;
  double open_bytes = 0;
  double sparse_bytes = 0;
  for (int node = 0; node < plan.nodes_size() && !unmade.empty(); ++node) {
    now_ns += node_ns[node];
    for (const uint32_t output : plan.nodes(node).outputs()) {
      const auto made = unmade.extract(output);
      if (!made) continue;
      const auto bytes = static_cast<double>(made.mapped()->bytes());
      scaling.gradient_bytes += bytes;
      if (made.mapped()->sparse()) {
        sparse_bytes += bytes;
      } else if (bytes >= kBucketBytes) {
        link.Sum(bytes, now_ns);
      } else if ((open_bytes += bytes) >= kBucketBytes) {
        link.Sum(std::exchange(open_bytes, 0), now_ns);
      }
    }
  }
  if (ranks == 1) return scaling;
  link.Sum(open_bytes, now_ns);
  link.Gather(sparse_bytes, now_ns);
  const double gathers_ns = kSmallGathers * std::ceil(std::log2(ranks)) * network.latency_ns;
  scaling.communication_ns = link.busy_ns + gathers_ns;
  scaling.exposed_ns = std::max(link.free_ns - now_ns, 0.0) + gathers_ns;
  scaling.straggling_ns = StragglingNs(steps, ranks);
  return scaling;
}

}  // namespace scull::core
