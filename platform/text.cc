#include "platform/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace scull::core {

size_t Utf8Length(std::string_view text) {
  if (text.empty()) return 0;
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (text.size() < length) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return overlong || surrogate || code > 0x10ffff ? 0 : length;
}

std::string Printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const size_t length = Utf8Length(text);
    const auto lead = static_cast<unsigned char>(text[0]);
    const bool c1_control = length == 2 && lead == 0xc2 && static_cast<unsigned char>(text[1]) < 0xa0;
    if (length == 0 || lead < 0x20 || lead == 0x7f || c1_control) {
      out += fmt::format("\\x{:02x}", lead);
      text.remove_prefix(1);
    } else {
      out += text.substr(0, length);
      text.remove_prefix(length);
    }
  }
  return out;
}

std::string Quote(std::string_view text) { return fmt::format("\"{}\"", Printable(text)); }

std::string QuoteAll(const std::vector<std::string>& names, size_t limit) {
  if (names.empty()) return "none";
  std::vector<std::string> quoted;
  for (size_t i = 0; i < std::min(limit, names.size()); ++i) quoted.push_back(Quote(names[i]));
  return Join(quoted, ", ") + (names.size() > limit ? fmt::format(" and {} more", names.size() - limit) : "");
}

std::string Join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string out;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) out += separator;
    out += parts[i];
  }
  return out;
}

std::vector<std::string> Split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    if (end > 0) parts.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

size_t CharacterCount(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::string Wrap(std::string_view text, std::string_view indent) {
  constexpr size_t kColumns = 110;
  std::string wrapped;
  while (!text.empty()) {
    size_t end = text.size() + indent.size() <= kColumns ? text.size() : text.rfind(' ', kColumns - indent.size());
    if (end == std::string::npos) end = std::min(text.find(' '), text.size());
    wrapped.append(indent).append(text.substr(0, end)).append("\n");
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return wrapped;
}

std::string FormatBytes(double bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  for (const char* unit : {"KiB", "MiB", "GiB"}) {
    bytes /= 1024;
    if (bytes < 1024) return fmt::format("{:.1f} {}", bytes, unit);
  }
  return fmt::format("{:.1f} TiB", bytes / 1024);
}

std::string FormatTime(double nanoseconds) {
  double value = nanoseconds;
  const char* unit = "ns";
  for (const char* larger : {"us", "ms", "s"}) {
    if (std::abs(value) < 999.5) break;
    value /= 1000;
    unit = larger;
  }
  const double size = std::abs(value);
  return fmt::format("{:.{}f} {}", value, value == nanoseconds || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2, unit);
}

std::string Count(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string_view WithoutByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.starts_with(kMark) ? text.substr(kMark.size()) : text;
}

}  // namespace scull::core
