// scull's side of tests/differential.
//
// usage: differential_runner CASES          prints the disagreements
//        differential_runner CASES FIRST    from that case on, prints each one's disagreement, if any, and a NUL
#include <unistd.h>

#include <cstdio>
#include <exception>

#include "tests/differential/replay.h"

int main(int argc, char** argv) try {
  constexpr int kSecondsForACase = 60;
  if (argc < 2) {
    std::fputs("usage: differential_runner CASES [FIRST]\n", stderr);
    return 2;
  }
  const bool for_the_tool = argc > 2;
  const std::vector<scull::core::RecordedCase> cases = scull::core::ReadCases(argv[1]);
  int disagreements = 0;
  for (size_t i = for_the_tool ? std::stoul(argv[2]) : 0; i < cases.size(); ++i) {
    if (for_the_tool) alarm(kSecondsForACase);
    const std::string verdict = Disagreement(cases[i]);
    if (for_the_tool) {
      std::printf("%s%c", verdict.c_str(), '\0');
      std::fflush(stdout);
    } else if (!verdict.empty()) {
      std::printf("%s, Paddle %s: %s\n", cases[i].name.c_str(), cases[i].release.c_str(), verdict.c_str());
      ++disagreements;
    }
  }
  return disagreements > 0 ? 1 : 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
