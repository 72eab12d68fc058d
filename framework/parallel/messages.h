// What the ranks of a job tell each other. They all run the same build, so bytes need no fixed format.
#pragma once

#include "framework/core/tensor.h"
#include "framework/program/program.h"
#include "platform/collective/ranks.h"

namespace scull::core {

// Checksums that the ranks compare as a step begins, so that a difference is an error and never a hang or a wrong sum.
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

// The tensor is dense.
void AppendTensor(const TensorView& tensor, std::string& bytes);
// Removes the first from `bytes`.
Tensor TakeTensor(std::string_view& bytes);

void AppendNumber(int64_t number, std::string& bytes);
int64_t TakeNumber(std::string_view& bytes);

}  // namespace scull::core
