// What the ranks tell each other as a step begins, so that a difference is an error and never a hang or a wrong sum.
#pragma once

#include "framework/compiler/graph/build_graph.h"
#include "platform/collective/ranks.h"

namespace scull::core {

// Checksums of what must be the same on all ranks.
struct Fingerprint {
  uint32_t program;
  uint32_t variables;  // The feeds' names and the fetches.
  uint32_t settings;

  Fingerprint(const Request& request, std::string_view settings_text);
};

struct StepOpening {
  int64_t samples = 0;
  bool has_sequences = false;
  bool needs_sharing = false;
};

// Returns the opening of all ranks together. If they differ in their fingerprints, it throws on each.
StepOpening Agree(Ranks& ranks, const Request& request, const Fingerprint& fingerprint, const StepOpening& own);

}  // namespace scull::core
