#pragma once

#include <string>
#include <string_view>

#include "framework/program/program.h"

namespace scull::proto {
class ProgramDesc;
}

namespace scull::core {

// Whether a file that starts with `head` is a ProgramDesc, binary or text.
bool LooksLikeProgram(std::string_view head);

// Also reads Paddle 3's JSON, by translating it. `path` is for messages.
Program ParseProgram(std::string_view bytes, const std::string& path);
Program ReadProgram(const std::string& path);
// The bytes that ReadProgram parses.
std::string ReadProgramFile(const std::string& path);

// The same, up to the message that the file holds or is translated to.
void ParseProto(std::string_view bytes, const std::string& path, proto::ProgramDesc& desc);

// The whole file in Protobuf's text format.
std::string ProgramFileAsText(const std::string& path);

// Throws if the file is past the limit on a program's size.
void RequireProgramBytes(uint64_t bytes, const std::string& path);

// Parsing turns two bytes into an object of hundreds, so those are counted first. `is_binary` is false for text and
// JSON.
void RequireProgramObjects(std::string_view bytes, bool is_binary, const std::string& path);

}  // namespace scull::core
