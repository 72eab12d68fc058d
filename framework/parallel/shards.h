// Divides a batch among the places and ranks of a data-parallel step, and puts their results together again.
#pragma once

#include <span>
#include <vector>

#include "framework/compiler/graph/build_graph.h"
#include "platform/collective/communicator.h"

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

using Results = std::vector<Tensor>;

// As Paddle does: each fetch of all places end to end on axis 0, so that N places give N losses.
void JoinPlaces(const Request& request, std::span<const Results> by_place, Results& joined);

// Gives every rank the results that one process would have had, so that a script needs no change for mpirun, and all
// ranks take the same turns in it.
class RankMerger {
 public:
  explicit RankMerger(const Request& request);

  // `share` is of the batch. Returns false, and merges nothing, if that is 0 on all ranks.
  bool Merge(Communicator& ranks, double share, Results& results) const;

 private:
  struct Rule {
    std::string name;
    bool is_shared = false;  // Such as a parameter, or its gradient.
    bool is_sum = false;
    bool has_open_size = false;
  };

  static Tensor Combine(const Rule& rule, std::span<const Tensor* const> parts, std::span<const double> shares);

  std::vector<Rule> rules_;
};

}  // namespace scull::core
