#include "framework/executor/memory_plan.h"

#include <algorithm>
#include <map>
#include <set>

#include "framework/executor/schedule.h"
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
  Planner(const CompiledGraph& compiled, std::span<const TensorType> types, std::span<const double> node_ns)
      : compiled_(compiled),
        buffers_(compiled.dependencies.buffers),
        buffer_of_(compiled.dependencies.buffer_of),
        types_(types),
        node_ns_(node_ns),
        handed_on_(buffers_.size()),
        last_edge_to_(node_ns.size(), -1) {
    if (parallel()) finishes_ = EarliestFinishes(node_ns, compiled.dependencies.edges);
    plan_.offsets.resize(buffers_.size());
  }

  MemoryPlan Run() {
    for (int buffer = 0; buffer < std::ssize(buffers_); ++buffer) {
      if (buffers_[buffer].is_kept && BytesOf(buffer) > 0) plan_.offsets[buffer] = free_.Take(BytesOf(buffer), 0);
    }
    for (int node = 0; node < std::ssize(compiled_.steps); ++node) {
      const std::vector<int>& used = compiled_.steps[node].temporaries;
      for (const int buffer : used) {
        if (buffers_[buffer].users.front() == node && IsPassing(buffer)) Place(buffer, node);
      }
      for (const int buffer : used) {
        if (buffers_[buffer].users.back() != node || !IsPassing(buffer) || handed_on_[buffer]) continue;
        free_.Give(plan_.offsets[buffer], BytesOf(buffer), FreeFrom(buffer, -1));
      }
    }
    plan_.arena_bytes = free_.arena_bytes();
    return std::move(plan_);
  }

 private:
  bool parallel() const { return !node_ns_.empty(); }

  size_t BytesOf(int buffer) const {
    return RoundUp(static_cast<int64_t>(types_[buffers_[buffer].values[0]].bytes()), kCacheLineBytes);
  }

  // Whether it takes space for a part of the run only.
  bool IsPassing(int buffer) const { return !buffers_[buffer].is_kept && BytesOf(buffer) > 0; }

  // The margin absorbs the rounding in the subtraction.
  double StartOf(int node) const { return parallel() ? finishes_[node] - node_ns_[node] + 1e-3 : 0; }

  double FreeFrom(int buffer, int ignored_user) const {
    double latest = 0;
    for (const int user : buffers_[buffer].users) {
      if (parallel() && user != ignored_user) latest = std::max(latest, finishes_[user]);
    }
    return latest;
  }

  void Place(int buffer, int node) {
    const int overwritten = InputToOverwrite(buffer, node);
    if (overwritten >= 0) handed_on_[overwritten] = true;
    const size_t offset = overwritten >= 0 ? plan_.offsets[overwritten] : free_.Take(BytesOf(buffer), StartOf(node));
    plan_.offsets[buffer] = offset;
    if (!parallel()) return;
    tenancy_.MoveIn(buffer, offset, offset + BytesOf(buffer), [&](int previous) {
      const std::vector<int>& users = buffers_[previous].users;
      // Its readers follow its writer, so the writer needs an edge only if it has none.
      for (const int user : std::span(users).subspan(users.size() > 1 ? 1 : 0)) {
        if (user != node && std::exchange(last_edge_to_[user], node) != node) {
          plan_.reuse_edges.push_back({user, node, Edge::Kind::kReuse});
        }
      }
    });
  }

  int InputToOverwrite(int buffer, int index) const {
    const Node& node = compiled_.graph.nodes[index];
    for (const InPlace& pair : node.def->in_place) {
      if (node.inputs[pair.input].empty() || node.outputs[pair.output].empty()) continue;
      const ValueId input = node.inputs[pair.input][0];
      const ValueId output = node.outputs[pair.output][0];
      const int candidate = buffer_of_[input];
      if (buffer_of_[output] != buffer || types_[input] != types_[output] || handed_on_[candidate]) continue;
      if (buffers_[candidate].kind != ValueKind::kTemporary || buffers_[candidate].users.back() != index) continue;
      if (!IsPassing(candidate)) continue;
      int reads = 0;
      node.ForEachRead([&](ValueId value) { reads += buffer_of_[value] == candidate ? 1 : 0; });
      if (reads == 1 && FreeFrom(candidate, index) <= StartOf(index)) return candidate;
    }
    return -1;
  }

  const CompiledGraph& compiled_;
  const std::vector<Buffer>& buffers_;
  const std::vector<int>& buffer_of_;
  const std::span<const TensorType> types_;
  const std::span<const double> node_ns_;
  std::vector<double> finishes_;
  std::vector<bool> handed_on_;  // To the output that overwrites it.
  std::vector<int> last_edge_to_;
  FreeList free_;
  Tenancy tenancy_;
  MemoryPlan plan_;
};

}  // namespace

MemoryPlan PlanMemory(const CompiledGraph& compiled, std::span<const TensorType> types,
                      std::span<const double> node_ns) {
  return Planner(compiled, types, node_ns).Run();
}

}  // namespace scull::core
