// Runs each step on shards of its batch, with an Executor for each place. With one place and no ranks it is just that
// executor. Otherwise callers take turns.
#pragma once

#include <list>
#include <memory>
#include <vector>

#include "framework/executor/executor.h"
#include "framework/parallel/shards.h"
#include "platform/collective/ranks.h"
#include "platform/collective/replica.h"

namespace scull::core {

class PlaceGroup;
struct BatchShard;

inline constexpr int kMostPlaces = 256;

struct Places {
  std::vector<std::shared_ptr<Device>> devices = {nullptr};  // One for each place, and null for the CPU.
  Ranks* ranks = nullptr;                                    // If set, each has these places.
  LossWeights weights = LossWeights::kByLoss;
};

class ParallelExecutor {
 public:
  using Feeds = std::span<const TensorView>;

  // The options' threads are those of all places together.
  ParallelExecutor(const OpRegistry& registry, Scope& scope, const ExecutorOptions& options, Places places);
  ~ParallelExecutor();

  int place_count() const { return static_cast<int>(executors_.size()); }

  // As Executor's. Several places' results are joined.
  void Run(const Request& request, Feeds feeds, Results& results);
  void Check(const Request& request, Feeds feeds);
  void ShrinkMemory();

  // Of one batch to split, or of one for each place. Returns the results of each place that got a sample.
  std::vector<Results> RunApart(const Request& request, std::span<const Feeds> batches);

 private:
  struct Prepared;

  bool IsAlone() const { return replicas_.empty(); }
  std::vector<BatchShard> Split(const Request& request, std::span<const Feeds> batches) const;
  Prepared& Prepare(const Request& request);
  // Returns the samples of all ranks.
  int64_t OpenStep(Prepared& prepared, std::span<const BatchShard> shards);
  std::string WhichShard(int place, const BatchShard& shard, int64_t samples) const;

  Scope& scope_;
  const Places places_;
  const std::string settings_;
  std::unique_ptr<PlaceGroup> group_;
  std::vector<std::unique_ptr<Replica>> replicas_;
  std::vector<std::unique_ptr<Executor>> executors_;
  std::list<Prepared> prepared_;
};

}  // namespace scull::core
