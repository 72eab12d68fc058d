// Measures and cuts text in a terminal's columns. All of it must have been through Printable.
#pragma once

#include <string>
#include <string_view>

namespace scull::core {

size_t WidthOf(std::string_view text);

// Each puts "..." in place of what does not fit. Names differ most at their ends, so the second keeps both.
std::string CutEnd(std::string_view text, size_t width);
std::string CutMiddle(std::string_view text, size_t width);
// The same, but of an op with a list in brackets it cuts that: "mul([32,64] [6...) -> fc_0.tmp_0[32,256]".
std::string CutName(std::string_view text, size_t width);

// In lines of at most `width`, each with its indent and a line break. Only a word that fits no line is split.
std::string WrapTo(std::string_view text, size_t width, std::string_view first_indent, std::string_view indent);

}  // namespace scull::core
