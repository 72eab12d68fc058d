// Lets an op make its output a tile at a time, so that the ops of a fusion group can pass tiles along in the cache.
#pragma once

#include "framework/op/op_context.h"
#include "platform/arithmetic.h"

namespace scull::core {

// The elements [begin, end) of a tensor, in the order of its memory.
struct Tile {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

// It is used where the op has one output, of float32, which is dense and not empty.
struct TileRule {
  // Tiles begin at multiples of this, and end at one or at the end. 0 if there can be no tiles.
  int64_t (*grain)(const OpContext& ctx);
  // What a tile needs of an input. Weights are packed whole, and sizes are known already, so neither is asked about.
  Tile (*reads)(const OpContext& ctx, int slot, int index, Tile tile);
  // Operands are addressed as if they were whole, but only those tiles of them may be touched.
  void (*run)(const KernelContext& ctx, Tile tile);
  bool is_elementwise = false;  // If all of a group are, its tiles are sized for the first-level cache.
};

inline Tile WholeInput(const OpContext& ctx, int slot, int index = 0) {
  return {0, ctx.InputShape(slot, index).numel()};
}

// For an input with as many equal parts as the output has of `unit` elements, each of which needs its own.
inline Tile MatchingParts(const OpContext& ctx, int slot, int index, Tile tile, int64_t unit) {
  const int64_t input_unit = ctx.InputShape(slot, index).numel() / (ctx.OutputShape(0).numel() / unit);
  return {tile.begin / unit * input_unit, CeilDiv(tile.end, unit) * input_unit};
}

// The grain and the reads of element-wise ops, whose other inputs are single numbers.
inline int64_t CacheLineOfFloats(const OpContext& /*ctx*/) { return kCacheLineBytes / sizeof(float); }
inline Tile SameElements(const OpContext& ctx, int slot, int index, Tile tile) {
  const Tile whole = WholeInput(ctx, slot, index);
  return whole.size() == 1 ? whole : tile;
}

constexpr TileRule ElementwiseTiles(decltype(TileRule::run) run, decltype(TileRule::reads) reads = SameElements) {
  return {CacheLineOfFloats, reads, run, /*is_elementwise=*/true};
}

}  // namespace scull::core
