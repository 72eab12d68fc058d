#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace scull::core {

// The length of the well-formed UTF-8 character that `text` starts with, or 0.
size_t Utf8Length(std::string_view text);

// Spells control characters and invalid UTF-8 as \xNN, so that a user's text cannot steer a terminal.
std::string Printable(std::string_view text);
std::string Quote(std::string_view text);

// "a", "b" and so on, with a count in place of the names past `limit`.
std::string QuoteAll(const std::vector<std::string>& names, size_t limit = 8);

std::string Join(const std::vector<std::string>& parts, std::string_view separator);

// Empty parts are left out.
std::vector<std::string> Split(std::string_view text, char separator);

std::string_view WithoutByteOrderMark(std::string_view text);

// Not bytes. The text is valid UTF-8.
size_t CharacterCount(std::string_view text);
// In lines that fit a terminal, each with the indent and a line break.
std::string Wrap(std::string_view text, std::string_view indent);

std::string FormatBytes(double bytes);
// Three digits, in the unit that suits the value.
std::string FormatTime(double nanoseconds);

// "1 op", "2 ops".
std::string Count(uint64_t count, std::string_view noun);

}  // namespace scull::core
