#include "report/formats/text_width.h"

#include <algorithm>

#include "platform/os/terminal.h"
#include "platform/text.h"

namespace scull::core {
namespace {

constexpr std::string_view kEllipsis = "...";

// Removes the first character, and returns its width.
size_t TakeCharacter(std::string_view& text) {
  const size_t length = std::max<size_t>(Utf8Length(text), 1);
  char32_t code = static_cast<unsigned char>(text[0]) & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) code = code << 6 | (static_cast<unsigned char>(text[i]) & 0x3fU);
  text.remove_prefix(length);
  return length == 1 ? 1 : CharacterColumns(code);
}

// The longest start of the text that fits.
std::string_view StartWithin(std::string_view text, size_t width) {
  size_t bytes = 0;
  size_t used = 0;
  for (std::string_view rest = text; !rest.empty() && (used += TakeCharacter(rest)) <= width;)
    bytes = text.size() - rest.size();
  return text.substr(0, bytes);
}

std::string CutBefore(std::string_view text, size_t width, size_t end_width) {
  size_t left = WidthOf(text);
  if (left <= width) return std::string(text);
  if (width <= kEllipsis.size()) return std::string(StartWithin(text, width));
  std::string_view end = text;
  while (left > end_width) left -= TakeCharacter(end);
  return std::string(StartWithin(text, width - kEllipsis.size() - left)).append(kEllipsis).append(left > 0 ? end : "");
}

}  // namespace

size_t WidthOf(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) width += TakeCharacter(text);
  return width;
}

std::string CutEnd(std::string_view text, size_t width) { return CutBefore(text, width, 0); }

std::string CutMiddle(std::string_view text, size_t width) {
  return CutBefore(text, width, (width - std::min(width, kEllipsis.size())) * 2 / 5);
}

std::string CutName(std::string_view text, size_t width) {
  const size_t open = text.find_first_of("({");
  const size_t close = open == std::string::npos ? open : text.rfind(text[open] == '(' ? ')' : '}');
  if (WidthOf(text) <= width || close == std::string::npos || close <= open + kEllipsis.size())
    return CutMiddle(text, width);
  const std::string before(text.substr(0, open + 1));
  const std::string after(text.substr(close));
  const size_t outside = WidthOf(before) + WidthOf(after);
  const bool has_room = outside + kEllipsis.size() < width;
  const std::string list =
      has_room ? CutEnd(text.substr(open + 1, close - open - 1), width - outside) : std::string(kEllipsis);
  return CutEnd(before + list + after, width);
}

std::string WrapTo(std::string_view text, size_t width, std::string_view first_indent, std::string_view indent) {
  constexpr size_t kWidestCharacter = 2;
  std::string wrapped;
  for (std::string_view own = first_indent; wrapped.empty() || !text.empty(); own = indent) {
    size_t end = StartWithin(text, std::max(width - std::min(width, own.size()), kWidestCharacter)).size();
    const size_t space = end < text.size() ? text.rfind(' ', end) : std::string::npos;
    const bool is_at_space = space != std::string::npos && space > text.find_first_not_of(' ');
    if (is_at_space) end = space;
    wrapped.append(text.empty() ? "" : own).append(text.substr(0, end)).append("\n");
    text.remove_prefix(end + (is_at_space ? 1 : 0));
  }
  return wrapped;
}

}  // namespace scull::core
