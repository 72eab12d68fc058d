// Depthwise convolution on fixed levels. Each channel's word holds the bytes of a pixel and of the three before it, so
// that one dot product covers up to four taps of a row.
#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "operators/cpu/narrow/packed_filter.h"
#include "operators/cpu/parallel.h"
#include "platform/memory/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/narrow/int8_depthwise.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"
#include "platform/dot_products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

constexpr int kPixels = 8;
constexpr auto kFourZeros = static_cast<int32_t>(0x01010101U * kFixedZero);

// The lines under a window, as words. Each is ordered by vector of channels, and then by padded pixel.
class RoundedLines {
 public:
  RoundedLines(const ConvGeometry& conv, const FixedLevels& levels, const float* in)
      : conv_(conv),
        levels_(levels),
        in_(in),
        width_(std::max((RoundUp(conv.x.out, kPixels) - 1) * conv.x.stride + conv.x.kernel,
                        conv.x.pad_before + conv.x.in + 3)),
        line_words_(width_ * RoundUp(conv.in_channels, kLanes)),
        words_((conv.y.kernel + 1) * line_words_),
        held_(conv.y.kernel + 1) {
    std::fill_n(held_.data(), conv.y.kernel + 1, Held());
  }

  int64_t vector_words() const { return width_ * kLanes; }

  // Lines are counted across the batch, and -1 is one of padding. Those of one window are all good at once.
  const int32_t* Line(int64_t line, bool& has_nan) const {
    const int64_t place = line < 0 ? conv_.y.kernel : line % conv_.y.kernel;
    int32_t* const words = words_.data() + place * line_words_;
    Held& held = held_.data()[place];
    if (held.line != line) held = {line, !Round(line, words)};
    has_nan |= held.has_nan;
    return words;
  }

 private:
  struct Held {
    int64_t line = -2;
    bool has_nan = false;
  };

  // Returns false if there was a NaN.
  HWY_NOINLINE bool Round(int64_t line, int32_t* to) const {
    const int64_t channels = conv_.in_channels;
    const int64_t before = conv_.x.pad_before;
    const int64_t pixels = line < 0 ? 0 : conv_.x.in;
    const int64_t after = width_ - before - pixels;
    const float* const first = in_ + std::max<int64_t>(line, 0) * conv_.x.in * channels;
    const Vec per_unit = Splat(levels_.per_unit);
    const Vec lowest = Splat(levels_.lowest);
    const Vec highest = Splat(levels_.highest);
    // Floats of this size are whole numbers, so adding it rounds, and leaves the level plus kFixedZero in the low byte.
    const Vec carrier = Splat((3 << 22) + kFixedZero);
    const WordVec low_byte = hn::Set(Words(), 0xFF);
    auto is_nan = hn::FirstN(Floats(), 0);
    ForEachVector(channels, [&](auto at) HWY_ATTR {
      WordVec recent = hn::Set(Words(), kFourZeros);
      const auto append = [&](Vec carried) HWY_ATTR {
        recent = hn::OrAnd(hn::ShiftLeft<8>(recent), hn::BitCast(Words(), carried), low_byte);
        hn::Store(recent, Words(), std::exchange(to, to + kLanes));
      };
      for (int64_t x = 0; x < before; ++x) append(carrier);
      for (int64_t x = 0; x < pixels; ++x) {
        const Vec level = hn::Mul(at.Load(first + x * channels), per_unit);
        is_nan = hn::Or(is_nan, hn::IsNaN(level));
        append(hn::Add(hn::Min(hn::Max(level, lowest), highest), carrier));
      }
      for (int64_t x = 0; x < after; ++x) append(carrier);
    });
    return hn::AllFalse(Floats(), is_nan);
  }

  const ConvGeometry& conv_;
  const FixedLevels levels_;
  const float* const in_;
  const int64_t width_;
  const int64_t line_words_;
  const Scratch<int32_t> words_;
  const Scratch<Held> held_;
};

struct OutputLine {
  const int32_t* const* words;  // For each word of weights, where the first output finds its inputs.
  int64_t vector_words;
  float* out;
  const float* residual;
  VectorActivation activation;
};

template <typename Dot>
HWY_NOINLINE void ConvolveLine(const ConvGeometry& conv, const PackedDepthwise& filter, const OutputLine& shared_line) {
  const OutputLine line = shared_line;  // A copy that no store can alias.
  const int64_t channels = conv.in_channels;
  const int64_t width = conv.x.out;
  const int64_t step = conv.x.stride * kLanes;
  const int64_t depth = filter.depth_words;
  for (int64_t x = 0; x < width; x += kPixels) {
    ForEachVector(channels, [&](auto at) HWY_ATTR {
      const int32_t* const column = filter.words() + at.index * (NarrowPanels::kHeadRows + depth);
      const auto head = [&](int64_t row) HWY_ATTR { return hn::Load(Words(), column + row * kLanes); };
      const int64_t start = at.index / kLanes * line.vector_words + x * step;
      WordVec sums[kPixels];
      SCULL_UNROLL_FULLY
      for (WordVec& sum : sums)
        sum = Dot::kTakenOff == kFixedZero ? hn::Zero(Words()) : head(NarrowPanels::kSumsOfWeights);
      for (int64_t k = 0; k < depth; ++k) {
        const int32_t* inputs = line.words[k] + start;
        SCULL_UNROLL_FULLY
        for (int p = 0; p < kPixels; ++p)
          Dot::Add(hn::Load(Words(), inputs + p * step), column + (NarrowPanels::kHeadRows + k) * kLanes, sums[p]);
      }
      Vec values[kPixels];
      SCULL_UNROLL_FULLY
      for (int p = 0; p < kPixels; ++p) {
        values[p] = hn::MulAdd(hn::ConvertTo(Floats(), sums[p]), hn::BitCast(Floats(), head(NarrowPanels::kScales)),
                               hn::BitCast(Floats(), head(NarrowPanels::kBiases)));
        if (line.residual != nullptr && x + p < width)
          values[p] = hn::Add(values[p], at.Load(line.residual + (x + p) * channels));
      }
      line.activation.Apply<kPixels>(Floats(), values);
      SCULL_UNROLL_FULLY
      for (int p = 0; p < kPixels; ++p) {
        if (x + p < width) at.Store(values[p], line.out + (x + p) * channels);
      }
    });
  }
}

}  // namespace

void Int8DepthwiseLines(const ConvGeometry& conv, const ConvOperands& operands, int64_t begin, int64_t end) {
  const auto& filter = *reinterpret_cast<const PackedDepthwise*>(operands.packed);
  const RoundedLines lines(conv, filter.levels, operands.in);
  const Scratch<const int32_t*> words(filter.depth_words);
  const int64_t line_floats = conv.x.out * conv.in_channels;
  const DotForm form = DotFormFor(filter.range);
  for (int64_t index = begin; index < end; ++index) {
    bool has_nan = false;
    const int32_t** next = words.data();
    for (int64_t ky = 0; ky < conv.y.kernel; ++ky) {
      const int64_t in_y = conv.y.Tap(index % conv.y.out, ky);
      const int32_t* line =
          lines.Line(in_y >= 0 && in_y < conv.y.in ? index / conv.y.out * conv.y.in + in_y : -1, has_nan);
      for (int64_t kx = 0; kx < conv.x.kernel; kx += 4) *next++ = line + LastTapOfWord(conv, kx) * kLanes;
    }
    const float* residual = operands.epilogue.residual;
    const OutputLine line{words.data(), lines.vector_words(), operands.out + index * line_floats,
                          residual != nullptr ? residual + index * line_floats : nullptr,
                          VectorActivation(operands.epilogue.ActivationIfAny())};
    WithByteDot(form, [&]<typename Dot>(Dot) HWY_ATTR { ConvolveLine<Dot>(conv, filter, line); });
    if (has_nan) std::fill_n(line.out, line_floats, std::nanf(""));
  }
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(Int8DepthwiseLines);

void PackInt8Depthwise(const ConvGeometry& conv, const NarrowFilter& filter, Memory& packed) {
  const int64_t lanes = WordLanes();
  PackedDepthwise head{.levels = filter.input.value(), .depth_words = conv.y.kernel * CeilDiv(conv.x.kernel, 4)};
  const int64_t rows = NarrowPanels::kHeadRows + head.depth_words;
  const size_t bytes = sizeof(head) + RoundUp(conv.in_channels, lanes) * rows * sizeof(int32_t);
  packed.Reserve(bytes);
  std::memset(packed.data(), 0, bytes);
  std::vector<float> levels;
  for (int64_t c = 0; c < conv.in_channels; ++c) {
    levels.clear();
    for (int64_t ky = 0; ky < conv.y.kernel; ++ky) {
      const float* row = filter.weights.filter + c * conv.window() + ky * conv.x.kernel;
      for (int64_t kx = 0; kx < conv.x.kernel; kx += 4) {
        const int64_t last = LastTapOfWord(conv, kx);
        for (int64_t tap = last; tap > last - 4; --tap) levels.push_back(tap >= kx ? row[tap] : 0);
      }
    }
    head.range = std::max(head.range, RangeOfLevels(levels));
    int32_t* to = reinterpret_cast<int32_t*>(packed.data<PackedDepthwise>() + 1) + c / lanes * lanes * rows + c % lanes;
    to[NarrowPanels::kScales * lanes] = std::bit_cast<int32_t>(filter.weights.scale[c]);
    to[NarrowPanels::kBiases * lanes] = std::bit_cast<int32_t>(filter.weights.bias[c]);
    for (int64_t i = 0; i < std::ssize(levels); ++i) {
      const auto level = static_cast<int8_t>(levels[i]);
      reinterpret_cast<int8_t*>(to + (NarrowPanels::kHeadRows + i / 4) * lanes)[i % 4] = level;
      to[NarrowPanels::kSumsOfWeights * lanes] -= kFixedZero * level;
    }
  }
  new (packed.data()) PackedDepthwise(head);
}

void Int8Depthwise(Team& team, const ConvGeometry& conv, const ConvOperands& operands) {
  const auto line_taps = static_cast<double>(conv.x.out * conv.in_channels * conv.window());
  team.ParallelFor(conv.batch * conv.y.out, line_taps * 2 * kMultiplyAddNs, [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(Int8DepthwiseLines)(conv, operands, begin, end);
  });
}

}  // namespace scull::core
#endif
