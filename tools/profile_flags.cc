#include "tools/profile_flags.h"

#include "api/profiling.h"
#include "platform/error.h"
#include "tools/shared_flags.h"

DEFINE_string(profile, "", "Writes the timeline there, and prints the report.");
DEFINE_string(state, "All", "Whose time the report's Total counts.");
DEFINE_string(tracer_option, "Default", "OpDetail adds each op's phases, and AllOpDetail each single op too.");
DEFINE_int64(skip_steps, 0, "Records nothing of so many steps first.");
DEFINE_int64(record_steps, 0, "Then records so many. 0 records all.");
DEFINE_int64(period_steps, 0, "Records as many again in each period of so many steps. 0 does it once.");
DEFINE_string(ring_mib, "",
              "Keeps only so much of the newest events, and the totals of the rest. 0 keeps totals alone.");
DEFINE_string(slow_step_ms, "", "A longer step has the ring written to FILE.slow1, FILE.slow2 and so on.");

namespace scull::tools {

std::vector<Flag> ProfileFlags() {
  return {{"profile", "FILE"},
          {"state", "CPU|GPU|All"},
          {"tracer_option", "Default|OpDetail|AllOpDetail"},
          {"sorted_key", "total|calls|max|min|ave|cpu|gpu|default", "The order of the report's rows. Default: total."},
          {"skip_steps", "N"},
          {"record_steps", "N"},
          {"period_steps", "N"},
          {"ring_mib", "MIB"},
          {"slow_step_ms", "MS"}};
}

std::string SortedKeyFromFlags() { return FLAGS_sorted_key.empty() ? "total" : FLAGS_sorted_key; }

ProfilerOptions ProfilerOptionsFromFlags() {
  CheckFlag("state", [] { core::profiler::ParseState(FLAGS_state); });
  CheckFlag("tracer_option", [] { core::profiler::ParseTracerOption(FLAGS_tracer_option); });
  CheckFlag("sorted_key", [] { core::profiler::ParseSortKey(FLAGS_sorted_key); });
  ProfilerOptions options{FLAGS_state,      FLAGS_tracer_option, FLAGS_profile,
                          FLAGS_skip_steps, FLAGS_record_steps,  FLAGS_period_steps};
  if (!FLAGS_ring_mib.empty())
    options.ring_bytes = static_cast<size_t>(ParseAmount("ring_mib", FLAGS_ring_mib) * (1 << 20));
  if (!FLAGS_slow_step_ms.empty())
    options.slow_step =
        std::chrono::nanoseconds(static_cast<int64_t>(ParseAmount("slow_step_ms", FLAGS_slow_step_ms) * 1e6));
  try {
    core::RecordingOptionsFrom(options);
  } catch (const core::Error& error) {
    throw UsageError(error.what());
  }
  return options;
}

}  // namespace scull::tools
