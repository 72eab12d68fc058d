// Prints a table of the share of a core's FMA peak that products by packed weights reach, with each kind of vector.
//
// A shared machine's peak drifts, so it is measured again beside each product. The weights take turns among enough
// copies that they come from beyond the core's own cache, as a model's do.
#include <fmt/core.h>
#include <hwy/targets.h>

#include <algorithm>
#include <array>
#include <vector>

#include "operators/cpu/gemm/gemm.h"
#include "platform/os/clock.h"
#include "platform/roofline.h"

namespace scull::core {
namespace {

double ShareOfPeak(int64_t rows, int64_t depth, int64_t columns) {
  constexpr int64_t kAllWeights = 4 << 20;
  const PanelLayout layout(depth, columns);
  const int64_t copies = std::max<int64_t>(kAllWeights / layout.floats(), 2);
  const auto filled = [](int64_t count) {
    Memory memory(count * sizeof(float));
    for (int64_t i = 0; i < count; ++i) memory.data<float>()[i] = static_cast<float>(i * 7919 % 1000) / 1000;
    return memory;
  };
  const Memory in = filled(rows * depth), packed = filled(copies * layout.floats()), out = filled(rows * columns);
  Team alone;
  std::vector<double> shares(31);
  for (int64_t turn = 0; double& share : shares) {
    const double peak_before = PeakFlopsPerNs(1);
    const int64_t start = SteadyNanoseconds();
    GemmPacked(alone, rows, {in.data<float>()}, layout, packed.data<float>() + turn++ % copies * layout.floats(),
               out.data<float>());
    const double rate =
        static_cast<double>(2 * rows * depth * columns) / static_cast<double>(SteadyNanoseconds() - start);
    share = 2 * rate / (peak_before + PeakFlopsPerNs(1));
  }
  std::ranges::sort(shares);
  return shares[shares.size() / 2];
}

}  // namespace
}  // namespace scull::core

int main() {
  fmt::print("| Rows x depth x columns | AVX-512 | AVX2 |\n|---|---|---|\n");
  const int64_t supported = hwy::SupportedTargets();
  for (const auto& [rows, depth, columns] : std::vector<std::array<int64_t, 3>>{{512, 768, 3072},
                                                                                {512, 3072, 768},
                                                                                {128, 768, 768},
                                                                                {16, 768, 768},
                                                                                {49, 2048, 512},
                                                                                {2880, 384, 192},
                                                                                {5760, 240, 240}}) {
    fmt::print("| {} x {} x {} |", rows, depth, columns);
    for (const int64_t target : {HWY_AVX3, HWY_AVX2}) {
      hwy::SetSupportedTargetsForTest(supported & target);
      fmt::print(" {} |", (supported & target) == 0
                              ? ""
                              : fmt::format("{:.0f}%", 100 * scull::core::ShareOfPeak(rows, depth, columns)));
    }
    fmt::print("\n");
  }
}
