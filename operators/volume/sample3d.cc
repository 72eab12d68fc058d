#include "operators/volume/sample3d.h"

#include "operators/nn/grid_sampler.h"
#include "platform/threads/team.h"

namespace scull::core::grid_sampler {
namespace {

template <typename T>
struct Tap {
  int64_t voxel;
  T weight;
};

// The voxels that make a point, which gives its width first. Those outside the volume are left out.
template <typename T>
void FindTaps(const Params& params, const Shape& x, const T* point, std::vector<Tap<T>>& taps) {
  taps.clear();
  for (int corner = 0; corner < (params.nearest ? 1 : 8); ++corner) {
    Tap<T> tap{0, 1};
    int axis = 0;
    for (; axis < 3; ++axis) {
      const int64_t size = x[2 + axis];
      const T at = Locate(params, point[2 - axis], size).at;
      const T nearest = params.halves_to_even ? std::nearbyint(at) : std::round(at);
      const T voxel = params.nearest ? nearest : std::floor(at) + static_cast<T>(corner >> axis & 1);
      if (!(voxel >= 0 && static_cast<double>(voxel) < static_cast<double>(size))) break;
      // Before Paddle 3, a point beyond the outermost voxel's centre has no nearest one.
      if (params.nearest && !params.halves_to_even && (at < 0 || at > static_cast<T>(size - 1))) break;
      tap = {tap.voxel * size + static_cast<int64_t>(voxel),
             params.nearest ? 1 : tap.weight * (1 - std::abs(at - voxel))};
    }
    if (axis == 3) taps.push_back(tap);
  }
}

}  // namespace

void InferVolume(ShapeContext& ctx) {
  const Shape& x = ctx.InputOfRank(kX, 5);
  const Shape& grid = ctx.InputOfRank(kGrid, 5);
  ctx.RequireShape(kGrid, {x[0], grid[1], grid[2], grid[3], 3});
  ctx.SetOutput(0, {x[0], x[1], grid[1], grid[2], grid[3]});
}

template <typename T>
void SampleVolume(const KernelContext& ctx) {
  const Shape& x = ctx.InputShape(kX);
  const int64_t voxels = x.Product(2, 5);
  const int64_t points = ctx.InputShape(kGrid).Product(1, 4);
  ctx.team().ParallelFor(x[0] * points, 100 + 8.0 * static_cast<double>(x[1]), [&](int64_t at, int64_t end) {
    std::vector<Tap<T>> taps;
    for (; at < end; ++at) {
      FindTaps(ctx.params<Params>(), x, ctx.Input<T>(kGrid) + 3 * at, taps);
      for (int64_t channel = at / points * x[1]; channel < (at / points + 1) * x[1]; ++channel) {
        T sum = 0;
        for (const Tap<T>& tap : taps) sum += tap.weight * ctx.Input<T>(kX)[channel * voxels + tap.voxel];
        ctx.Output<T>(0)[channel * points + at % points] = sum;
      }
    }
  });
}

template void SampleVolume<float>(const KernelContext& ctx);
template void SampleVolume<double>(const KernelContext& ctx);

}  // namespace scull::core::grid_sampler
