#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace scull::core {

// A model that Paddle 2 exported from dynamic mode has no name scopes, but each op keeps the Python traceback of its
// making. This gives the sublayers that were being called, as a name scope: "/backbone/blocks/conv/", or "" for none.
// `lines` are those of the attribute op_callstack, where each `File "...", line 7, in forward` is followed by its code.
std::string ModulesInTraceback(const std::vector<std::string_view>& lines);

}  // namespace scull::core
