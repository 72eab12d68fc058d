#include "operators/tensor/ranges.h"

#include <utility>

#include "platform/error.h"

namespace scull::core {

void Ranges::Resolve(OpDesc& op, Release release) {
  const auto set = [&](const char* name, bool flag) { op.attrs.Set(name, int64_t{flag ? 1 : 0}); };
  set("scull.open_end", release != Release::k3_3);
  set("scull.spares_first", release == Release::k2_6 && op.type != "set_value");
  set("scull.counts_from_end", release == Release::k1_8);
  set("scull.must_be_in_order", release != Release::k3_3 && op.type == "slice");
}

Ranges Ranges::Parse(const Attributes& attrs, const char* steps_name, const char* dropped_name) {
  Ranges ranges{.axes = attrs.Ints("axes"),
                .starts = attrs.Ints("starts"),
                .ends = attrs.Ints("ends"),
                .steps = attrs.Ints(steps_name),
                .dropped_axes = attrs.Ints(dropped_name),
                .open_end = attrs.Bool("scull.open_end", false),
                .spares_first = attrs.Bool("scull.spares_first", false),
                .counts_from_end = attrs.Bool("scull.counts_from_end", false),
                .must_be_in_order = attrs.Bool("scull.must_be_in_order", false)};
  const size_t count = ranges.axes.size();
  if (ranges.steps.empty()) ranges.steps.assign(count, 1);
  Require(ranges.starts.size() == count && ranges.ends.size() == count && ranges.steps.size() == count,
          "there are {} axes, {} starts, {} ends and {} steps; they must be as many", count, ranges.starts.size(),
          ranges.ends.size(), ranges.steps.size());
  Require(std::ranges::count(ranges.steps, 0) == 0, "a step is 0; it must be positive or negative");
  return ranges;
}

void Ranges::AdmitLastElements() {
  for (size_t i = 0; i < axes.size(); ++i) {
    if (starts[i] != -1 || ends[i] != 0 || std::ranges::count(dropped_axes, axes[i]) == 0) continue;
    ends[i] = INT64_MAX;
    steps[i] = 1;
  }
}

Box Ranges::Select(const TensorType& type) const {
  // Programs from before Paddle had 0-d tensors take a single number for a list of one.
  return Select(type.shape.rank() == 0 && !axes.empty() ? Box(Shape{1}) : Box(type));
}

Box Ranges::Select(Box box) const {
  const Shape shape = box.sizes();
  std::array<bool, kMaxRank> sliced{};
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = shape.ResolveAxis(axes[i]);
    Require(!std::exchange(sliced[axis], true), "axis {} is sliced twice; name it once", axis);
    const int64_t size = shape[axis];
    const int64_t step = std::clamp(steps[i], -size - 1, size + 1);
    const int64_t lowest = step > 0 ? 0 : -1;
    const auto place = [&](int64_t bound) {
      return std::clamp(bound < 0 ? bound + size : bound, lowest, lowest + size);
    };
    const int64_t start = place(starts[i]);
    int64_t end = spares_first ? std::max<int64_t>(place(ends[i]), 0) : place(ends[i]);
    if (open_end && step < 0 && ends[i] == -1) end = -1;
    const int64_t distance = step > 0 ? end - start : start - end;
    Require(distance >= 0 || !must_be_in_order,
            "on axis {} the end is {} and the start {}; before Paddle 3 the end may not come first", axis, end, start);
    const int64_t count = distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0;
    box.Cut(axis, counts_from_end && step < 0 ? end + 1 - (count - 1) * step : start, count, step);
  }
  return box;
}

Box Ranges::WithoutDropped(Box selected) const {
  const std::array<bool, kMaxRank> dropped = Dropped(selected.sizes());
  for (int axis = selected.rank() - 1; axis >= 0; --axis) {
    if (dropped[axis]) selected.Drop(axis);
  }
  return selected;
}

std::array<bool, kMaxRank> Ranges::Dropped(const Shape& selected) const {
  std::array<bool, kMaxRank> dropped{};
  for (const int64_t given : dropped_axes) {
    const int axis = selected.ResolveAxis(given);
    Require(selected[axis] == 1, "axis {} is to be dropped but has {} elements; it must have 1", axis, selected[axis]);
    dropped[axis] = true;
  }
  return dropped;
}

}  // namespace scull::core
