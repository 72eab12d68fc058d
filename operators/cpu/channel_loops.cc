#include "operators/cpu/channel_loops.h"

#include <algorithm>

#include "operators/cpu/parallel.h"
#include "platform/memory/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/channel_loops.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/typed_simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace scull::core::HWY_NAMESPACE {
namespace {

template <typename T>
HWY_INLINE VecFor<T> SplatOr(const T* factors, int64_t channel, T fallback) {
  return SplatAs(factors != nullptr ? factors[channel] : fallback);
}

template <typename T, typename At>
HWY_INLINE VecFor<T> LoadOr(At at, const T* factors, T fallback) {
  return factors != nullptr ? at.Load(factors) : SplatAs(fallback);
}

template <typename T>
HWY_INLINE double Total(VecFor<T> v) {
  return hn::GetLane(hn::SumOfLanes(TagFor<T>(), v));
}

// Where the channels are innermost: sums the rows [begin, end) into `out`, which takes the sums and then the products.
template <typename T>
void SumRows(int64_t channels, Centered<T> a, Centered<T> b, int64_t begin, int64_t end, T* out) {
  ForEachVectorOf<T>(channels, [&](auto at) HWY_ATTR {
    const VecFor<T> a_center = LoadOr<T>(at, a.centers, 0);
    const VecFor<T> b_center = LoadOr<T>(at, b.centers, 0);
    VecFor<T> sum = SplatAs<T>(0);
    VecFor<T> product = sum;
    for (int64_t start = begin * channels; start < end * channels; start += channels) {
      const VecFor<T> value = hn::Sub(at.Load(a.values + start), a_center);
      sum = hn::Add(sum, value);
      product = hn::MulAdd(value, hn::Sub(at.Load(b.values + start), b_center), product);
    }
    at.Store(sum, out);
    at.Store(product, out + channels);
  });
}

// Elsewhere: adds the runs of one channel to its totals.
template <typename T>
void SumRuns(const ChannelBlock& block, Centered<T> a, Centered<T> b, int64_t channel, double& sums, double& products) {
  constexpr int64_t kLongestPartialSum = 2048;
  const VecFor<T> a_center = SplatOr<T>(a.centers, channel, 0);
  const VecFor<T> b_center = SplatOr<T>(b.centers, channel, 0);
  for (int64_t outer = 0; outer < block.outer; ++outer) {
    for (int64_t done = 0; done < block.inner; done += kLongestPartialSum) {
      const int64_t start = (outer * block.channels + channel) * block.inner + done;
      VecFor<T> sum = SplatAs<T>(0);
      VecFor<T> product = sum;
      ForEachVectorOf<T>(std::min(kLongestPartialSum, block.inner - done), [&](auto at) HWY_ATTR {
        const VecFor<T> value = hn::Sub(at.LoadOr(a.values + start, a_center), a_center);
        sum = hn::Add(sum, value);
        product = hn::MulAdd(value, hn::Sub(at.Load(b.values + start), b_center), product);
      });
      sums += Total<T>(sum);
      products += Total<T>(product);
    }
  }
}

// Maps the rows [begin, end), or the runs where the channels are not innermost.
template <typename T>
void Map(const ChannelBlock& block, const ChannelMap<T>& shared_map, int64_t begin, int64_t end, T* out) {
  const ChannelMap<T> map = shared_map;  // A copy that no store can alias.
  const auto apply = [&](auto at, int64_t start, const auto& factor) HWY_ATTR {
    const VecFor<T> x = hn::Sub(at.Load(map.x.values + start), factor(map.x.centers, 0));
    VecFor<T> y = hn::MulAdd(x, factor(map.slopes, 1), factor(map.offsets, 0));
    if (map.other != nullptr) y = hn::MulAdd(at.Load(map.other + start), factor(map.other_slopes, 1), y);
    at.Store(y, out + start);
  };
  const int64_t channels = block.channels;
  const int64_t inner = block.inner;
  for (int64_t index = begin; index < end; ++index) {
    if (inner == 1) {
      ForEachVectorOf<T>(channels, [&](auto at) HWY_ATTR {
        apply(at, index * channels, [&](const T* all, T fallback) HWY_ATTR { return LoadOr(at, all, fallback); });
      });
    } else {
      const int64_t channel = index % channels;
      ForEachVectorOf<T>(inner, [&](auto at) HWY_ATTR {
        apply(at, index * inner, [&](const T* all, T fallback) HWY_ATTR { return SplatOr(all, channel, fallback); });
      });
    }
  }
}

}  // namespace

SCULL_FLOAT_INSTANCE(SumRows);
SCULL_FLOAT_INSTANCE(SumRuns);
SCULL_FLOAT_INSTANCE(Map);

}  // namespace scull::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scull::core {

HWY_EXPORT(SumRowsFloat);
HWY_EXPORT(SumRunsFloat);
HWY_EXPORT(MapFloat);

template <typename T>
void SumChannels(Team& team, const ChannelBlock& block, Centered<T> a, Centered<T> b, double* sums, double* products) {
  const int64_t channels = block.channels;
  std::fill_n(sums, channels, 0.0);
  std::fill_n(products, channels, 0.0);
  if (block.size() == 0) return;
  if (block.inner != 1) {
    const double channel_ns = static_cast<double>(block.outer * block.inner) * kStreamedElementNs;
    return team.ParallelFor(channels, channel_ns, [&](int64_t begin, int64_t end) {
      for (int64_t c = begin; c < end; ++c) SCULL_DISPATCH_TYPED(T, SumRuns)(block, a, b, c, sums[c], products[c]);
    });
  }
  // Few, since the rounding errors of like terms add up, and the gradient after an average pooling has only those.
  constexpr int64_t kChunkRows = 32;
  const int64_t chunks = CeilDiv(block.outer, kChunkRows);
  const Scratch<T> partials(chunks * 2 * channels);
  team.ParallelFor(chunks, static_cast<double>(kChunkRows * channels) * kStreamedElementNs,
                   [&](int64_t begin, int64_t end) {
                     for (int64_t chunk = begin; chunk < end; ++chunk) {
                       SCULL_DISPATCH_TYPED(T, SumRows)
                       (channels, a, b, chunk * kChunkRows, std::min((chunk + 1) * kChunkRows, block.outer),
                        partials.data() + chunk * 2 * channels);
                     }
                   });
  for (int64_t chunk = 0; chunk < chunks; ++chunk) {
    const T* partial = partials.data() + chunk * 2 * channels;
    for (int64_t c = 0; c < channels; ++c) {
      sums[c] += partial[c];
      products[c] += partial[channels + c];
    }
  }
}

template <typename T>
void MapChannels(Team& team, const ChannelBlock& block, const ChannelMap<T>& map, T* out) {
  if (block.size() == 0) return;
  const int64_t length = block.inner == 1 ? block.channels : block.inner;
  team.ParallelFor(block.size() / length, static_cast<double>(length) * kStreamedElementNs,
                   [&](int64_t begin, int64_t end) {
                     SCULL_DISPATCH_TYPED(T, Map)
                     (block, map, begin, end, out);
                   });
}

template void SumChannels(Team&, const ChannelBlock&, Centered<float>, Centered<float>, double*, double*);
template void SumChannels(Team&, const ChannelBlock&, Centered<double>, Centered<double>, double*, double*);
template void MapChannels(Team&, const ChannelBlock&, const ChannelMap<float>&, float*);
template void MapChannels(Team&, const ChannelBlock&, const ChannelMap<double>&, double*);

}  // namespace scull::core
#endif
