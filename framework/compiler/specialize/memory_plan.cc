#include "framework/compiler/specialize/memory_plan.h"

#include <algorithm>
#include <map>
#include <set>

#include "framework/compiler/specialize/schedule.h"
#include "platform/arithmetic.h"

namespace scull::core {
namespace {

// The arena's free stretches, each with the time from which it is expected to be free.
class FreeList {
 public:
  size_t arena_bytes() const { return top_; }

  // The best fit among the stretches that are free by `now`.
  size_t Take(size_t bytes, double now) {
    constexpr int kCandidates = 16;  // Bounds the search on graphs with many stretches that are still busy.
    auto candidate = by_size_.lower_bound({bytes, 0});
    for (int tried = 0; candidate != by_size_.end() && tried < kCandidates; ++candidate, ++tried) {
      const size_t offset = candidate->second;
      if (by_offset_.at(offset).free_from > now) continue;
      const Stretch stretch = Remove(offset);
      if (stretch.bytes > bytes) Insert(offset + bytes, {stretch.bytes - bytes, stretch.free_from});
      return offset;
    }
    size_t offset = top_;
    if (!by_offset_.empty()) {
      const auto [last_offset, last] = *by_offset_.rbegin();
      if (last_offset + last.bytes == top_ && last.bytes < bytes && last.free_from <= now)
        offset -= Remove(last_offset).bytes;
    }
    top_ = offset + bytes;
    return offset;
  }

  void Give(size_t offset, size_t bytes, double free_from) {
    Stretch merged{bytes, free_from};
    const auto absorb = [&](size_t neighbour_offset) {
      const Stretch neighbour = Remove(neighbour_offset);
      merged = {merged.bytes + neighbour.bytes, std::max(merged.free_from, neighbour.free_from)};
      offset = std::min(offset, neighbour_offset);
    };
    if (by_offset_.contains(offset + bytes)) absorb(offset + bytes);
    if (auto before = by_offset_.lower_bound(offset); before != by_offset_.begin()) {
      --before;
      if (before->first + before->second.bytes == offset) absorb(before->first);
    }
    Insert(offset, merged);
  }

 private:
  struct Stretch {
    size_t bytes;
    double free_from;
  };

  void Insert(size_t offset, Stretch stretch) {
    by_offset_.emplace(offset, stretch);
    by_size_.emplace(stretch.bytes, offset);
  }

  Stretch Remove(size_t offset) {
    const Stretch stretch = by_offset_.extract(offset).mapped();
    by_size_.erase({stretch.bytes, offset});
    return stretch;
  }

  std::map<size_t, Stretch> by_offset_;
  std::set<std::pair<size_t, size_t>> by_size_;
  size_t top_ = 0;
};

// Which buffer was last in each part of the arena.
class Tenancy {
 public:
  // Calls `evict` with each buffer that was last in some part of [begin, end).
  void MoveIn(int buffer, size_t begin, size_t end, FunctionRef<void(int)> evict) {
    SplitAt(begin);
    SplitAt(end);
    const auto first = tenant_from_.find(begin);
    const auto last = tenant_from_.find(end);
    for (auto part = first; part != last; ++part) {
      if (part->second >= 0) evict(part->second);
    }
    tenant_from_.erase(std::next(first), last);
    first->second = buffer;
  }

 private:
  void SplitAt(size_t offset) { tenant_from_.emplace(offset, std::prev(tenant_from_.upper_bound(offset))->second); }

  std::map<size_t, int> tenant_from_ = {{0, -1}};
};

class Planner {
 public:
  Planner(const CompiledGraph& compiled, std::span<const TensorType> types, const Fusions& fusions,
          std::span<const Lodging> lodgings, std::span<const double> node_ns, std::span<const Edge> edges)
      : compiled_(compiled),
        buffers_(compiled.dependencies.buffers),
        buffer_of_(compiled.dependencies.buffer_of),
        types_(types),
        fusions_(fusions),
        lodgings_(lodgings),
        node_ns_(node_ns),
        lives_(buffers_.size()),
        last_edge_to_(node_ns.size(), -1) {
    if (parallel()) finishes_ = EarliestFinishes(node_ns, edges);
    plan_.offsets.resize(buffers_.size());
    for (int buffer = 0; buffer < std::ssize(buffers_); ++buffer) {
      int& last_user = lives_[lodgings[buffer].host].last_user;
      for (const int user : buffers_[buffer].users) last_user = std::max(last_user, fusions.RunsAt(user));
    }
  }

  MemoryPlan Run() {
    for (int buffer = 0; buffer < std::ssize(buffers_); ++buffer) {
      if (buffers_[buffer].is_kept && BytesOf(buffer) > 0)
        plan_.offsets[buffer] = ArenaOf(buffer).free.Take(BytesOf(buffer), 0);
    }
    for (int node = 0; node < std::ssize(compiled_.steps); ++node) {
      if (fusions_.RunsAt(node) != node) continue;
      ForEachHostUsedAt(node, [&](int buffer) {
        if (!std::exchange(lives_[buffer].is_placed, true)) Place(buffer, node);
      });
      ForEachHostUsedAt(node, [&](int buffer) {
        if (lives_[buffer].last_user != node || std::exchange(lives_[buffer].is_over, true)) return;
        ArenaOf(buffer).free.Give(plan_.offsets[buffer], BytesOf(buffer), FreeFrom(buffer, -1));
      });
    }
    for (int buffer = 0; buffer < std::ssize(buffers_); ++buffer) {
      const Lodging& lodging = lodgings_[buffer];
      plan_.hosts.push_back(lodging.result >= 0 ? -1 : lodging.host);
      if (lodging.host != buffer) plan_.offsets[buffer] = plan_.offsets[lodging.host] + lodging.offset;
      if (lodging.result >= 0) plan_.in_results.push_back({buffer, lodging.result, SpentFeed(buffer)});
    }
    plan_.host_bytes = host_.free.arena_bytes();
    plan_.arena_bytes = plan_.host_bytes + device_.free.arena_bytes();
    for (int buffer = 0; buffer < std::ssize(buffers_); ++buffer) {
      if (IsOnDevice(buffer)) plan_.offsets[buffer] += plan_.host_bytes;
    }
    return std::move(plan_);
  }

 private:
  // Of a buffer and its guests.
  struct Life {
    int last_user = -1;
    bool is_placed = false;
    bool is_over = false;  // Given back, or handed on to the output that overwrites it.
  };

  struct Arena {
    FreeList free;
    Tenancy tenancy;
  };

  bool IsOnDevice(int buffer) const { return compiled_.graph.values[buffers_[buffer].values[0]].on_device; }
  Arena& ArenaOf(int buffer) { return IsOnDevice(buffer) ? device_ : host_; }

  void ForEachHostUsedAt(int node, FunctionRef<void(int)> visit) const {
    for (const int member : fusions_.NodesAt(node)) {
      for (const int buffer : compiled_.steps[member].temporaries) {
        if (IsPassing(buffer)) visit(lodgings_[buffer].host);
      }
    }
  }

  bool parallel() const { return !node_ns_.empty(); }

  size_t BytesOf(int buffer) const {
    constexpr int64_t kDeviceAlignment = 256;  // NVIDIA's libraries choose their best kernels only with this.
    return RoundUp(static_cast<int64_t>(types_[buffers_[buffer].values[0]].bytes()),
                   IsOnDevice(buffer) ? kDeviceAlignment : kCacheLineBytes);
  }

  // Whether it takes space in the arena, and for a part of the run only.
  bool IsPassing(int buffer) const {
    return !buffers_[buffer].is_kept && BytesOf(buffer) > 0 && !fusions_.Hides(buffer) && lodgings_[buffer].result < 0;
  }

  // The margin absorbs the rounding in the subtraction.
  double StartOf(int node) const { return parallel() ? finishes_[node] - node_ns_[node] + 1e-3 : 0; }

  double FreeFrom(int buffer, int ignored_user) const {
    double latest = 0;
    for (const int user : buffers_[buffer].users) {
      if (parallel() && fusions_.RunsAt(user) != ignored_user)
        latest = std::max(latest, finishes_[fusions_.RunsAt(user)]);
    }
    return latest;
  }

  void Place(int buffer, int node) {
    const int overwritten = InputToOverwrite(buffer, node);
    if (overwritten >= 0) lives_[overwritten].is_over = true;
    const size_t offset =
        overwritten >= 0 ? plan_.offsets[overwritten] : ArenaOf(buffer).free.Take(BytesOf(buffer), StartOf(node));
    plan_.offsets[buffer] = offset;
    if (!parallel()) return;
    ArenaOf(buffer).tenancy.MoveIn(buffer, offset, offset + BytesOf(buffer), [&](int previous) {
      const std::vector<int>& users = buffers_[previous].users;
      // Its readers follow its writer, so the writer needs an edge only if it has none.
      for (const int reader : std::span(users).subspan(users.size() > 1 ? 1 : 0)) {
        const int user = fusions_.RunsAt(reader);
        if (user != node && std::exchange(last_edge_to_[user], node) != node) {
          plan_.reuse_edges.push_back({user, node, Edge::Kind::kReuse});
        }
      }
    });
  }

  // The input that `buffer` may overwrite, among those that `is_spent` accepts and that the step reads only once.
  int InputInPlace(int buffer, int index, FunctionRef<bool(int)> is_spent) const {
    const Node& node = compiled_.graph.nodes[index];
    for (const InPlace& pair : node.def->in_place) {
      if (node.inputs[pair.input].empty() || node.outputs[pair.output].empty()) continue;
      const ValueId input = node.inputs[pair.input][0];
      const ValueId output = node.outputs[pair.output][0];
      const int candidate = buffer_of_[input];
      if (buffer_of_[output] != buffer || types_[input] != types_[output] || !is_spent(candidate)) continue;
      int reads = 0;
      for (const int member : fusions_.NodesAt(index)) {
        compiled_.graph.nodes[member].ForEachRead(
            [&](ValueId value) { reads += buffer_of_[value] == candidate ? 1 : 0; });
      }
      if (reads == 1) return candidate;
    }
    return -1;
  }

  int InputToOverwrite(int buffer, int node) const {
    return InputInPlace(buffer, node, [&](int input) {
      return buffers_[input].kind == ValueKind::kTemporary && IsPassing(input) && lodgings_[input].host == input &&
             !lodgings_[input].has_guests && lives_[input].last_user == node && !lives_[input].is_over &&
             FreeFrom(input, node) <= StartOf(node);
    });
  }

  int SpentFeed(int buffer) const {
    if (lodgings_[buffer].host != buffer || lodgings_[buffer].has_guests) return -1;
    const int feed = InputInPlace(buffer, buffers_[buffer].users.front(), [&](int input) {
      return buffers_[input].kind == ValueKind::kFeed && buffers_[input].users.size() == 1;
    });
    return feed < 0 ? -1 : compiled_.graph.values[buffers_[feed].values[0]].position;
  }

  const CompiledGraph& compiled_;
  const std::vector<Buffer>& buffers_;
  const std::vector<int>& buffer_of_;
  const std::span<const TensorType> types_;
  const Fusions& fusions_;
  const std::span<const Lodging> lodgings_;
  const std::span<const double> node_ns_;
  std::vector<double> finishes_;
  std::vector<Life> lives_;
  std::vector<int> last_edge_to_;
  Arena host_;
  Arena device_;
  MemoryPlan plan_;
};

}  // namespace

MemoryPlan PlanMemory(const CompiledGraph& compiled, std::span<const TensorType> types, const Fusions& fusions,
                      std::span<const Lodging> lodgings, std::span<const double> node_ns, std::span<const Edge> edges) {
  return Planner(compiled, types, fusions, lodgings, node_ns, edges).Run();
}

}  // namespace scull::core
