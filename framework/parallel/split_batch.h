// Divides a batch among the places and ranks of a data-parallel step.
#pragma once

#include <span>
#include <vector>

#include "framework/compiler/graph/build_graph.h"

namespace scull::core {

// Some consecutive samples of a batch, in its memory.
struct BatchShard {
  std::vector<TensorView> feeds;
  int64_t samples = 0;
  bool is_padding = false;  // There were too few samples to give it one, so it repeats the first and must not count.
  std::vector<size_t> split_feeds;  // The others, such as a learning rate, go whole to each shard.
};

// `feeds` are those of the request. Throws if they are not of one batch.
BatchShard WholeBatch(const Request& request, std::span<const TensorView> feeds);

// Shards are as in Paddle, of the size rounded up, unless that would leave one empty. A sample is an outermost sequence
// or else a row.
BatchShard ShardOf(const BatchShard& batch, int index, int count);

}  // namespace scull::core
