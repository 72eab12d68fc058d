#include "report/formats/fused_names.h"

#include <fmt/core.h>

#include <algorithm>

namespace scull::core {
namespace {

constexpr std::string_view kOpLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+";

}  // namespace

void FusedNames::Add(const std::string& whole, const std::string& main_op) {
  constexpr int kMostSpelledOut = 3;
  if (std::ranges::count(whole, '+') >= kMostSpelledOut && !main_ops_.contains(whole))
    main_ops_[whole] = main_op.empty() ? whole.substr(0, whole.find('+')) : main_op;
}

std::string FusedNames::Shorten(std::string_view text, std::string_view main_op) const {
  constexpr size_t kMostDigits = 9;
  if (main_ops_.empty() || text.find('+') == std::string::npos) return std::string(text);
  std::string shortened;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, std::max<size_t>(text.find_first_not_of(kOpLetters), 1));
    text.remove_prefix(word.size());
    // The tracer option AllOpDetail puts a number after each op's name.
    const size_t digits = std::min(word.size() - (word.find_last_not_of("0123456789") + 1), kMostDigits);
    auto found = main_ops_.end();
    for (size_t cut = 0; cut <= digits && found == main_ops_.end(); ++cut)
      found = main_ops_.find(word.substr(0, word.size() - cut));
    if (found == main_ops_.end()) {
      shortened += word;
      continue;
    }
    const bool is_member = !main_op.empty() && word.find(main_op) != std::string::npos && main_op != found->first;
    shortened += fmt::format("{}+{} ops", is_member ? main_op : found->second, std::ranges::count(found->first, '+'));
    if (word.size() > found->first.size()) shortened.append(" #").append(word.substr(found->first.size()));
  }
  return shortened;
}

}  // namespace scull::core
