// The walk over a Broadcast, for elements of any type.
#pragma once

#include "operators/broadcast.h"
#include "platform/threads/team.h"

namespace scull::core {

// A rough time for an element of a loop that is not vectorised.
inline constexpr double kScalarElementNs = 1;

// A part of a Broadcast's last two axes, and where it starts in the output and in each operand.
struct BroadcastBlock {
  int64_t rows;
  int64_t columns;
  int64_t out;
  int64_t x;
  int64_t y;
};

void ForEachBlock(const Broadcast& loop, int64_t begin, int64_t end, FunctionRef<void(const BroadcastBlock&)> body);
void ForEachBlock(Team& team, const Broadcast& loop, double element_ns, FunctionRef<void(const BroadcastBlock&)> body);

// Calls body(out, x, y) with the positions of each element of the output and of its two operands.
template <typename Body>
void ForEachPoint(Team& team, const Broadcast& loop, const Body& body) {
  const int rows_axis = loop.sizes.rank() - 2;
  ForEachBlock(team, loop, kScalarElementNs, [&](const BroadcastBlock& block) {
    const int64_t columns = block.columns;
    const int64_t x_stride = loop.x_strides.back();
    const int64_t y_stride = loop.y_strides.back();
    for (int64_t row = 0; row < block.rows; ++row) {
      const int64_t out = block.out + row * columns;
      const int64_t x = block.x + row * loop.x_strides[rows_axis];
      const int64_t y = block.y + row * loop.y_strides[rows_axis];
      for (int64_t i = 0; i < columns; ++i) body(out + i, x + i * x_stride, y + i * y_stride);
    }
  });
}

// Over `count` elements of x, and as many of y, or with a `y_stride` of 0 just one.
inline Broadcast FlatLoop(int64_t count, int64_t y_stride = 1) { return {{1, count}, {0, 1}, {0, y_stride}}; }

}  // namespace scull::core
