#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace scull::core {

// Throws if the file is past the limit on a program's size.
void RequireProgramBytes(uint64_t bytes, const std::string& path);

// Parsing turns two bytes into an object of hundreds, so those are counted first. `is_binary` is false for text and
// JSON.
void RequireProgramObjects(std::string_view bytes, bool is_binary, const std::string& path);

}  // namespace scull::core
