#include "operators/math/einsum_equation.h"

#include <algorithm>

#include "framework/core/shape.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace einsum_equation {
namespace {

constexpr char kEllipsis = '.';
constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
constexpr std::string_view kEllipsisLabels = "0123456789";
static_assert(kEllipsisLabels.size() >= kMaxRank);

std::string ParseTerm(std::string_view text) {
  std::string term(text);
  std::erase(term, ' ');
  const size_t ellipsis = term.find("...");
  if (ellipsis != std::string::npos) term.erase(ellipsis, 3);
  if (term.find_first_not_of(kLetters) != std::string::npos) {
    Fail("the equation has the term {}; it must be letters, with at most one \"...\"", Quote(text));
  }
  if (ellipsis != std::string::npos) term.insert(ellipsis, 1, kEllipsis);
  return term;
}

std::string Expand(std::string term, int ellipsis_rank) {
  const size_t ellipsis = term.find(kEllipsis);
  if (ellipsis != std::string::npos)
    term.replace(ellipsis, 1, kEllipsisLabels.substr(kEllipsisLabels.size() - ellipsis_rank));
  return term;
}

}  // namespace
}  // namespace einsum_equation

EinsumEquation EinsumEquation::Parse(std::string_view text) {
  using namespace einsum_equation;
  const size_t arrow = text.find("->");
  const std::string_view left = text.substr(0, arrow);
  EinsumEquation equation;
  std::string labels;
  for (size_t begin = 0; begin <= left.size();) {
    const size_t end = std::min(left.find(',', begin), left.size());
    labels += equation.operands.emplace_back(ParseTerm(left.substr(begin, end - begin)));
    begin = end + 1;
  }
  if (arrow == std::string_view::npos) {
    equation.output = kEllipsis;
    for (const char letter : kLetters) {
      if (std::ranges::count(labels, letter) == 1) equation.output += letter;
    }
    return equation;
  }
  equation.output = ParseTerm(text.substr(arrow + 2));
  for (const char label : equation.output) {
    if (label == kEllipsis) continue;
    Require(labels.find(label) != std::string::npos && std::ranges::count(equation.output, label) == 1,
            "the equation's output has '{}'; each letter there must come once, and from an operand", label);
  }
  return equation;
}

EinsumEquation EinsumEquation::ForRanks(const std::vector<int>& ranks) const {
  using namespace einsum_equation;
  Require(ranks.size() == operands.size(), "the equation has {} operands but the op has {}; they must be as many",
          operands.size(), ranks.size());
  EinsumEquation expanded;
  int longest = 0;
  for (size_t i = 0; i < ranks.size(); ++i) {
    const bool has_ellipsis = operands[i].find(kEllipsis) != std::string::npos;
    const int64_t letters = std::ssize(operands[i]) - (has_ellipsis ? 1 : 0);
    Require(has_ellipsis ? ranks[i] >= letters : ranks[i] == letters,
            "operand {} has {} dimensions but the equation names {}; correct the equation", i, ranks[i], letters);
    const auto rest = static_cast<int>(ranks[i] - letters);
    expanded.operands.push_back(Expand(operands[i], rest));
    longest = std::max(longest, rest);
  }
  expanded.output = Expand(output, longest);
  return expanded;
}

}  // namespace scull::core
