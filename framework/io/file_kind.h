#pragma once

#include <string>
#include <string_view>

namespace scull::core {

// What a file that starts with `head` seems to be, for telling a user who passed the wrong one: "a zip archive".
std::string DescribeContent(std::string_view head);

// Whether it starts with a tensor as Paddle saves parameters.
bool LooksLikeParameters(std::string_view head);
bool LooksLikeJsonProgram(std::string_view head);

}  // namespace scull::core
