#include "api/exec/settings.h"

#include <fmt/core.h>

#include <cstdlib>
#include <sstream>

#include "platform/os/machine.h"

namespace scull::core {
namespace {

constexpr const char* kProfileVariable = "SCULL_EXEC_PROFILE";
constexpr const char* kOptionsVariable = "SCULL_EXEC_PROFILE_OPTIONS";
constexpr const char* kFeedsVariable = "SCULL_EXEC_KEEP_FEEDS";
constexpr const char* kPrecisionVariable = "SCULL_EXEC_PRECISION";
constexpr const char* kTuningVariable = "SCULL_EXEC_TUNING";
constexpr int64_t kNoRing = -1;

ExecSettings ReadFromEnvironment() {
  ExecSettings settings{.profiler = {.path = EnvironmentVariable(kProfileVariable)},
                        .feeds_folder = EnvironmentVariable(kFeedsVariable),
                        .precision = EnvironmentVariable(kPrecisionVariable),
                        .tuning = EnvironmentVariable(kTuningVariable)};
  ProfilerOptions& options = settings.profiler;
  int64_t ring_bytes = kNoRing;
  int64_t slow_step_ns = 0;
  std::istringstream(EnvironmentVariable(kOptionsVariable)) >> options.state >> options.tracer_option >>
      settings.sorted_key >> options.skip_steps >> options.record_steps >> options.period_steps >> ring_bytes >>
      slow_step_ns;
  if (ring_bytes != kNoRing) options.ring_bytes = ring_bytes;
  options.slow_step = std::chrono::nanoseconds(slow_step_ns);
  return settings;
}

}  // namespace

void PutInEnvironment(const ExecSettings& settings) {
  if (!settings.feeds_folder.empty()) setenv(kFeedsVariable, settings.feeds_folder.c_str(), 1);
  if (!settings.precision.empty() || !settings.tuning.empty()) {
    setenv(kPrecisionVariable, settings.precision.c_str(), 1);
    setenv(kTuningVariable, settings.tuning.c_str(), 1);
  }
  const ProfilerOptions& options = settings.profiler;
  if (options.path.empty()) return;
  const std::string words =
      fmt::format("{} {} {} {} {} {} {} {}", options.state, options.tracer_option, settings.sorted_key,
                  options.skip_steps, options.record_steps, options.period_steps,
                  options.ring_bytes ? static_cast<int64_t>(*options.ring_bytes) : kNoRing, options.slow_step.count());
  setenv(kProfileVariable, options.path.c_str(), 1);
  setenv(kOptionsVariable, words.c_str(), 1);
}

const ExecSettings& InheritedExecSettings() {
  static const auto* const kSettings = new ExecSettings(ReadFromEnvironment());
  return *kSettings;
}

}  // namespace scull::core
