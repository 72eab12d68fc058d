// The reductions that are plain loops.
#include "operators/cpu/broadcast_loop.h"
#include "operators/cpu/parallel.h"
#include "operators/cpu/reduce.h"
#include "operators/scalar_math.h"
#include "platform/memory/scratch.h"

namespace scull::core {
namespace {

template <typename T, T Combine(T, T)>
void ReduceMiddleAxis(Team& team, const Reduction::Stage& stage, T identity, const T* in, T* out) {
  constexpr int64_t kBlockColumns = 1024;
  const int64_t rows = stage.summed;
  const int64_t inner = stage.inner;
  const int64_t blocks = CeilDiv(inner, kBlockColumns);
  const double block_ns = static_cast<double>((rows + 1) * std::min(inner, kBlockColumns)) * kScalarElementNs;
  team.ParallelFor(stage.outer * blocks, block_ns, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t column = block % blocks * kBlockColumns;
      const int64_t columns = std::min(inner - column, kBlockColumns);
      const T* from = in + block / blocks * rows * inner + column;
      T* to = out + block / blocks * inner + column;
      if (inner == 1) {
        T result = identity;
        for (int64_t row = 0; row < rows; ++row) result = Combine(from[row], result);
        *to = result;
        continue;
      }
      std::fill_n(to, columns, identity);
      for (int64_t row = 0; row < rows; ++row, from += inner) {
        for (int64_t i = 0; i < columns; ++i) to[i] = Combine(from[i], to[i]);
      }
    }
  });
}

template <typename T, T Combine(T, T)>
void ReduceInStages(Team& team, const Reduction& reduction, T identity, const T* in, T* out) {
  const Reduction::Stage stage = reduction.NextStage();
  if (stage.summed == 1) return ParallelCopy(team, out, in, stage.inner * sizeof(T));
  const Scratch<T> partial(stage.rest ? stage.outer * stage.inner : 0);
  ReduceMiddleAxis<T, Combine>(team, stage, identity, in, stage.rest ? partial.data() : out);
  if (stage.rest)
    ReduceInStages<T, Combine>(team, {*stage.rest, reduction.first_is_summed}, identity, partial.data(), out);
}

}  // namespace

template <typename T>
void Reduce(Team& team, ReduceOp op, const Reduction& reduction, const T* in, T* out) {
  using Limits = std::numeric_limits<T>;
  switch (op) {
    case ReduceOp::kSum:
      if constexpr (std::is_same_v<T, float>) {
        return ReduceSum(team, reduction, 1, in, out);
      } else {
        return ReduceInStages<T, Plus>(team, reduction, 0, in, out);
      }
    case ReduceOp::kProduct:
      return ReduceInStages<T, Times>(team, reduction, 1, in, out);
    case ReduceOp::kMaximum:
      return ReduceInStages<T, Larger>(team, reduction, Limits::has_infinity ? -Limits::infinity() : Limits::lowest(),
                                       in, out);
    case ReduceOp::kMinimum:
      return ReduceInStages<T, Smaller>(team, reduction, Limits::has_infinity ? Limits::infinity() : Limits::max(), in,
                                        out);
  }
}

template void Reduce(Team&, ReduceOp, const Reduction&, const float*, float*);
template void Reduce(Team&, ReduceOp, const Reduction&, const double*, double*);
template void Reduce(Team&, ReduceOp, const Reduction&, const int32_t*, int32_t*);
template void Reduce(Team&, ReduceOp, const Reduction&, const int64_t*, int64_t*);
template void Reduce(Team&, ReduceOp, const Reduction&, const uint8_t*, uint8_t*);
template void Reduce(Team&, ReduceOp, const Reduction&, const bool*, bool*);

void ReduceSum(Team& team, const Reduction& reduction, double scale, const double* in, double* out) {
  Reduce(team, ReduceOp::kSum, reduction, in, out);
  if (scale == 1) return;
  int64_t count = 1;
  for (int axis = 0; axis < reduction.sizes.rank(); ++axis)
    count *= reduction.IsSummed(axis) ? 1 : reduction.sizes[axis];
  for (int64_t i = 0; i < count; ++i) out[i] *= scale;
}

void SumMiddleAxis(Team& team, int64_t outer, int64_t summed, int64_t inner, double scale, const double* in,
                   double* out) {
  ReduceSum(team, Reduction::From({outer, summed, inner}, {outer, 1, inner}), scale, in, out);
}

}  // namespace scull::core
