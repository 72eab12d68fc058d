#include "api/places.h"

#include <dlfcn.h>

#include <algorithm>
#include <climits>

#include "api/backend.h"
#include "api/plugin.h"
#include "platform/collective/launcher.h"
#include "platform/error.h"

namespace scull::core {
namespace {

constexpr Plugin kMpiPlugin = {
    "MPI", "libscull_mpi.so", kMpiPluginEntry,
    "install Open MPI's headers and build scull again, or set SCULL_MPI=0 to run the ranks apart",
    "install Open MPI, or set SCULL_MPI=0 to run the ranks apart"};

void RequirePlaceCount(int64_t count) {
  Require(count >= 1 && count <= kMostPlaces, "cannot run on {} places; ask for 1 to {}", count, kMostPlaces);
}

int GpuOfThisRank(int gpu, int places) {
  const std::optional<RankLaunch>& launch = CurrentLaunch();
  if (!launch || launch->local_rank == 0) return gpu;
  // A launcher may also show each rank only its own.
  return static_cast<int>((gpu + int64_t{launch->local_rank} * places) % CountGpus());
}

Ranks* LoadRanks() {
  // Open MPI's own plug-ins need to see its symbols.
  static Ranks* const ranks = reinterpret_cast<Ranks* (*)()>(LoadPlugin(kMpiPlugin, RTLD_GLOBAL))();
  return ranks;
}

Ranks* JoinRanksOfAnyLauncher() {
  const std::optional<OtherLaunch> other = ReadOtherLaunch();
  if (!other) return JoinRanks();
  Require(other->can_join,
          "{} started this process as one of {}, and scull cannot reach the others, so each would train alone; use "
          "Open MPI's mpirun or srun --mpi=pmix, or set SCULL_MPI=0 if they are meant to train apart",
          other->launcher, other->ranks == 0 ? "several" : std::to_string(other->ranks));
  return LoadRanks();
}

}  // namespace

Ranks* JoinRanks() { return CurrentLaunch() ? LoadRanks() : nullptr; }

void WriteOnFirstRank(FunctionRef<void()> write) {
  Ranks* ranks = JoinRanks();
  if (ranks == nullptr) return write();
  const auto lock = ranks->Lock();
  ranks->WriteOnFirst(write);
}

std::vector<std::optional<int>> ConsecutivePlaces(std::optional<int> gpu, int count) {
  RequirePlaceCount(count);
  std::vector<std::optional<int>> places(count);
  for (int place = 0; gpu && place < count; ++place) places[place] = std::min(*gpu, INT_MAX - count) + place;
  return places;
}

std::unique_ptr<ParallelExecutor> MakeExecutor(Scope& scope, const ExecutorOptions& options,
                                               const std::vector<std::optional<int>>& gpus, bool joins_ranks,
                                               LossWeights weights) {
  RequirePlaceCount(std::ssize(gpus));
  Places places{.devices = {}, .weights = weights};
  if (joins_ranks) places.ranks = JoinRanksOfAnyLauncher();  // First, since that says which GPUs are this rank's.
  Backend backend = CpuBackend();
  for (const std::optional<int>& gpu : gpus) {
    Require(gpu.has_value() == gpus[0].has_value(), "the places are CPUs and GPUs; give places of one kind");
    if (gpu) backend = GpuBackend(GpuOfThisRank(*gpu, static_cast<int>(gpus.size())));
    Require(!gpu || std::ranges::count(places.devices, backend.device) == 0,
            "two places have the same GPU; give each its own, or use fewer places");
    places.devices.push_back(backend.device);
  }
  return std::make_unique<ParallelExecutor>(*backend.registry, scope, options, std::move(places));
}

}  // namespace scull::core
