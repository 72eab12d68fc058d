// Each thread makes its share of the last output a tile at a time. It works back from the tile to what each link must
// add to its window, and then runs the links forwards. What the next tile reads again stays in the windows.
#include "framework/runtime/tiled_run.h"

#include <cstring>

#include "framework/op/tile_rule.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace {

// The part of a link's output that exists.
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

// Links run on one thread, so a thread is never in two chains at once.
thread_local std::array<Window, Chain::kMostLinks> windows;

class ShareRun {
 public:
  ShareRun(const Binding& binding, const Chain& chain, void* const* data, const PackedByLink& packed)
      : binding_(binding), links_(chain.links), packed_(packed), data_(std::ssize(binding.inferred.types)) {
    for (size_t link = 0; link < links_.size(); ++link) {
      const auto copy = [&](ValueId value) { data_.data()[value] = data[value]; };
      NodeOf(link).ForEachInput(copy);
      NodeOf(link).ForEachOutput(copy);
      windows[link].Clear();
    }
  }

  void MakeTile(Tile last, FunctionRef<void(int, const Error&)> on_error) {
    const std::array<Tile, Chain::kMostLinks> missing = WorkBackFrom(last);
    Team alone;
    const KernelContext::Place place{.team = &alone};
    for (size_t link = 0; link < links_.size(); ++link) {
      if (missing[link].size() == 0) continue;
      if (link + 1 < links_.size()) {
        void* origin = windows[link].Slide();
        for (const ValueId value : binding_.compiled->dependencies.buffers[links_[link].buffer].values)
          data_.data()[value] = origin;
      }
      try {
        NodeOf(link).def->tiles->run({Context(link), data_.data(), place, packed_[link]}, missing[link]);
      } catch (const Error& error) {
        on_error(links_[link].node, error);
      }
    }
  }

 private:
  const Node& NodeOf(size_t link) const { return binding_.compiled->graph.nodes[links_[link].node]; }
  OpContext Context(size_t link) const {
    return {NodeOf(link), binding_.inferred.types.data(), binding_.inferred.plans[links_[link].node]};
  }

  std::array<Tile, Chain::kMostLinks> WorkBackFrom(Tile last) const {
    std::array<Tile, Chain::kMostLinks> tiles;  // What a link's readers want, and then what it must make.
    tiles[links_.size() - 1] = last;
    for (size_t link = links_.size(); link-- > 0;) {
      Tile& tile = tiles[link];
      const int64_t grain = links_[link].grain;
      if (tile.size() > 0 && link + 1 < links_.size()) {
        tile =
            windows[link].Want({tile.begin / grain * grain, std::min(RoundUp(tile.end, grain), links_[link].elements)});
      }
      if (tile.size() == 0) continue;
      for (const Chain::Source& source : links_[link].sources) {
        const Tile read = NodeOf(link).def->tiles->reads(Context(link), source.slot, source.index, tile);
        Tile& wanted = tiles[source.link];
        if (read.size() == 0) continue;
        wanted = wanted.size() == 0 ? read : Tile{std::min(wanted.begin, read.begin), std::max(wanted.end, read.end)};
      }
    }
    return tiles;
  }

  const Binding& binding_;
  const std::vector<Chain::Link>& links_;
  const PackedByLink& packed_;
  const Scratch<void*> data_;  // By value, and set for the chain's own alone.
};

}  // namespace

void RunChain(const Binding& binding, const Chain& chain, void* const* data, const PackedByLink& packed, Team& team,
              FunctionRef<void(int, const Error&)> on_error) {
  const Chain::Link& last = chain.links.back();
  const int64_t grains = CeilDiv(last.elements, last.grain);
  // A chain's values are large, so any share is worth a thread.
  team.ParallelFor(chain.shares, 8 * kSmallestShardNs, [&](int64_t first_share, int64_t end_share) {
    ShareRun run(binding, chain, data, packed);
    const int64_t end = grains * end_share / chain.shares;
    for (int64_t begin = grains * first_share / chain.shares, count = 0; begin < end; begin += count) {
      count = CeilDiv(end - begin, CeilDiv(end - begin, chain.tile_grains));
      run.MakeTile({begin * last.grain, std::min((begin + count) * last.grain, last.elements)}, on_error);
    }
  });
}

}  // namespace scull::core
