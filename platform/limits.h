// Limits on what a file or a run may ask for. Each has an environment variable, which is read once. See docs/limits.md.
#pragma once

#include <cstdint>
#include <string>

namespace scull::core {

enum class Limit {
  kRankWaitSeconds,
};

// Throws if its variable holds anything but a positive number.
int64_t LimitOf(Limit limit);
// "the limit of 64 levels; set SCULL_MAX_NESTING to raise it".
std::string DescribeLimit(Limit limit);

}  // namespace scull::core
