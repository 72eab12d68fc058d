#include <algorithm>
#include <map>
#include <set>

#include "framework/compiler/specialize/specialize.h"
#include "platform/arithmetic.h"

namespace scull::core {
namespace {

// The arena's free stretches, each with the time from which it is expected to be free.
class FreeList {
 public:
  size_t top() const { return top_; }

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
    const auto merge = [&](size_t neighbour_offset) {
      const Stretch neighbour = Remove(neighbour_offset);
      merged = {merged.bytes + neighbour.bytes, std::max(merged.free_from, neighbour.free_from)};
      offset = std::min(offset, neighbour_offset);
    };
    if (by_offset_.contains(offset + bytes)) merge(offset + bytes);
    if (auto before = by_offset_.lower_bound(offset); before != by_offset_.begin()) {
      --before;
      if (before->first + before->second.bytes == offset) merge(before->first);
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
class LastUsers {
 public:
  // Calls `evict` with each buffer that was last in some part of [begin, end).
  void Replace(int buffer, size_t begin, size_t end, FunctionRef<void(int)> evict) {
    SplitAt(begin);
    SplitAt(end);
    const auto first = user_from_.find(begin);
    const auto last = user_from_.find(end);
    for (auto part = first; part != last; ++part) {
      if (part->second >= 0) evict(part->second);
    }
    user_from_.erase(std::next(first), last);
    first->second = buffer;
  }

 private:
  void SplitAt(size_t offset) { user_from_.emplace(offset, std::prev(user_from_.upper_bound(offset))->second); }

  std::map<size_t, int> user_from_ = {{0, -1}};
};

class MemoryPlanner {
 public:
  MemoryPlanner(Plan& plan, std::span<const double> instruction_ns)
      : plan_(plan),
        common_(*plan.common),
        locations_(plan.locations),
        instruction_ns_(instruction_ns),
        lives_(locations_.size()),
        last_edge_to_(instruction_ns.size(), -1) {
    if (parallel()) finishes_ = EarliestFinishes(instruction_ns, plan.edges);
    for (size_t buffer = 0; buffer < locations_.size(); ++buffer) {
      int& last_user = lives_[locations_[buffer].base].last_user;
      for (const int user : common_.buffers[buffer].users) last_user = std::max(last_user, plan.instruction_of[user]);
    }
  }

  void Run() {
    for (int buffer = 0; buffer < std::ssize(locations_); ++buffer) {
      if (common_.buffers[buffer].is_kept && BytesOf(buffer) > 0)
        locations_[buffer].offset = RegionOf(buffer).free.Take(BytesOf(buffer), 0);
    }
    for (int index = 0; index < std::ssize(plan_.instructions); ++index) {
      ForEachBaseUsedBy(index, [&](int buffer) {
        if (!std::exchange(lives_[buffer].is_placed, true)) Place(buffer, index);
      });
      ForEachBaseUsedBy(index, [&](int buffer) {
        if (lives_[buffer].last_user != index || std::exchange(lives_[buffer].is_over, true)) return;
        RegionOf(buffer).free.Give(locations_[buffer].offset, BytesOf(buffer), FreeFrom(buffer, -1));
      });
    }
    for (int buffer = 0; buffer < std::ssize(locations_); ++buffer) {
      Location& location = locations_[buffer];
      if (location.base != buffer) location.offset += locations_[location.base].offset;
      if (location.region == Location::kResult) location.spent_feed = SpentFeed(buffer);
    }
    for (size_t region = 0; region < regions_.size(); ++region)
      plan_.region_bytes[region] = regions_[region].free.top();
  }

 private:
  // Of a base buffer and its aliases.
  struct Life {
    int last_user = -1;
    bool is_placed = false;
    bool is_over = false;  // Given back, or handed on to the output that overwrites it.
  };

  struct Region {
    FreeList free;
    LastUsers last_users;
  };

  bool parallel() const { return !instruction_ns_.empty(); }
  Region& RegionOf(int buffer) { return regions_[locations_[buffer].region]; }

  size_t BytesOf(int buffer) const {
    constexpr int64_t kDeviceAlignment = 256;  // NVIDIA's libraries choose their best kernels only with this.
    return RoundUp(static_cast<int64_t>(plan_.BytesOf(buffer)),
                   locations_[buffer].region == Location::kDeviceArena ? kDeviceAlignment : kCacheLineBytes);
  }

  // Whether it takes space in an arena, and for a part of the run only.
  bool IsPassing(int buffer) const {
    return common_.buffers[buffer].kind == ValueKind::kTemporary && !common_.buffers[buffer].is_kept &&
           !locations_[buffer].is_hidden && locations_[buffer].region < Location::kResult && BytesOf(buffer) > 0;
  }

  void ForEachBaseUsedBy(int instruction, FunctionRef<void(int)> visit) const {
    const auto use = [&](ValueId value) {
      if (const int buffer = common_.buffer_of[value]; IsPassing(buffer)) visit(locations_[buffer].base);
    };
    for (const int call : plan_.CallsOf(instruction)) {
      common_.calls[call].ForEachRead(use);
      std::ranges::for_each(common_.calls[call].outputs.all(), use);
    }
  }

  // The margin absorbs the rounding in the subtraction.
  double StartOf(int index) const { return parallel() ? finishes_[index] - instruction_ns_[index] + 1e-3 : 0; }

  double FreeFrom(int buffer, int ignored_instruction) const {
    double latest = 0;
    for (const int user : common_.buffers[buffer].users) {
      if (parallel() && plan_.instruction_of[user] != ignored_instruction)
        latest = std::max(latest, finishes_[plan_.instruction_of[user]]);
    }
    return latest;
  }

  void Place(int buffer, int index) {
    const int overwritten = InputInPlace(buffer, plan_.instructions[index].call, [&](int input) {
      return IsPassing(input) && locations_[input].base == input && !locations_[input].has_aliases &&
             lives_[input].last_user == index && !lives_[input].is_over && FreeFrom(input, index) <= StartOf(index);
    });
    if (overwritten >= 0) lives_[overwritten].is_over = true;
    const size_t offset = locations_[buffer].offset =
        overwritten >= 0 ? locations_[overwritten].offset : RegionOf(buffer).free.Take(BytesOf(buffer), StartOf(index));
    if (!parallel()) return;
    RegionOf(buffer).last_users.Replace(buffer, offset, offset + BytesOf(buffer), [&](int previous) {
      const std::span<const int> users = common_.buffers[previous].users;
      // Its readers follow its writer, so the writer needs an edge only if it has none.
      for (const int reader : std::span(users).subspan(users.size() > 1 ? 1 : 0)) {
        const int from = plan_.instruction_of[reader];
        if (from != index && std::exchange(last_edge_to_[from], index) != index)
          plan_.edges.push_back({from, index, Edge::kReuse});
      }
    });
  }

  // The input that `buffer` may overwrite, among those that `is_spent` accepts and that the instruction reads once.
  int InputInPlace(int buffer, int writer, FunctionRef<bool(int)> is_spent) const {
    const Call& call = common_.calls[writer];
    const std::vector<TensorType>& types = plan_.inferred.types;
    for (const InPlace& pair : call.def->in_place) {
      if (call.inputs[pair.input].empty() || call.outputs[pair.output].empty()) continue;
      const ValueId input = call.inputs[pair.input][0];
      const ValueId output = call.outputs[pair.output][0];
      const int candidate = common_.buffer_of[input];
      if (common_.buffer_of[output] != buffer || types[input] != types[output] || !is_spent(candidate)) continue;
      int reads = 0;
      for (const int member : plan_.CallsOf(plan_.instruction_of[writer]))
        common_.calls[member].ForEachRead([&](ValueId value) { reads += common_.buffer_of[value] == candidate; });
      if (reads == 1) return candidate;
    }
    return -1;
  }

  int SpentFeed(int buffer) const {
    if (locations_[buffer].base != buffer || locations_[buffer].has_aliases) return -1;
    const int feed = InputInPlace(buffer, common_.buffers[buffer].users.front(), [&](int input) {
      return common_.buffers[input].kind == ValueKind::kFeed && common_.buffers[input].users.size() == 1;
    });
    return feed < 0 ? -1 : common_.ValueIn(feed).position;
  }

  Plan& plan_;
  const PlanTemplate& common_;
  std::vector<Location>& locations_;
  const std::span<const double> instruction_ns_;
  std::vector<double> finishes_;
  std::vector<Life> lives_;
  std::vector<int> last_edge_to_;
  std::array<Region, 3> regions_;
};

}  // namespace

void PlanMemory(Plan& plan, std::span<const double> instruction_ns) { MemoryPlanner(plan, instruction_ns).Run(); }

}  // namespace scull::core
