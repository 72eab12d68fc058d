// A convolution whose groups are too narrow for a GEMM, as in ResNeXt: one vector holds several whole groups.
//
// Each lane has an input, which is needed by every output of its group. So a lane keeps a sum for each: sum j is for
// the output j places further on in the group, going round. Only at the end do the sums move to their outputs' lanes.
#include <algorithm>

#include "operators/cpu/conv/convolution.h"
#include "operators/cpu/gemm/gemm_kernel.h"
#include "operators/cpu/parallel.h"
#include "platform/memory/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/conv/grouped_conv.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

constexpr int kSums = 4;  // Of each pixel at a time.
constexpr int kPixels = kHas32Registers ? 6 : 2;
constexpr int64_t kFloatsAhead = 32;

// Adds to `totals` the next kSums sums of a vector of channels. `sources` says which lane has each one for an output.
HWY_INLINE void AddSums(const float* const* pixels, int64_t taps, int64_t channel, const float*& weights,
                        const int32_t* sources, Vec* totals) {
  const Floats d;
  Vec sums[kPixels * kSums];
  SCULL_UNROLL_FULLY
  for (int i = 0; i < kPixels * kSums; ++i) sums[i] = Splat(0);
  for (int64_t tap = 0; tap < taps; ++tap, pixels += kPixels, weights += kSums * kLanes) {
    Vec factors[kSums];
    SCULL_UNROLL_FULLY
    for (int j = 0; j < kSums; ++j) factors[j] = hn::Load(d, weights + j * kLanes);
    SCULL_UNROLL_FULLY
    for (int p = 0; p < kPixels; ++p) {
      const Vec x = hn::LoadU(d, pixels[p] + channel);
      SCULL_UNROLL_FULLY
      for (int j = 0; j < kSums; ++j) AddProduct<kPixels * kSums>(x, factors[j], sums[p * kSums + j]);
    }
  }
  SCULL_UNROLL_FULLY
  for (int j = 0; j < kSums; ++j) {
    const auto lanes = hn::SetTableIndices(d, sources + j * kLanes);
    SCULL_UNROLL_FULLY
    for (int p = 0; p < kPixels; ++p) totals[p] = hn::Add(totals[p], hn::TableLookupLanes(sums[p * kSums + j], lanes));
  }
}

// A tile's pixels, by tap. Those in the padding, and those that fill the last tile, are `zeros`.
void FindPixels(const ConvGeometry& conv, const float* in, const float* zeros, int64_t first, int64_t count,
                const float** pixels) {
  std::fill_n(pixels, kPixels * conv.window(), zeros);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t line = (first + i) / conv.x.out;
    const int64_t top = conv.y.Start(line % conv.y.out);
    const int64_t left = conv.x.Start((first + i) % conv.x.out);
    const float* image = in + line / conv.y.out * conv.y.in * conv.x.in * conv.in_channels;
    const float** tap = pixels + i;
    for (int64_t y = top; y < top + conv.y.extent(); y += conv.y.dilation) {
      for (int64_t x = left; x < left + conv.x.extent(); x += conv.x.dilation, tap += kPixels) {
        if (y >= 0 && y < conv.y.in && x >= 0 && x < conv.x.in) *tap = image + (y * conv.x.in + x) * conv.in_channels;
      }
    }
  }
}

}  // namespace

void GroupedPixels(const ConvGeometry& conv, const ConvOperands& operands, int64_t begin, int64_t end) {
  const Floats d;
  const int64_t channels = conv.in_channels;
  const int64_t group = conv.group_inputs();
  const int64_t taps = conv.window();
  int32_t sources[(kLanes + kSums) * kLanes] = {};
  for (int64_t i = 0; i < group * kLanes; ++i) {
    const int64_t lane = i % kLanes;
    sources[i] = static_cast<int32_t>(lane / group * group + (lane + group - i / kLanes) % group);
  }
  const Scratch<float> zeros(channels);
  std::fill_n(zeros.data(), channels, 0.0F);
  const Scratch<const float*> pixels(kPixels * taps);
  const VectorActivation activation(operands.epilogue.ActivationIfAny());
  const float* const residual = operands.epilogue.residual;
  for (; begin < end; begin += kPixels) {
    const int64_t count = std::min<int64_t>(kPixels, end - begin);
    FindPixels(conv, operands.in, zeros.data(), begin, count, pixels.data());
    const float* weights = operands.packed;
    for (int64_t channel = 0; channel < channels; channel += kLanes) {
      const int64_t start = begin * channels + channel;
      // The processor does not foresee so many pixels being read side by side. The last tap's are the new ones.
      const int64_t ahead = std::min<int64_t>(channels - kLanes - channel, kFloatsAhead);
      Vec totals[kPixels];
      SCULL_UNROLL_FULLY
      for (int p = 0; p < kPixels; ++p) {
        __builtin_prefetch(pixels.data()[(taps - 1) * kPixels + p] + channel + ahead);
        if (p < count) __builtin_prefetch(operands.out + start + p * channels + ahead);
        totals[p] = hn::Load(d, weights);
      }
      weights += kLanes;
      for (int64_t sum = 0; sum < group; sum += kSums)
        AddSums(pixels.data(), taps, channel, weights, sources + sum * kLanes, totals);
      SCULL_UNROLL_FULLY
      for (int p = 0; p < kPixels; ++p) {
        if (residual != nullptr && p < count)
          totals[p] = hn::Add(totals[p], hn::LoadU(d, residual + start + p * channels));
      }
      activation.Apply<kPixels>(d, totals);
      SCULL_UNROLL_FULLY
      for (int p = 0; p < kPixels; ++p) {
        if (p < count) hn::StoreU(totals[p], d, operands.out + start + p * channels);
      }
    }
  }
}

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(GroupedPixels);

bool ConvGeometry::HasNarrowGroups() const {
  const int64_t group = group_inputs();
  if (transposed || groups == 1 || in_channels != out_channels || group % 4 != 0 || window() == 1) return false;
  const int64_t lanes = PanelLayout(1, 1).lanes;
  return lanes % group == 0 && in_channels % lanes == 0;
}

// For each vector of channels: its biases, and then for every four sums, at each tap, their weights.
void PackGroupedConv(Team& /*team*/, const ConvGeometry& conv, const ConvWeights& weights, Memory& packed) {
  const int64_t lanes = PanelLayout(1, 1).lanes;
  const int64_t group = conv.group_inputs();
  packed.Reserve(conv.in_channels * (1 + conv.window() * group) * sizeof(float));
  for (int64_t channel = 0; channel < conv.in_channels; ++channel) {
    float* const lane = packed.data<float>() + channel / lanes * lanes * (1 + conv.window() * group) + channel % lanes;
    *lane = weights.bias[channel];
    for (int64_t sum = 0; sum < group; ++sum) {
      const int64_t output = (channel + sum) % group;
      const float* window = weights.filter + conv.WindowOffset(channel / group, channel % group, output);
      const float scale = weights.scale[channel / group * group + output];
      for (int64_t tap = 0; tap < conv.window(); ++tap)
        lane[(1 + (sum / 4 * conv.window() + tap) * 4 + sum % 4) * lanes] = window[tap] * scale;
    }
  }
}

void GroupedConv(Team& team, const ConvGeometry& conv, const ConvOperands& operands) {
  constexpr int64_t kGrain = 6;
  const int64_t pixels = conv.batch * conv.y.out * conv.x.out;
  const auto pixel_ns = static_cast<double>(conv.window() * conv.in_channels * conv.group_inputs()) * kMultiplyAddNs;
  team.ParallelFor(CeilDiv(pixels, kGrain), kGrain * pixel_ns, [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(GroupedPixels)(conv, operands, begin * kGrain, std::min(end * kGrain, pixels));
  });
}

}  // namespace scull::core
#endif
