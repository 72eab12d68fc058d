#include "platform/limits.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>

#include "platform/error.h"
#include "platform/os/machine.h"
#include "platform/text.h"

namespace scull::core {
namespace {

struct Rule {
  const char* variable;
  const char* unit;
  int64_t fallback;  // 0 for the memory that the process may use.
  int64_t most;
};

constexpr std::array kRules = {
    Rule{"SCULL_MAX_MEMORY_MIB", "MiB", 0, INT32_MAX},
    Rule{"SCULL_MAX_PROGRAM_MIB", "MiB", 512, 2047},  // Protobuf counts in an int.
    Rule{"SCULL_MAX_OBJECTS", "objects", 2'000'000, INT32_MAX},
    Rule{"SCULL_MAX_NESTING", "levels", 64, 250},  // Each takes some of the stack.
    Rule{"SCULL_MAX_UNZIPPED_MIB", "MiB", 512, INT32_MAX},
    Rule{"SCULL_MAX_LOOP_PASSES", "passes", 1'000'000, INT64_MAX},
    Rule{"SCULL_MAX_RANK_WAIT_S", "seconds", 1800, INT32_MAX},
    Rule{"SCULL_MAX_TIMELINE_MIB", "MiB", 1024, INT32_MAX},
};

int64_t Read(const Rule& rule) {
  const std::string text = EnvironmentVariable(rule.variable);
  if (text.empty())
    return rule.fallback != 0 ? rule.fallback
                              : std::max<int64_t>(1, static_cast<int64_t>(AvailableMemoryBytes() >> 20));
  int64_t value = 0;
  const char* const end = text.data() + text.size();
  Require(std::from_chars(text.data(), end, value).ptr == end && value >= 1 && value <= rule.most,
          "{} is {}; it must be a whole number of {} from 1 to {}", rule.variable, Quote(text), rule.unit, rule.most);
  return value;
}

}  // namespace

int64_t LimitOf(Limit limit) {
  static std::array<std::atomic<int64_t>, kRules.size()> known{};
  const auto index = static_cast<size_t>(limit);
  if (known[index].load(std::memory_order_relaxed) == 0) known[index] = Read(kRules[index]);
  return known[index].load(std::memory_order_relaxed);
}

std::string DescribeLimit(Limit limit) {
  const Rule& rule = kRules[static_cast<size_t>(limit)];
  return fmt::format("the limit of {} {}; set {} to raise it", LimitOf(limit), rule.unit, rule.variable);
}

uint64_t MostUnzippedBytes(uint64_t file_bytes) {
  constexpr uint64_t kUsualRatio = 50;
  return std::max(BytesOfLimit(Limit::kUnzippedMib), kUsualRatio * file_bytes);
}

}  // namespace scull::core
