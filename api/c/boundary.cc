#include "api/c/boundary.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace scull::c {

void FailNull(const char* argument) {
  throw Misuse(SCULL_INVALID_ARGUMENT, fmt::format("{} is NULL; it must point to something", argument));
}

scull_status ReportCurrentException(char** message) noexcept {
  try {
    if (message != nullptr) *message = CopyForCaller(core::TextOfCurrentException());
  } catch (...) {
    return SCULL_OUT_OF_MEMORY;
  }
  try {
    throw;
  } catch (const Misuse& misuse) {
    return misuse.status();
  } catch (const core::OutOfMemory&) {
    return SCULL_OUT_OF_MEMORY;
  } catch (const std::bad_alloc&) {
    return SCULL_OUT_OF_MEMORY;
  } catch (...) {
    return SCULL_FAILED;
  }
}

char* CopyForCaller(std::string_view text) {
  auto* copy = static_cast<char*>(std::calloc(text.size() + 1, 1));
  if (copy == nullptr) throw std::bad_alloc();
  text.copy(copy, text.size());
  return copy;
}

void ReadOptions(const void* given, void* ours, size_t our_size) {
  constexpr size_t kLargest = 4096;  // Beyond it, the size was never set.
  size_t size = 0;
  std::memcpy(&size, given, sizeof(size));
  if (size < sizeof(size) || size > kLargest || size % sizeof(size) != 0)
    throw Misuse(SCULL_INVALID_ARGUMENT, fmt::format("the options' size is {}; set it to sizeof the struct", size));
  const auto* bytes = static_cast<const char*>(given);
  if (std::any_of(bytes + std::min(size, our_size), bytes + size, [](char byte) { return byte != 0; }))
    throw Misuse(SCULL_INVALID_ARGUMENT, "an option is set that scull " SCULL_VERSION " lacks; use a later library");
  std::memcpy(ours, given, std::min(size, our_size));
}

}  // namespace scull::c

const char* scull_version() { return SCULL_VERSION; }

void scull_free(char* text) { std::free(text); }
