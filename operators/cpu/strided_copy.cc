#include "operators/cpu/strided_copy.h"

#include "operators/cpu/parallel.h"

namespace scull::core {

void StridedCopy(Team& team, const Shape& sizes, size_t element_bytes, const void* from, const Shape& from_strides,
                 void* to, const Shape& to_strides) {
  if (sizes.numel() == 0) return;
  // The trailing axes that are contiguous on both sides make one run, which memcpy moves in vectors.
  int outer = sizes.rank();
  int64_t run = 1;
  while (outer > 0 && (sizes[outer - 1] == 1 || (from_strides[outer - 1] == run && to_strides[outer - 1] == run))) {
    run *= sizes[--outer];
  }
  const size_t run_bytes = run * element_bytes;
  if (outer == 0) return ParallelCopy(team, to, from, run_bytes);

  const int last = outer - 1;
  const auto size = static_cast<int64_t>(element_bytes);
  team.ParallelFor(sizes.Product(0, outer), 3 + static_cast<double>(run_bytes) / 32, [&](int64_t begin, int64_t end) {
    while (begin < end) {
      const char* source = static_cast<const char*>(from);
      char* target = static_cast<char*>(to);
      int64_t rest = begin;
      for (int axis = last; axis >= 0; rest /= sizes[axis--]) {
        source += rest % sizes[axis] * from_strides[axis] * size;
        target += rest % sizes[axis] * to_strides[axis] * size;
      }
      const int64_t runs = std::min(sizes[last] - begin % sizes[last], end - begin);
      for (int64_t i = 0; i < runs; ++i) {
        std::memcpy(target + i * to_strides[last] * size, source + i * from_strides[last] * size, run_bytes);
      }
      begin += runs;
    }
  });
}

}  // namespace scull::core
