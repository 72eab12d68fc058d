// What the environment says of whatever started this process as one of several.
#pragma once

#include <optional>
#include <string>

#include "platform/collective/ranks.h"

namespace scull::core {

// Any launcher but Open MPI's mpirun. Its processes run alone, unless they train.
struct OtherLaunch {
  std::string launcher;  // For messages.
  int rank;
  int ranks;      // 0 if the launcher does not say.
  bool can_join;  // Whether it offers PMIx, through which Open MPI finds the others.
};

// Both give nothing if SCULL_MPI is 0.
std::optional<RankLaunch> ReadMpirunLaunch();
std::optional<OtherLaunch> ReadOtherLaunch();

// The job that this process has joined or could join, as far as is known.
std::optional<RankLaunch> ExpectedLaunch();

}  // namespace scull::core
