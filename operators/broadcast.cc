#include "operators/broadcast.h"

#include "platform/error.h"

namespace scull::core {

Broadcast Broadcast::Over(const TensorType& out, const Shape& x_strides, const Shape& y_strides) {
  constexpr std::array kChannelsLastOrder = {0, 2, 3, 1};
  Broadcast loop;
  for (int i = 0; i < out.shape.rank(); ++i) {
    const int axis = out.layout == Layout::kChannelsLast ? kChannelsLastOrder[i] : i;
    const int64_t size = out.shape[axis];
    if (size == 1) continue;
    const int last = loop.sizes.rank() - 1;
    if (last >= 0 && loop.x_strides[last] == x_strides[axis] * size && loop.y_strides[last] == y_strides[axis] * size) {
      loop.sizes[last] *= size;
      loop.x_strides[last] = x_strides[axis];
      loop.y_strides[last] = y_strides[axis];
    } else {
      loop.sizes.push_back(size);
      loop.x_strides.push_back(x_strides[axis]);
      loop.y_strides.push_back(y_strides[axis]);
    }
  }
  if (loop.sizes.rank() == 0) return {{1, 1}, {0, 1}, {0, 1}};
  if (loop.sizes.rank() == 1) return {{1, loop.sizes[0]}, {0, loop.x_strides[0]}, {0, loop.y_strides[0]}};
  return loop;
}

Shape AlignShape(const Shape& shape, int rank, int64_t axis) {
  if (shape.rank() == rank) return shape;
  if (axis == -1) axis = rank - shape.rank();
  int used = shape.rank();
  while (used > 0 && axis > rank - used && shape[used - 1] == 1) --used;  // Trailing 1s may hang over the end.
  Require(axis >= 0 && axis <= rank - used,
          "the shape {} does not fit into {} dimensions from axis {}; correct the axis", shape, rank, axis);
  Shape aligned;
  for (int i = 0; i < rank; ++i)
    aligned.push_back(i >= axis && i < axis + used ? shape[i - static_cast<int>(axis)] : 1);
  return aligned;
}

Shape BroadcastStrides(const TensorType& type, const Shape& aligned) {
  // Aligning only adds or drops 1s, so the other sizes are in their old order.
  const Shape own = type.Strides();
  Shape strides;
  int source = 0;
  for (const int64_t size : aligned) {
    while (size != 1 && type.shape[source] == 1) ++source;
    strides.push_back(size == 1 ? 0 : own[source++]);
  }
  return strides;
}

std::optional<Shape> BroadcastShapes(const Shape& x, const Shape& y) {
  Shape out = x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x[axis] != y[axis] && x[axis] != 1 && y[axis] != 1) return std::nullopt;
    if (x[axis] == 1) out[axis] = y[axis];
  }
  return out;
}

Shape BroadcastTogether(const Shape& x, const Shape& y) {
  const int rank = std::max(x.rank(), y.rank());
  const std::optional<Shape> shape = BroadcastShapes(AlignShape(x, rank, -1), AlignShape(y, rank, -1));
  if (!shape)
    Fail("the shapes {} and {} do not broadcast; from the last axis on, they must be equal or one must be 1", x, y);
  return *shape;
}

Reduction Reduction::From(const Shape& shape, const Shape& kept) {
  Reduction reduction;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    const bool summed = kept[axis] == 1;
    const int last = reduction.sizes.rank() - 1;
    if (last < 0) reduction.first_is_summed = summed;
    if (last >= 0 && reduction.IsSummed(last) == summed) {
      reduction.sizes[last] *= shape[axis];
    } else {
      reduction.sizes.push_back(shape[axis]);
    }
  }
  return reduction;
}

Reduction::Stage Reduction::NextStage() const {
  int axis = sizes.rank() - 1;
  if (axis >= 0 && !IsSummed(axis)) --axis;
  if (axis < 0) return {1, 1, sizes.numel(), std::nullopt};
  Stage stage{sizes.Product(0, axis), sizes[axis], sizes.Product(axis + 1, sizes.rank()), std::nullopt};
  if (axis >= 2) {
    stage.rest = sizes.Axes(0, axis);
    (*stage.rest)[axis - 1] *= stage.inner;
  }
  return stage;
}

}  // namespace scull::core
