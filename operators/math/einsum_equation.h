// An equation such as "...ij,jk->...ik", with one character for each axis.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace scull::core {

struct EinsumEquation {
  // Without "->", the output has the ellipsis and then, in alphabetical order, the letters that appear once.
  static EinsumEquation Parse(std::string_view text);

  // Replaces each ellipsis by labels that are not letters, lined up on the right as in broadcasting.
  EinsumEquation ForRanks(const std::vector<int>& ranks) const;

  // An ellipsis is a single dot.
  std::vector<std::string> operands;
  std::string output;
};

}  // namespace scull::core
