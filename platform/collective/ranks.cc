#include "platform/collective/ranks.h"

#include <fmt/core.h>

#include <atomic>

#include "platform/collective/launcher.h"

namespace scull::core {
namespace {

std::atomic<const std::optional<RankLaunch>*> joined = nullptr;

}  // namespace

const std::optional<RankLaunch>& CurrentLaunch() {
  static const auto* const of_mpirun = new std::optional(ReadMpirunLaunch());
  const std::optional<RankLaunch>* launch = joined;
  return launch != nullptr ? *launch : *of_mpirun;
}

void SetCurrentLaunch(const RankLaunch& launch) { joined = new std::optional(launch); }

std::string PathOfRank(const std::string& path, int rank) { return fmt::format("{}.rank{}", path, rank); }

std::string PathOfThisRank(const std::string& path) {
  if (path.empty()) return path;
  if (CurrentLaunch()) return PathOfRank(path, CurrentLaunch()->rank);
  const std::optional<OtherLaunch> other = ReadOtherLaunch();
  return other ? PathOfRank(path, other->rank) : path;
}

}  // namespace scull::core
