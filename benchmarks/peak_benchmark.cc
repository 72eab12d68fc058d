// Prints the float32 GFLOP/s that one core reaches on multiply-adds alone, at its best.
#include <cstdio>

#include "platform/roofline.h"

int main() { std::printf("%.1f\n", scull::core::PeakFlopsPerNs(/*rounds=*/10'000)); }
