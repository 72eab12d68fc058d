// What a command may write, and under which name. Each of these throws a UsageError.
#pragma once

#include <string>
#include <vector>

namespace scull::tools {

// Refuses an output that would replace one of the inputs, a program or parameters.
void RequireHarmlessOutput(std::string_view flag, const std::string& output, const std::vector<std::string>& inputs);

// Refuses a name whose extension says that the file is something else than `content`, which ends in `extension`.
void RequireFittingName(std::string_view flag, const std::string& output, std::string_view content,
                        std::string_view extension);

// In lower case, with its dot.
std::string ExtensionOf(const std::string& path);

}  // namespace scull::tools
