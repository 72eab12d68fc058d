// Cases with real Paddle's answers, as tests/differential writes them, and their replay in scull.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "api/backend.h"
#include "framework/core/tensor.h"

namespace scull::core {

struct RecordedCase {
  std::string name;     // Of the op, trap or network.
  std::string release;  // As for --paddle_version.
  std::string label;    // Tells the cases of one name and release apart.
  std::string program;  // The bytes of a file.
  std::string startup;
  int steps = 1;
  double tolerance = 0;
  bool relative = false;  // Whether each element is held to its own magnitude, however tiny.
  std::vector<NamedTensor> feeds;
  std::vector<NamedTensor> state;
  std::vector<NamedTensor> fetches;  // Of the last step. A PIR program's are those of its fetch ops, in order.
  std::vector<NamedTensor> final_state;
};

// Compressed or not.
std::vector<RecordedCase> ReadCases(const std::string& path);
// Of every file in `folder`.
std::vector<RecordedCase> ReadAllCases(const std::string& folder);

// Runs the case with all passes and with none. Returns how scull first differs from Paddle, or "".
std::string Disagreement(const RecordedCase& recorded, const Backend& backend = CpuBackend());

std::set<std::string> OpTypes(const RecordedCase& recorded);

}  // namespace scull::core
