// An offset into the tensor in between is a number whose digits are the first copy's loop indices. If each loop of the
// second copy moves through those digits without a carry, it moves through the original with even strides too.
#include "operators/cpu/copy_chain.h"

#include <algorithm>

namespace scull::core {
namespace {

// In elements and not bytes, with the innermost axis of the target first.
CopyPlan::Loops LoopsOverElements(const CopyPlan::Loops& bytes, int64_t element_bytes) {
  CopyPlan::Loops loops{{}, bytes.from_offset / element_bytes, bytes.to_offset / element_bytes};
  if (bytes.axes.back().size > element_bytes) loops.axes.push_back({bytes.axes.back().size / element_bytes, 1, 1});
  for (auto axis = bytes.axes.rbegin() + 1; axis != bytes.axes.rend(); ++axis)
    loops.axes.push_back({axis->size, axis->from_stride / element_bytes, axis->to_stride / element_bytes});
  return loops;
}

bool FillsInOrder(const CopyPlan::Loops& loops, int64_t elements) {
  int64_t filled = 1;
  for (const CopyPlan::Axis& axis : loops.axes) {
    if (axis.to_stride != filled) return false;
    filled *= axis.size;
  }
  return loops.to_offset == 0 && filled == elements;
}

}  // namespace

std::optional<CopyPlan> ChainCopies(const CopyPlan& first, const CopyPlan& second, size_t bytes, size_t element_bytes) {
  const CopyPlan::Loops first_loops = first.AsLoops();
  const CopyPlan::Loops second_loops = second.AsLoops();
  if (first_loops.axes.empty() || second_loops.axes.empty()) return {};
  const CopyPlan::Loops inner = LoopsOverElements(first_loops, static_cast<int64_t>(element_bytes));
  const CopyPlan::Loops outer = LoopsOverElements(second_loops, static_cast<int64_t>(element_bytes));
  if (!FillsInOrder(inner, static_cast<int64_t>(bytes / element_bytes))) return {};
  const std::vector<CopyPlan::Axis>& digits = inner.axes;
  std::vector<int64_t> highest;  // That each digit reaches.
  int64_t from_offset = inner.from_offset;
  for (const CopyPlan::Axis& digit : digits)
    from_offset += highest.emplace_back(outer.from_offset / digit.to_stride % digit.size) * digit.from_stride;

  std::vector<CopyPlan::Axis> axes;
  for (CopyPlan::Axis rest : outer.axes) {
    if (rest.from_stride < 0) return {};
    if (rest.from_stride == 0) axes.push_back(std::exchange(rest, {}));
    for (size_t i = 0; rest.size > 1; ++i) {
      const CopyPlan::Axis& digit = digits.at(i);
      if (rest.from_stride >= digit.to_stride * digit.size) continue;
      const int64_t step = rest.from_stride / digit.to_stride;
      const int64_t count = (rest.size - 1) * step < digit.size ? rest.size : digit.size / step;
      const bool is_even = count == rest.size || (digit.size % step == 0 && rest.size % count == 0);
      if (rest.from_stride % digit.to_stride != 0 || !is_even || (highest[i] += (count - 1) * step) >= digit.size)
        return {};
      axes.push_back({count, step * digit.from_stride, rest.to_stride});
      rest = {rest.size / count, rest.from_stride * count, rest.to_stride * count};
    }
  }
  if (axes.size() > CopyPlan::kMostAxes) return {};
  return CopyPlan(element_bytes, axes, from_offset, outer.to_offset);
}

}  // namespace scull::core
