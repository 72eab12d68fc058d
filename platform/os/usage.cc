#include "platform/os/usage.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>

namespace scull::core {
namespace {

Usage UsageOf(decltype(RUSAGE_SELF) who) {
  rusage counts{};
  getrusage(who, &counts);
  const auto ns = [](const timeval& time) { return int64_t{time.tv_sec} * 1'000'000'000 + time.tv_usec * 1000; };
  return {ns(counts.ru_utime) + ns(counts.ru_stime), counts.ru_nvcsw, counts.ru_nivcsw, counts.ru_minflt,
          counts.ru_majflt};
}

}  // namespace

Usage ProcessUsage() { return UsageOf(RUSAGE_SELF); }
Usage ThreadUsage() { return UsageOf(RUSAGE_THREAD); }

int64_t ThreadCpuNanoseconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

bool IsThreadCpuClockFine() {
  constexpr int kReadings = 200;
  int changes = 0;
  int64_t last_ns = ThreadCpuNanoseconds();
  for (int i = 0; i < kReadings && changes < 3; ++i) {
    const int64_t ns = ThreadCpuNanoseconds();
    changes += ns != last_ns ? 1 : 0;
    last_ns = ns;
  }
  return changes == 3;
}

// The file has the time run, the time waited and the number of turns. A stream would allocate, within a step.
std::optional<int64_t> ThreadRunDelayNanoseconds() {
  const int descriptor = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return std::nullopt;
  std::array<char, 80> text{};
  const char* const end = text.data() + std::max<ssize_t>(read(descriptor, text.data(), text.size()), 0);
  close(descriptor);
  const char* const space = std::find(text.cbegin(), end, ' ');
  int64_t ns = 0;
  return space != end && std::from_chars(space + 1, end, ns).ec == std::errc() ? std::optional(ns) : std::nullopt;
}

}  // namespace scull::core
