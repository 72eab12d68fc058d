// The PIR ops that are one ProgramDesc op under other names.
#pragma once

#include <optional>
#include <span>

#include "framework/program/io/pir/module.h"

namespace scull::core::pir {

// A line of the table. Each field is a list of words:
//   ops         `relu` keeps its name and `add>elementwise_add` changes it. Each also stands for its in-place form.
//   operands    `X` fills that slot, and `-` is not needed. `@axis` sets that attribute and `@shape[]` that list, to a
//               constant if it can. `@min|Min` fills the slot when it is not a constant.
//   results     `Out` fills that slot, and `-` is not given. In place, `Out=1` overwrites operand 1. If no result says
//               so, the first result overwrites the first operand.
//   attributes  All are copied. `keepdim>keep_dim` renames one, `lower=1` sets one, and `dtype=result` sets one to the
//               element type of the first result.
struct Row {
  const char* ops;
  const char* operands;
  const char* results;
  const char* attributes = "";
};

std::span<const Row> Rows();

// The operand whose variable the result of an in-place op is.
std::optional<size_t> OverwrittenOperand(const Op& op, size_t result);

// Looks for the op's name, and then for the name of its form that is not in place.
template <typename Map>
auto FindByOpName(const Map& map, const Op& op) {
  const std::string_view name = op.name;
  const auto found = map.find(name);
  return found == map.end() && op.IsInPlace() ? map.find(name.substr(0, name.size() - 1)) : found;
}

}  // namespace scull::core::pir
