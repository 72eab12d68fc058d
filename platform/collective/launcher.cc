#include "platform/collective/launcher.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "platform/os/machine.h"
#include "platform/text.h"

namespace scull::core {
namespace {

bool IsSet(const char* variable) { return !EnvironmentVariable(variable).empty(); }

int NumberIn(const char* variable, int fallback) {
  const std::string text = EnvironmentVariable(variable);
  std::from_chars(text.data(), text.data() + text.size(), fallback);
  return fallback;
}

bool IsTurnedOff() { return NumberIn("SCULL_MPI", 1) == 0; }

int PaddleTrainers() {
  const auto endpoints = static_cast<int>(Split(EnvironmentVariable("PADDLE_TRAINER_ENDPOINTS"), ',').size());
  return NumberIn("PADDLE_TRAINERS_NUM", NumberIn("PADDLE_TRAINERS", endpoints));
}

// A batch script is one process, though it sees how many tasks its job may have.
int SlurmTasks() {
  const bool is_script = IsSet("SLURM_JOB_ID") && !IsSet("SLURM_STEP_ID") && !IsSet("SLURM_STEPID");
  return NumberIn("SLURM_STEP_NUM_TASKS", is_script ? 1 : NumberIn("SLURM_NTASKS", NumberIn("SLURM_NPROCS", 0)));
}

bool OffersPmixTo(int rank) {
  constexpr std::array kServers = {"PMIX_SERVER_URI",  "PMIX_SERVER_URI2", "PMIX_SERVER_URI21",
                                   "PMIX_SERVER_URI3", "PMIX_SERVER_URI4", "PMIX_SERVER_URI41"};
  return NumberIn("PMIX_RANK", -1) == rank && std::ranges::any_of(kServers, IsSet);
}

}  // namespace

std::optional<RankLaunch> ReadMpirunLaunch() {
  const RankLaunch launch{NumberIn("OMPI_COMM_WORLD_RANK", -1), NumberIn("OMPI_COMM_WORLD_SIZE", 0),
                          NumberIn("OMPI_COMM_WORLD_LOCAL_RANK", 0), NumberIn("OMPI_COMM_WORLD_LOCAL_SIZE", 1),
                          EnvironmentVariable("PMIX_NAMESPACE")};
  const bool is_valid = launch.rank >= 0 && launch.rank < launch.ranks && launch.local_rank >= 0 &&
                        launch.local_rank < launch.local_ranks;
  return is_valid && !IsTurnedOff() ? std::optional(launch) : std::nullopt;
}

std::optional<OtherLaunch> ReadOtherLaunch() {
  if (IsTurnedOff() || ReadMpirunLaunch()) return std::nullopt;
  // Launchers nest, so those that others tend to start come first. `can_join` here says whether one may have PMIx.
  const std::array<OtherLaunch, 4> launches = {{
      {"Paddle's launcher", NumberIn("PADDLE_TRAINER_ID", -1), PaddleTrainers(), false},
      {"torchrun", IsSet("TORCHELASTIC_RUN_ID") ? NumberIn("RANK", -1) : -1, NumberIn("WORLD_SIZE", 0), false},
      {"a PMI launcher (MPICH's mpiexec, or srun --mpi=pmi2)", NumberIn("PMI_RANK", -1), NumberIn("PMI_SIZE", 0), true},
      {"srun", NumberIn("SLURM_PROCID", -1), SlurmTasks(), true},
  }};
  for (OtherLaunch launch : launches) {
    if (launch.rank < 0 || (launch.rank == 0 && launch.ranks <= 1)) continue;
    if (launch.ranks <= launch.rank) launch.ranks = 0;
    launch.can_join &= OffersPmixTo(launch.rank);
    return launch;
  }
  const int rank = NumberIn("PMIX_RANK", -1);
  if (rank < 0 || (rank == 0 && NumberIn("SLURM_STEP_NUM_TASKS", 0) == 1)) return std::nullopt;
  return OtherLaunch{"a PMIx launcher", rank, 0, OffersPmixTo(rank)};
}

std::optional<RankLaunch> ExpectedLaunch() {
  if (CurrentLaunch()) return CurrentLaunch();
  const std::optional<OtherLaunch> other = ReadOtherLaunch();
  if (!other || !other->can_join) return std::nullopt;
  return RankLaunch{other->rank, other->ranks, 0, 1, EnvironmentVariable("PMIX_NAMESPACE")};
}

}  // namespace scull::core
