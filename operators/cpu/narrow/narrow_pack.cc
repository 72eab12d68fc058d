#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <vector>

#include "operators/cpu/narrow/packed_filter.h"
#include "operators/cpu/parallel.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace {

constexpr float kHighestLevel = 127;

// Rounds one output channel's weights at a time, and spreads them over the matrices.
class ColumnPacker {
 public:
  ColumnPacker(const ConvGeometry& conv, const NarrowFilter& filter, const PackedFilter& head, int32_t* words)
      : conv_(conv),
        filter_(filter),
        head_(head),
        words_(words),
        run_(head.run_words * int64_t{sizeof(int32_t)} / head.element_bytes),
        depth_(head.passes * head.taps * run_),
        ordered_(depth_),
        rounded_(depth_ * head.element_bytes + kRoundingSpill) {
    std::fill_n(ordered_.data(), depth_, 0.0F);
  }

  ByteRange Pack(int64_t column) {
    Order(column);
    float scale = filter_.weights.scale[column];
    if (head_.is_bfloat16) {
      RoundToBfloat16(depth_, ordered_.data(), rounded_.data());
    } else {
      scale *= RoundToSignedBytes();
    }
    for (int64_t pass = 0; pass < head_.passes; ++pass) Spread(column, pass, scale);
    return head_.fixed ? RangeOfLevels({ordered_.data(), static_cast<size_t>(depth_)}) : ByteRange::kSmallPairs;
  }

 private:
  // From Paddle's order to that of the input: by row, pixel and channel, with zeros to fill each run's last word.
  void Order(int64_t column) {
    const int64_t channels = conv_.in_channels;
    const int64_t window = conv_.window();
    const float* from = filter_.weights.filter + column * channels * window;
    for (int64_t pixel = 0; pixel < window; ++pixel) {
      float* to = ordered_.data() + pixel / head_.tap_width * run_ + pixel % head_.tap_width * channels;
      for (int64_t c = 0; c < channels; ++c) to[c] = from[c * window + pixel];
      for (size_t c = 0; c < filter_.shifts.size(); ++c) to[c] *= static_cast<float>(1 << filter_.shifts[c]);
    }
  }

  // Returns what a level stands for. The highest is for the largest pair, if that is more than any one weight. That
  // costs a fraction of a bit, and lets every CPU use its fastest form on the same integers.
  float RoundToSignedBytes() {
    const float step = head_.fixed ? 1 : LargestOfPairs(depth_, ordered_.data()) / kHighestLevel;
    const FixedLevels levels{std::isnormal(step) ? 1 / step : 0, -kHighestLevel - 1, kHighestLevel};
    return RoundToFixedBytes(levels, depth_, ordered_.data(), rounded_.data()) ? step : std::nanf("");
  }

  // What the centres take from the sum comes back here, by the weights as they were before rounding.
  float BiasOf(int64_t column) const {
    const float* weights = filter_.weights.filter + column * conv_.in_channels;
    const double taken = std::inner_product(filter_.centres.begin(), filter_.centres.end(), weights, 0.0);
    return static_cast<float>(filter_.weights.bias[column] + (taken != 0 ? taken * filter_.weights.scale[column] : 0));
  }

  void Spread(int64_t column, int64_t pass, float scale) const {
    const NarrowPanels& matrix = head_.matrix;
    const int64_t panel = column / matrix.full_width;
    const int64_t width = matrix.Width(panel);
    int32_t* to = words_ + head_.WordsBefore(pass) + matrix.Offset(panel) + column % matrix.full_width;
    const uint8_t* from = rounded_.data() + pass * matrix.depth_words * sizeof(int32_t);
    const uint32_t offsets = head_.is_bfloat16 ? 0 : 0x01010101U * kFixedZero;
    int64_t sum = 0;
    for (int64_t k = 0; k < matrix.depth_words; ++k, from += sizeof(int32_t)) {
      uint32_t word = 0;
      std::memcpy(&word, from, sizeof(word));
      to[(NarrowPanels::kHeadRows + k) * width] = static_cast<int32_t>(word ^ offsets);
      sum += from[0] + from[1] + from[2] + from[3] - 4 * kFixedZero;
    }
    to[NarrowPanels::kScales * width] = std::bit_cast<int32_t>(scale);
    to[NarrowPanels::kSumsOfWeights * width] = std::bit_cast<int32_t>(static_cast<float>(sum));
    to[NarrowPanels::kBiases * width] = std::bit_cast<int32_t>(pass == 0 ? BiasOf(column) : 0.0F);
  }

  const ConvGeometry& conv_;
  const NarrowFilter& filter_;
  const PackedFilter& head_;
  int32_t* const words_;
  const int64_t run_;  // These two count weights.
  const int64_t depth_;
  const Scratch<float> ordered_;
  const Scratch<uint8_t> rounded_;
};

}  // namespace

ByteRange RangeOfLevels(std::span<const float> levels) {
  if (LargestOfPairs(std::ssize(levels), levels.data()) <= kHighestLevel) return ByteRange::kSmallPairs;
  return std::ranges::min(levels) < -kHighestLevel ? ByteRange::kAny : ByteRange::kSymmetric;
}

void PackNarrowConv(Team& team, const ConvGeometry& conv, const NarrowFilter& filter, Memory& packed) {
  if (conv.IsDepthwise()) return PackInt8Depthwise(conv, filter, packed);
  PackedFilter head(conv, filter);
  const size_t bytes = sizeof(head) + head.WordsBefore(head.passes) * sizeof(int32_t);
  packed.Reserve(bytes);
  std::memset(packed.data(), 0, bytes);
  auto* const words = reinterpret_cast<int32_t*>(packed.data<PackedFilter>() + 1);
  for (int64_t c = 0; c < conv.in_channels && head.adjusts; ++c) {
    const float factor = filter.shifts.empty() ? 1 : std::ldexp(1.0F, -filter.shifts[c]);
    words[c] = std::bit_cast<int32_t>(factor);
    words[head.adjustment_floats + c] =
        std::bit_cast<int32_t>(filter.centres.empty() ? 0 : -filter.centres[c] * factor);
  }

  const NarrowPanels& matrix = head.matrix;
  std::vector<ByteRange> ranges(conv.out_channels);
  const double panel_ns = static_cast<double>(head.passes * matrix.Offset(1)) * 20 * kStreamedElementNs;
  team.ParallelFor(matrix.panels, panel_ns, [&](int64_t begin, int64_t end) {
    ColumnPacker packer(conv, filter, head, words);
    for (int64_t column = matrix.FirstColumn(begin); column < std::min(matrix.FirstColumn(end), matrix.columns);
         ++column)
      ranges[column] = packer.Pack(column);
  });
  head.range = std::ranges::max(ranges);
  new (packed.data()) PackedFilter(head);
}

}  // namespace scull::core
