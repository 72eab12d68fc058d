#pragma once

#include <optional>
#include <vector>

#include "framework/parallel/parallel_executor.h"

namespace scull::core {

// Null without a CurrentLaunch. The first call loads MPI, and returns once all ranks have made theirs.
Ranks* JoinRanks();

// Under mpirun, for a file that all ranks would write.
void WriteOnFirstRank(FunctionRef<void()> write);

// `count` times the CPU, or so many GPUs from this one on.
std::vector<std::optional<int>> ConsecutivePlaces(std::optional<int> gpu, int count);

// `gpus` has an entry for each place, which is empty for the CPU. Each further rank on a machine takes the GPUs that
// follow those of the last. `joins_ranks` joins the job of any launcher, and throws under one that MPI cannot use.
std::unique_ptr<ParallelExecutor> MakeExecutor(Scope& scope, const ExecutorOptions& options,
                                               const std::vector<std::optional<int>>& gpus, bool joins_ranks,
                                               LossWeights weights = LossWeights::kByLoss);

}  // namespace scull::core
