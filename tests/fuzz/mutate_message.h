#pragma once

#include <google/protobuf/message.h>

#include <random>

namespace scull::core::fuzz {

// Changes one field at any depth. Numbers become small or extreme ones, strings others of the message, and the elements
// of lists are dropped, repeated or swapped.
void MutateMessage(google::protobuf::Message& message, std::mt19937& engine);

// The same for a number, a string or a bracketed part of JSON text.
std::string MutateJson(std::string_view text, std::mt19937& engine);

}  // namespace scull::core::fuzz
