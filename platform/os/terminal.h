#pragma once

#include <cstddef>
#include <cstdio>
#include <optional>

namespace scull::core {

// Nothing unless `stream` is a terminal that knows its width.
std::optional<size_t> TerminalColumns(std::FILE* stream);

// How many of a terminal's columns it takes: 2 for a Chinese character, and 0 for an accent that combines.
size_t CharacterColumns(char32_t character);

}  // namespace scull::core
