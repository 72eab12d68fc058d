#include "operators/tensor/box.h"

#include <glog/logging.h>

#include "platform/error.h"

namespace scull::core {

Box::Box(const TensorType& type) {
  const Shape strides = type.Strides();
  axes_.reserve(type.shape.rank());
  for (int axis = 0; axis < type.shape.rank(); ++axis) axes_.push_back({type.shape[axis], strides[axis]});
}

Shape Box::sizes() const {
  Shape sizes;
  for (const Axis& axis : axes_) sizes.push_back(axis.size);
  return sizes;
}

int64_t Box::OffsetOf(int64_t index) const {
  int64_t offset = offset_;
  for (auto axis = axes_.rbegin(); axis != axes_.rend(); index /= axis++->size)
    offset += index % axis->size * axis->stride;
  return offset;
}

Box& Box::Cut(int axis, int64_t start, int64_t count, int64_t step) {
  Axis& cut = axes_[axis];
  // The start of nothing and the step of one element may be anything, and must not overflow.
  if (count > 0) offset_ += start * cut.stride;
  cut = {count, count > 1 ? cut.stride * step : 0};
  return *this;
}

Box& Box::Drop(int axis) {
  axes_.erase(axes_.begin() + axis);
  return *this;
}

Box& Box::Insert(int axis, int64_t size) {
  axes_.insert(axes_.begin() + axis, {size, 0});
  return *this;
}

Box& Box::Split(int axis, int64_t outer, int64_t inner) {
  axes_[axis].size = inner;
  axes_.insert(axes_.begin() + axis, {outer, outer > 1 ? axes_[axis].stride * inner : 0});
  return *this;
}

Box& Box::Permute(const Shape& order) {
  const std::vector<Axis> old = axes_;
  for (int axis = 0; axis < rank(); ++axis) axes_[axis] = old[order[axis]];
  return *this;
}

Box& Box::Broadcast(const Shape& sizes, const char* what) {
  const Shape own = this->sizes();
  while (rank() > sizes.rank() && size(0) == 1) Drop(0);
  while (rank() < sizes.rank()) Insert(0);
  for (int axis = 0; axis < rank(); ++axis) {
    Require(rank() == sizes.rank() && (size(axis) == sizes[axis] || size(axis) == 1),
            "{} has the shape {}, which does not broadcast to {}; each size must be equal or 1", what, own, sizes);
    if (size(axis) == 1) axes_[axis] = {sizes[axis], 0};
  }
  return *this;
}

CopyPlan Box::CopyTo(const Box& target, DataType dtype) const {
  CHECK(std::ranges::equal(axes_, target.axes_, {}, &Axis::size, &Axis::size));
  std::array<CopyPlan::Axis, CopyPlan::kMostAxes> axes;
  for (int axis = 0; axis < rank(); ++axis) axes.at(axis) = {size(axis), axes_[axis].stride, target.axes_[axis].stride};
  return {SizeOf(dtype), std::span(axes).first(rank()), offset_, target.offset_};
}

void Box::ListOffsets(int64_t* offsets) const {
  if (std::ranges::find(axes_, 0, &Axis::size) != axes_.end()) return;
  offsets[0] = offset_;
  int64_t count = 1;
  for (auto axis = axes_.rbegin(); axis != axes_.rend(); count *= axis++->size) {
    for (int64_t i = 1; i < axis->size; ++i) {
      for (int64_t j = 0; j < count; ++j) offsets[i * count + j] = offsets[j] + i * axis->stride;
    }
  }
}

}  // namespace scull::core
