// Chooses which of a model's batches to keep: a bounded sample that covers their sizes.
//
// Among batches of one shape, those with the lowest hashes stay. That is a fair sample of the distinct ones, however
// long the run is, and processes can add to one sample without knowing what the others saw.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "framework/core/shape.h"

namespace scull::core {

inline constexpr size_t kMostKeptBatches = 32;
inline constexpr uint64_t kMostKeptBytes = uint64_t{256} << 20;

struct SampledBatch {
  Shape shape;  // Of its largest tensor.
  uint64_t hash = 0;
  uint64_t bytes = 0;

  // Such as "6x3x48x320-00c0ffee00c0ffee.npz".
  std::string FileName() const;
  // Nothing, if that is not a name that FileName gives.
  static std::optional<SampledBatch> FromFileName(const std::string& name, uint64_t bytes);
};

// Adds the batch to the sample, and returns those that had to go. Nothing, if the sample is better without it.
std::optional<std::vector<SampledBatch>> AddToSample(const SampledBatch& batch, std::vector<SampledBatch>& sample);

}  // namespace scull::core
