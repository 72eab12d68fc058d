#include "operators/cuda/cuda_kernels.h"
#include "operators/cuda/scatter_sum.h"
#include "operators/tensor/gather.h"
#include "operators/tensor/selection.h"

namespace scull::core {
namespace gather {
namespace {

// Indices into axes of known sizes, where a negative one counts from the end.
struct CheckedIndices {
  DeviceIntegers indices;
  Complaint outside;

  CheckedIndices(const KernelContext& ctx, int slot)
      : indices(ctx, slot),
        outside(
            GpuOf(ctx).ComplaintOf("in a gather, gather_nd or index_select, the index {1} is outside an axis of {2} "
                                   "elements; check element {0} of the indices")) {}

  SCULL_HOST_DEVICE int64_t Within(int64_t at, int64_t size) const {
    const int64_t index = indices[at];
    if (index >= -size && index < size) return index < 0 ? index + size : index;
    outside.Raise(at, index, size);
    return kNoTarget;
  }
};

// Each entry has `depth` coordinates, and names one of the slices of each block.
struct Slices {
  CheckedIndices indices;
  int depth;
  int64_t sizes[kMaxRank];

  SCULL_HOST_DEVICE int64_t Target(int64_t entry) const {
    int64_t slice = 0;
    for (int axis = 0; axis < depth; ++axis) {
      const int64_t position = indices.Within(entry * depth + axis, sizes[axis]);
      if (position == kNoTarget) return kNoTarget;
      slice = slice * sizes[axis] + position;
    }
    return slice;
  }
};

template <typename Word>
struct TakeSlices {
  Slices slices;
  int64_t targets;
  Divider entries;
  Divider words;
  const Word* in;
  Word* out;

  SCULL_HOST_DEVICE void operator()(int64_t index) const {
    const auto [row, word] = words.Split(index);
    const auto [block, entry] = entries.Split(row);
    const int64_t slice = slices.Target(entry);
    out[index] = slice != kNoTarget ? in[(block * targets + slice) * words.size() + word] : Word{};
  }
};

struct SliceGradients : Slices {
  ScatterShape shape;
  const float* gradient;

  SCULL_HOST_DEVICE float Term(int64_t block, int64_t entry, int64_t column) const {
    return gradient[(block * shape.count + entry) * shape.width + column];
  }
};

void Take(const KernelContext& ctx, const Slices& slices, const ScatterShape& shape) {
  const void* in = ctx.Input<void>(kIndexed);
  void* out = ctx.Output<void>(0);
  const int64_t bytes = shape.width * static_cast<int64_t>(SizeOf(ctx.OutputType(0).dtype));
  VisitWord(bytes | reinterpret_cast<uintptr_t>(in) | reinterpret_cast<uintptr_t>(out), [&](auto word) {
    using Word = decltype(word);
    const int64_t words = bytes / int64_t{sizeof(Word)};
    Launch(GpuOf(ctx), shape.blocks * shape.count * words,
           TakeSlices<Word>{slices, shape.targets, shape.count, words, static_cast<const Word*>(in),
                            static_cast<Word*>(out)});
  });
}

ScatterShape AlongAxis(const KernelContext& ctx, const Shape& x, int indices_slot) {
  const int axis = ctx.plan<int>();
  return {x.Product(0, axis), ctx.InputShape(indices_slot).numel(), x[axis], x.Product(axis + 1, x.rank())};
}

void GatherGpu(const KernelContext& ctx) {
  const ScatterShape shape = AlongAxis(ctx, ctx.InputShape(kIndexed), kIndices);
  Take(ctx, {{ctx, kIndices}, 1, {shape.targets}}, shape);
}

void GatherGradientGpu(const KernelContext& ctx) {
  const ScatterShape shape = AlongAxis(ctx, ctx.OutputShape(0), kGradientIndices);
  ScatterSum(GpuOf(ctx), shape,
             SliceGradients{{{ctx, kGradientIndices}, 1, {shape.targets}}, shape, ctx.Input(kOutGrad)}, ctx.Output(0));
}

void GatherNdGpu(const KernelContext& ctx) {
  const Shape& x = ctx.InputShape(kIndexed);
  const Shape& indices = ctx.InputShape(kIndices);
  Slices slices{{ctx, kIndices}, static_cast<int>(indices.back()), {}};
  std::ranges::copy(x, slices.sizes);
  Take(ctx, slices,
       {1, indices.Product(0, indices.rank() - 1), x.Product(0, slices.depth), x.Product(slices.depth, x.rank())});
}

bool AddsEqualIndices(const OpContext& ctx) { return !ctx.params<GatherParams>().gradient_overwrites; }

}  // namespace
}  // namespace gather

void AddGatherKernels(OpRegistry& registry) {
  using namespace gather;
  AddGpuKernel(registry, {"gather", "index_select"}, {.dtype = kEveryType, .run = GatherGpu});
  AddGpuKernel(registry, {"gather_grad", "index_select_grad"}, {.run = GatherGradientGpu, .accepts = AddsEqualIndices});
  AddGpuKernel(registry, {"gather_nd"}, {.dtype = kEveryType, .run = GatherNdGpu});
}

}  // namespace scull::core
