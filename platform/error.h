#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>

namespace scull::core {

// Something wrong with the user's files, arguments or machine. Our own broken invariants use CHECK.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class OutOfMemory : public Error {
 public:
  using Error::Error;
};

// Throws an error of the kind of `cause`, with a message that adds where it happened.
[[noreturn]] void FailAgain(const Error& cause, const std::string& message);

// Call it within a catch block.
std::string TextOfCurrentException();

[[noreturn]] void ThrowError(fmt::string_view format, fmt::format_args args);

template <typename... Args>
[[noreturn]] void Fail(fmt::format_string<Args...> format, Args&&... args) {
  ThrowError(format, fmt::make_format_args(args...));
}

// The arguments are evaluated either way: on a hot path, call Fail under an `if` when one of them allocates.
template <typename... Args>
void Require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) ThrowError(format, fmt::make_format_args(args...));
}

}  // namespace scull::core
