// For ops that work along one axis of a plain tensor.
#pragma once

#include <optional>

#include "framework/core/shape.h"
#include "platform/threads/team.h"

namespace scull::core {

template <typename T>
struct Line {
  T* first;
  int64_t stride;

  constexpr T& operator[](int64_t index) const { return first[index * stride]; }
};

// The lines are numbered as the elements would be if the axis had size 1.
struct Lines {
  int64_t count;
  int64_t length;
  int64_t stride;

  // A scalar is one line, and so are all elements if there is no axis.
  static Lines Along(const Shape& shape, std::optional<int64_t> axis) {
    if (!axis) return {1, shape.numel(), 1};
    if (shape.rank() == 0) return Along({1}, axis);
    const int along = shape.ResolveAxis(*axis);
    const int64_t stride = shape.Product(along + 1, shape.rank());
    return {shape.Product(0, along) * stride, shape[along], stride};
  }

  // For ops that write nothing for an empty line: an empty tensor may have any number of them.
  Lines WithoutEmpty() const { return {length > 0 ? count : 0, length, stride}; }

  template <typename T>
  constexpr Line<T> Of(T* data, int64_t line) const {
    return {data + line / stride * length * stride + line % stride, stride};
  }
};

// The shape of one result for each line along `axis`; without an axis, of one for all elements.
inline Shape ReducedShape(const Shape& shape, std::optional<int64_t> axis, bool keep_axes) {
  Shape reduced;
  for (int i = 0; i < shape.rank(); ++i) {
    const bool is_reduced = !axis || i == shape.ResolveAxis(*axis);
    if (!is_reduced || keep_axes) reduced.push_back(is_reduced ? 1 : shape[i]);
  }
  return reduced;
}

inline void ForEachLine(Team& team, const Lines& lines, double element_ns, FunctionRef<void(int64_t)> body) {
  team.ParallelFor(lines.count, 10 + static_cast<double>(lines.length) * element_ns, [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) body(line);
  });
}

}  // namespace scull::core
