// Measures the most that one core can do.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "platform/dot_products.h"

namespace scull::core {

// The one that kernels use here, such as "AVX2".
std::string InstructionSet();
// The same, as Highway numbers it.
int64_t KernelTarget();

// Of multiply-adds alone: the best of `rounds`, each of some tens of microseconds.
double PeakFlopsPerNs(int rounds);
// The same for narrow numbers, or 0 for a portable form.
double PeakFlopsPerNs(DotForm form, int rounds);

// How many times as long arithmetic takes on subnormal numbers. Some CPUs give 1, and others over 100.
double SubnormalSlowdown();

struct Bandwidth {
  uint64_t up_to_bytes;  // Of the data that it holds for.
  double bytes_per_ns;
};

// From the core's own cache, from the shared one and from memory.
std::vector<Bandwidth> MeasureBandwidths();

}  // namespace scull::core
