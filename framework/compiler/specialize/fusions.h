// Nodes that a binding runs as one step. Whether that pays depends on the shapes, so the graph keeps them apart.
#pragma once

#include <optional>
#include <vector>

#include "framework/compiler/compile.h"
#include "platform/threads/team.h"

namespace scull::core {

// Ops that hand tiles of their outputs down to the last, so that only its output ever exists whole.
struct Chain {
  struct Source {
    int slot;
    int index;
    int link;  // That makes this input.
  };
  struct Link {
    int node;
    int buffer;  // Of its output.
    int64_t elements;
    int64_t grain;
    std::vector<Source> sources;
  };

  static constexpr int kMostLinks = 16;

  std::vector<Link> links;
  int64_t shares = 1;       // Parts of the last output, each of which a thread begins afresh.
  int64_t tile_grains = 1;  // Of the last output, the most that are made at a time.
};

struct Fusion {
  std::vector<int> nodes;      // In order. All run in the place of the last.
  std::optional<Chain> chain;  // Without one, the nodes do not depend on each other.
  std::string name;
  profiler::NameId name_id = 0;
};

class Fusions {
 public:
  void Add(Fusion fusion, const CompiledGraph& compiled);

  bool empty() const { return list_.empty(); }
  // Null if the node runs by itself.
  const Fusion* Of(int node) const { return empty() || index_of_[node] < 0 ? nullptr : &list_[index_of_[node]]; }
  int RunsAt(int node) const { return Of(node) != nullptr ? Of(node)->nodes.back() : node; }
  // All that run where `node` does. It may point at the argument.
  std::span<const int> NodesAt(const int& node) const {
    return Of(node) != nullptr ? std::span(Of(node)->nodes) : std::span(&node, 1);
  }
  // Numbers the steps in order, and gives the one that a node belongs to.
  int StepOf(int node) const { return empty() ? node : step_of_[RunsAt(node)]; }
  // Whether a buffer is within a chain, and so needs no memory.
  bool Hides(int buffer) const { return !hidden_.empty() && hidden_[buffer]; }
  // The edges, with each end moved to where it runs.
  std::vector<Edge> Rewire(std::span<const Edge> edges) const;

  // Call after the last Add.
  void NumberSteps();

 private:
  std::vector<Fusion> list_;
  std::vector<int> index_of_;  // These two by node.
  std::vector<int> step_of_;
  std::vector<bool> hidden_;  // By buffer.
};

// Whether a node is too short for its own loops to be shared.
inline bool IsShort(double node_ns) { return node_ns < 2 * kSmallestShardNs; }

// Chains neighbouring element-wise nodes on a device, where each is the only reader of the one before.
void JoinElementwise(const CompiledGraph& compiled, std::span<const TensorType> types, Fusions& fusions);

// Joins runs of optimizer ops that have enough small parameters for the threads to share, or for one launch on a
// device.
void FuseUpdates(const CompiledGraph& compiled, std::span<const double> node_ns, Fusions& fusions);

}  // namespace scull::core
