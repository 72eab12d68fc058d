// How the kernels of a fusion group run.
//
// In a tiled group, each thread makes its shard of the last output a tile at a time. It works back from that tile to
// what each stage must add to its window, and then runs the stages forwards. What the next tile reads again stays.
#include <cstring>

#include "framework/op/tile_rule.h"
#include "framework/runtime/runner.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace {

// The part of a stage's output that exists.
class Window {
 public:
  void Clear() { held_ = {}; }

  // Returns what has to be made for the window to hold `wanted`.
  Tile Want(Tile wanted) {
    if (wanted.begin < held_.begin || wanted.begin > held_.end) held_ = {wanted.begin, wanted.begin};
    wanted_ = wanted;
    return {held_.end, std::max(wanted.end, held_.end)};
  }

  // Makes room for that, and returns where the whole tensor would begin.
  void* Slide() {
    const size_t bytes = wanted_.size() * sizeof(float);
    Memory larger = bytes > memory_.bytes() ? Memory(bytes) : Memory();
    if (held_.end > wanted_.begin) {
      std::memmove(larger.data() != nullptr ? larger.data() : memory_.data(),
                   memory_.data<float>() + (wanted_.begin - held_.begin), (held_.end - wanted_.begin) * sizeof(float));
    }
    if (larger.data() != nullptr) memory_ = std::move(larger);
    held_ = wanted_;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it lies outside the allocation, where pointer arithmetic may not go.
    return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(memory_.data()) - held_.begin * sizeof(float));
  }

 private:
  Memory memory_;
  Tile held_;
  Tile wanted_;
};

using TileByStage = std::array<Tile, FusionGroup::kMostStages>;

// What each stage must make so that the last can make `last`.
TileByStage WorkBackFrom(Tile last, const Plan& plan, const FusionGroup& group, std::span<Window> windows) {
  TileByStage tiles;  // At first what a stage's readers want.
  tiles[group.stages.size() - 1] = last;
  for (size_t index = group.stages.size(); index-- > 0;) {
    const FusionGroup::Stage& stage = group.stages[index];
    Tile& tile = tiles[index];
    if (tile.size() > 0 && index + 1 < group.stages.size()) {
      tile = windows[index].Want(
          {tile.begin / stage.grain * stage.grain, std::min(RoundUp(tile.end, stage.grain), stage.elements)});
    }
    if (tile.size() == 0) continue;
    const TileRule& rule = *plan.common->calls[stage.call].def->tiles;
    for (const FusionGroup::Source& source : stage.sources) {
      const Tile read = rule.reads(plan.ContextOf(stage.call), source.slot, source.index, tile);
      Tile& wanted = tiles[source.stage];
      if (read.size() == 0) continue;
      wanted = wanted.size() == 0 ? read : Tile{std::min(wanted.begin, read.begin), std::max(wanted.end, read.end)};
    }
  }
  return tiles;
}

}  // namespace

void Runner::RunTiles(const FusionGroup& group, int64_t first_shard, int64_t end_shard) {
  // Stages run on one thread, so a thread is never in two groups at once.
  thread_local std::vector<Window> windows(FusionGroup::kMostStages);
  for (Window& window : windows) window.Clear();
  const Scratch<void*> addresses(std::ssize(types_));  // By value, and set for the group's own alone.
  void** const data = addresses.data();
  for (const FusionGroup::Stage& stage : group.stages) {
    for (const Operands& operands : {calls_[stage.call].inputs, calls_[stage.call].outputs}) {
      for (const ValueId value : operands.all()) data[value] = data_[value];
    }
  }
  Team alone;
  const KernelContext::Place place{.team = &alone};
  const FusionGroup::Stage& last = group.stages.back();
  const int64_t grains = CeilDiv(last.elements, last.grain);
  const int64_t end = grains * end_shard / group.shards;
  for (int64_t begin = grains * first_shard / group.shards, count = 0; begin < end; begin += count) {
    count = CeilDiv(end - begin, CeilDiv(end - begin, group.tile_grains));
    const TileByStage tiles = WorkBackFrom({begin * last.grain, std::min((begin + count) * last.grain, last.elements)},
                                           plan_, group, windows);
    for (size_t index = 0; index < group.stages.size(); ++index) {
      const FusionGroup::Stage& stage = group.stages[index];
      if (tiles[index].size() == 0) continue;
      if (&stage != &last) {
        void* origin = windows[index].Slide();
        for (const ValueId value : plan_.common->buffers[stage.buffer].values) data[value] = origin;
      }
      Invoke(stage.call, data, place,
             [&](const KernelContext& ctx) { calls_[stage.call].def->tiles->run(ctx, tiles[index]); });
    }
  }
}

void Runner::RunGroup(const FusionGroup& group) {
  if (group.kind == FusionGroup::kTiled) {
    // Such a group's values are large, so any shard is worth a thread.
    workspace_.team.ParallelFor(group.shards, 8 * kSmallestShardNs,
                                [&](int64_t begin, int64_t end) { RunTiles(group, begin, end); });
  } else if (group.kind == FusionGroup::kOneLaunch) {
    std::any launch;
    for (size_t index = 0; index < group.calls.size(); ++index) {
      const int call = group.calls[index];
      unsigned chained = 0;
      if (!group.stages.empty()) {
        for (const FusionGroup::Source& source : group.stages[index].sources) chained |= 1U << source.slot;
      }
      Invoke(call, data_, place_,
             [&](const KernelContext& ctx) { KernelOf(call).join(ctx, chained, call == group.calls.back(), launch); });
    }
  } else {
    // Long calls use all threads in turn, and the short ones are dealt out.
    double short_ns = 0;
    for (const int call : group.calls)
      IsShort(plan_.call_ns[call]) ? void(short_ns += plan_.call_ns[call]) : Compute(call);
    const int64_t count = std::ssize(group.calls);
    workspace_.team.ParallelFor(count, short_ns / static_cast<double>(count), [&](int64_t begin, int64_t end) {
      for (const int call : std::span(group.calls).subspan(begin, end - begin)) {
        if (IsShort(plan_.call_ns[call])) Compute(call);
      }
    });
  }
}

}  // namespace scull::core
