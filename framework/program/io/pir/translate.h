#pragma once

#include <string>
#include <string_view>

namespace scull::proto {
class ProgramDesc;
}

namespace scull::core::pir {

// Fills `desc` with the program that does what a Paddle 3 JSON file does. An op with no counterpart keeps its PIR name,
// such as "pd_op.svd". `path` is for messages.
void Translate(std::string_view json, const std::string& path, proto::ProgramDesc& desc);

}  // namespace scull::core::pir
