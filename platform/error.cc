#include "platform/error.h"

namespace scull::core {

void FailAgain(const Error& cause, const std::string& message) {
  if (dynamic_cast<const OutOfMemory*>(&cause) != nullptr) throw OutOfMemory(message);
  throw Error(message);
}

void ThrowError(fmt::string_view format, fmt::format_args args) { throw Error(fmt::vformat(format, args)); }

std::string TextOfCurrentException() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "it was interrupted";
  }
}

}  // namespace scull::core
