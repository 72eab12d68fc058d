#include "platform/collective/ranks.h"

#include <fmt/core.h>

#include <charconv>

#include "platform/machine.h"

namespace scull::core {
namespace {

int NumberIn(const char* variable, int fallback) {
  const std::string text = EnvironmentVariable(variable);
  std::from_chars(text.data(), text.data() + text.size(), fallback);
  return fallback;
}

std::optional<RankLaunch> ReadLaunch() {
  const RankLaunch launch{NumberIn("OMPI_COMM_WORLD_RANK", -1), NumberIn("OMPI_COMM_WORLD_SIZE", 0),
                          NumberIn("OMPI_COMM_WORLD_LOCAL_RANK", 0), NumberIn("OMPI_COMM_WORLD_LOCAL_SIZE", 1),
                          EnvironmentVariable("PMIX_NAMESPACE")};
  const bool is_valid = launch.rank >= 0 && launch.rank < launch.ranks && launch.local_rank >= 0 &&
                        launch.local_rank < launch.local_ranks;
  return is_valid && NumberIn("SCULL_MPI", 1) != 0 ? std::optional(launch) : std::nullopt;
}

}  // namespace

const std::optional<RankLaunch>& CurrentLaunch() {
  static const auto* const launch = new std::optional(ReadLaunch());
  return *launch;
}

std::string PathOfRank(const std::string& path, int rank) { return fmt::format("{}.rank{}", path, rank); }

std::string PathOfThisRank(const std::string& path) {
  const std::optional<RankLaunch>& launch = CurrentLaunch();
  return launch && !path.empty() ? PathOfRank(path, launch->rank) : path;
}

}  // namespace scull::core
