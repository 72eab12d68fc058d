#include "framework/compiler/specialize/fuse_chains.h"

#include <algorithm>
#include <climits>
#include <map>

#include "framework/op/tile_rule.h"

namespace scull::core {
namespace {

// A smaller value stays in the second-level cache anyway.
constexpr int64_t kLargeBytes = 384 << 10;
// What a chain's tiles may take of the first-level cache, if it is element-wise, and else of the second.
constexpr int64_t kElementTileBytes = 16 << 10;
constexpr int64_t kTileBytes = 320 << 10;
constexpr int64_t kMostWeightBytes = 192 << 10;  // They are read again for every tile.
// More would gain little, and would blur the profile.
constexpr int kMostProducts = 3;

// Nodes whose outputs all flow to the last.
struct Group {
  std::vector<int> nodes;  // Views included.
  int links = 1;
  int products = 0;
  int overlaps = 0;  // Values of which neighbouring tiles read a part twice.
  int64_t weight_bytes = 0;
  int64_t widest_bytes = 0;
  int64_t hidden_bytes = 0;
  double restart = 0;              // The largest share of any value that is made twice where two threads meet.
  int first_overwriter = INT_MAX;  // Of the state that it reads.
};

// Joins groups across values, widest first, so that chains end where the least data has to be written out.
class ChainFinder {
 public:
  ChainFinder(const CompiledGraph& compiled, const InferredTypes& inferred, int threads)
      : compiled_(compiled),
        nodes_(compiled.graph.nodes),
        buffers_(compiled.dependencies.buffers),
        inferred_(inferred),
        threads_(threads),
        grains_(nodes_.size()),
        last_of_(nodes_.size(), -1) {}

  void Run(Fusions& fusions) {
    if (std::ranges::none_of(inferred_.types, [](const TensorType& type) { return Bytes(type) >= kLargeBytes; }))
      return;
    std::vector<int> writers;
    for (int node = static_cast<int>(nodes_.size()) - 1; node >= 0; --node) {
      if (StartGroup(node)) writers.push_back(node);
    }
    for (const Edge& edge : compiled_.dependencies.edges) {
      if (edge.kind == Edge::Kind::kReadAfterWrite || last_of_[edge.from] < 0) continue;
      int& first = groups_[edge.from].first_overwriter;
      first = std::min(first, edge.to);
    }
    std::ranges::stable_sort(writers, std::greater(), [&](int node) { return Elements(node); });
    // A value with several readers can join only once they are together.
    constexpr int kRounds = 4;
    for (int round = 0; round < kRounds && std::erase_if(writers, [&](int writer) { return TryJoin(writer); }) > 0;)
      ++round;
    for (auto& [last, group] : groups_) {
      if (group.hidden_bytes >= kLargeBytes) fusions.Add(Finish(group), compiled_);
    }
  }

 private:
  static int64_t Bytes(const TensorType& type) { return static_cast<int64_t>(type.bytes()); }
  OpContext Context(int node) const { return {nodes_[node], inferred_.types.data(), inferred_.plans[node]}; }
  int64_t Elements(int node) const { return Context(node).OutputShape(0).numel(); }
  int OutputBuffer(int node) const { return compiled_.dependencies.buffer_of[nodes_[node].outputs[0][0]]; }

  bool StartGroup(int index) {
    const Node& node = nodes_[index];
    if (node.def->tiles == nullptr || node.is_dynamic || compiled_.steps[index].is_invariant) return false;
    const OpContext ctx = Context(index);
    int outputs = 0;
    bool is_plain = ctx.KernelDtype() == DataType::kFloat32 && ctx.HasOutput(0) && Elements(index) > 0;
    node.ForEachOutput([&](ValueId value) {
      is_plain &= ++outputs == 1 && inferred_.types[value].dtype == DataType::kFloat32 &&
                  compiled_.graph.values[value].kind == ValueKind::kTemporary;
    });
    node.ForEachRead([&](ValueId value) { is_plain &= inferred_.types[value].form == Form::kDense; });
    if (!is_plain || (grains_[index] = node.def->tiles->grain(ctx)) == 0) return false;
    Group& group = groups_[index] = {.nodes = {index}, .widest_bytes = Bytes(ctx.OutputType(0))};
    for (int slot = 0; slot < std::ssize(node.inputs); ++slot) {
      if (!node.def->inputs[slot].Is(kWeight) || !ctx.HasInput(slot)) continue;
      group.products = 1;
      // Of a batch of matrices, a tile needs one.
      const Shape& shape = ctx.InputShape(slot);
      const bool is_batch = compiled_.graph.values[node.inputs[slot][0]].kind != ValueKind::kState && shape.rank() > 2;
      group.weight_bytes += shape.Product(is_batch ? shape.rank() - 2 : 0, shape.rank()) * int64_t{sizeof(float)};
    }
    last_of_[index] = index;
    return true;
  }

  void ForEachReadOf(int buffer, int reader, FunctionRef<void(int, int)> visit) const {
    const Node& node = nodes_[reader];
    for (int slot = 0; slot < std::ssize(node.inputs); ++slot) {
      for (int index = 0; index < std::ssize(node.inputs[slot]) && !node.def->inputs[slot].Is(kShapeOnly); ++index) {
        if (compiled_.dependencies.buffer_of[node.inputs[slot][index]] == buffer) visit(slot, index);
      }
    }
  }

  // Whether `reader` takes the writer's output in small tiles. If so, notes in `joined` what starting afresh costs.
  bool Streams(int writer, int reader, Group& joined) const {
    const int64_t grain = grains_[reader];
    const int64_t middle = Elements(reader) / grain / 2 * grain;
    bool streams = middle > 0;
    ForEachReadOf(OutputBuffer(writer), reader, [&](int slot, int index) {
      const SlotDef& def = nodes_[reader].def->inputs[slot];
      streams &= !def.Is(kWeight) && !def.Is(kSizes);
      if (!streams) return;
      const auto reads = [&](int64_t begin) {
        return nodes_[reader].def->tiles->reads(Context(reader), slot, index, {begin, begin + grain});
      };
      const int64_t overlap = std::max<int64_t>(reads(middle - grain).end - reads(middle).begin, 0);
      const auto elements = static_cast<double>(Elements(writer));
      streams &= 3 * std::max(reads(middle).size(), grains_[writer]) <= Elements(writer);
      joined.overlaps += overlap >= grains_[writer] && overlap > 1 ? 1 : 0;
      joined.restart = std::max(joined.restart, static_cast<double>(std::max(overlap, grains_[writer])) / elements);
    });
    return streams;
  }

  // A view of the buffer that nothing else depends on, and so has no work left.
  bool IsIdleView(int index, int buffer) const {
    bool is_idle = nodes_[index].def->is_view && OutputBuffer(index) == buffer && !nodes_[index].is_dynamic;
    nodes_[index].ForEachOutput([&](ValueId value) {
      const int own = compiled_.dependencies.buffer_of[value];
      is_idle &= own == buffer || (buffers_[own].kind == ValueKind::kTemporary && buffers_[own].users.size() == 1);
    });
    return is_idle;
  }

  bool TryJoin(int writer) {
    const int buffer = OutputBuffer(writer);
    const std::span<const int> users = std::span(buffers_[buffer].users).subspan(1);
    const int last = users.empty() ? -1 : last_of_[users.back()];
    if (last < 0 || users.size() > Chain::kMostLinks) return false;
    const Group& upper = groups_.at(writer);
    const int64_t bytes = Bytes(Context(writer).OutputType(0));
    if (bytes < kLargeBytes && (upper.products > 0 || groups_.at(last).widest_bytes < kLargeBytes)) return false;

    Group joined = groups_.at(last);
    for (const int user : users) {
      if (IsIdleView(user, buffer)) {
        joined.nodes.push_back(user);
      } else if (last_of_[user] != last || !Streams(writer, user, joined)) {
        return false;
      }
    }
    joined.links += upper.links;
    joined.products += upper.products;
    joined.overlaps += upper.overlaps;
    joined.weight_bytes += upper.weight_bytes;
    joined.hidden_bytes += upper.hidden_bytes + bytes;
    joined.widest_bytes = std::max(joined.widest_bytes, upper.widest_bytes);
    joined.restart = std::max(joined.restart, upper.restart);
    joined.first_overwriter = std::min(joined.first_overwriter, upper.first_overwriter);
    const bool can_be_shared = threads_ == 1 || (joined.restart * (threads_ - 1) <= 0.125 &&
                                                 Elements(last) / grains_[last] >= 4 * int64_t{threads_});
    if (!can_be_shared || joined.links > Chain::kMostLinks || joined.products > kMostProducts || joined.overlaps > 1 ||
        joined.weight_bytes > kMostWeightBytes || joined.first_overwriter <= last) {
      return false;
    }
    for (const int node : upper.nodes) last_of_[joined.nodes.emplace_back(node)] = last;
    groups_.at(last) = std::move(joined);
    groups_.erase(writer);
    return true;
  }

  Fusion Finish(Group& group) const {
    std::ranges::sort(group.nodes);
    Fusion fusion{.nodes = group.nodes};
    Chain& chain = fusion.chain.emplace();
    bool is_elementwise = true;
    for (const int node : group.nodes) {
      fusion.name += (fusion.name.empty() ? "" : "+") + nodes_[node].name;
      if (grains_[node] == 0) continue;
      Chain::Link link{node, OutputBuffer(node), Elements(node), grains_[node]};
      for (int source = 0; source < std::ssize(chain.links); ++source) {
        ForEachReadOf(chain.links[source].buffer, node, [&](int slot, int index) {
          link.sources.push_back({slot, index, source});
        });
      }
      is_elementwise &= link.grain == CacheLineOfFloats(Context(node));
      chain.links.push_back(std::move(link));
    }
    const int64_t grains = CeilDiv(chain.links.back().elements, chain.links.back().grain);
    const int64_t tiles = CeilDiv(group.hidden_bytes, is_elementwise ? kElementTileBytes : kTileBytes);
    chain.tile_grains = CeilDiv(grains, tiles);
    // Spare shares let a thread take over from a slow one, as long as little is made twice.
    const auto each = static_cast<int64_t>(std::clamp(0.04 / group.restart / threads_, 1.0, 4.0));
    chain.shares = threads_ == 1 ? 1 : threads_ * std::min(each, CeilDiv(tiles, threads_));
    return fusion;
  }

  const CompiledGraph& compiled_;
  const std::vector<Node>& nodes_;
  const std::vector<Buffer>& buffers_;
  const InferredTypes& inferred_;
  const int threads_;
  std::vector<int64_t> grains_;  // By node; 0 if it cannot be in a chain.
  std::vector<int> last_of_;     // By node, the last of its group.
  std::map<int, Group> groups_;  // By their last node.
};

}  // namespace

void FuseChains(const CompiledGraph& compiled, const InferredTypes& inferred, int threads, Fusions& fusions) {
  ChainFinder(compiled, inferred, threads).Run(fusions);
}

}  // namespace scull::core
