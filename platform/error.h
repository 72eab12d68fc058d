// Errors that are the user's to mend. The code that finds one says what is wrong, in one sentence, and the layers that
// it passes through add where:
//
//   Require(x[1] == y[0], "X has {} columns but Y has {} rows; they must be equal", x[1], y[0]);
//   ...
//   } catch (Error& error) {
//     error.Amend([&](Error::Details& details) { details.place = path; });
//     throw;
//   }
#pragma once

#include <fmt/core.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "platform/function_ref.h"

namespace scull::core {

// Something wrong with the user's files, arguments or machine. Our own broken invariants use CHECK.
class Error : public std::runtime_error {
 public:
  struct Operand {
    std::string slot;
    std::string name;
    std::string type;
    std::string source;  // "written by op 2 (relu)", or nothing.
  };
  // what() is made of these, in this order. All but the cause may be empty.
  struct Details {
    std::string place;  // "mlp.pbtxt, block 0, op 3 (mul)".
    std::string cause;
    std::vector<Operand> operands;
    std::string source_line;          // Of the script that made the op.
    std::vector<std::string> within;  // The places of the loops and branches around the op, innermost first.
    std::vector<std::string> notes;
  };

  explicit Error(const std::string& cause);
  explicit Error(Details details);

  const Details& details() const { return *details_; }
  void Amend(FunctionRef<void(Details&)> change);
  void AddNote(const std::string& line);

 private:
  std::shared_ptr<const Details> details_;  // Shared, since copying an exception must not throw.
};

class OutOfMemory : public Error {
 public:
  using Error::Error;
};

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
