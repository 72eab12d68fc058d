#include "operators/cpu/broadcast_loop.h"

#include "operators/cpu/parallel.h"

namespace scull::core {

// Any stretch is the end of a row, runs of whole rows, and the start of a row.
void ForEachBlock(const Broadcast& loop, int64_t begin, int64_t end, FunctionRef<void(const BroadcastBlock&)> body) {
  const int last = loop.sizes.rank() - 1;
  const int64_t columns = loop.sizes[last];
  while (begin < end) {
    BroadcastBlock block{.out = begin};
    Shape index = loop.sizes;
    int64_t rest = begin;
    for (int axis = last; axis >= 0; rest /= loop.sizes[axis--]) {
      index[axis] = rest % loop.sizes[axis];
      block.x += index[axis] * loop.x_strides[axis];
      block.y += index[axis] * loop.y_strides[axis];
    }
    block.columns = std::min(columns - index[last], end - begin);
    block.rows =
        block.columns < columns ? 1 : std::min(loop.sizes[last - 1] - index[last - 1], (end - begin) / columns);
    body(block);
    begin += block.rows * block.columns;
  }
}

void ForEachBlock(Team& team, const Broadcast& loop, double element_ns, FunctionRef<void(const BroadcastBlock&)> body) {
  ParallelForElements(team, loop.sizes.numel(), element_ns,
                      [&](int64_t begin, int64_t end) { ForEachBlock(loop, begin, end, body); });
}

}  // namespace scull::core
