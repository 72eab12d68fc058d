// The ranges along some axes that slice, strided_slice and set_value select.
#pragma once

#include <array>
#include <vector>

#include "framework/program/program.h"
#include "operators/tensor/box.h"

namespace scull::core {

struct Ranges {
  std::vector<int64_t> axes;
  std::vector<int64_t> starts;
  std::vector<int64_t> ends;
  std::vector<int64_t> steps;
  std::vector<int64_t> dropped_axes;

  // Where negative steps differ from Python's.
  bool open_end;         // An end of -1 lies before the first element, not on the last.
  bool spares_first;     // Any other end that lies before the first element stops short of it.
  bool counts_from_end;  // The steps are laid out from the end, so the start may be missed.

  bool must_be_in_order;  // An end before its start is an error, not an empty range.

  static void Resolve(OpDesc& op, Release release);
  // The steps are 1 if their attribute is absent or empty.
  static Ranges Parse(const Attributes& attrs, const char* steps_name, const char* dropped_name);

  // Python's x[-1] arrives as the range from -1 to 0 on a dropped axis, which this makes the last element.
  void AdmitLastElements();

  // With the dropped axes still in it.
  Box Select(const TensorType& type) const;
  Box Select(Box box) const;
  Box WithoutDropped(Box selected) const;
  std::array<bool, kMaxRank> Dropped(const Shape& selected) const;
};

}  // namespace scull::core
