// What every function of the C interface does at its edge: it checks its arguments, and lets no exception out.
#pragma once

#include <string_view>

#include "platform/error.h"
#include "platform/os/fork.h"
#include "scull/scull.h"

namespace scull::c {

// An Error with a status of its own.
class Misuse : public core::Error {
 public:
  Misuse(scull_status status, const std::string& cause) : Error(cause), status_(status) {}
  scull_status status() const { return status_; }

 private:
  scull_status status_;
};

[[noreturn]] void FailNull(const char* argument);

template <typename T>
T& NotNull(T* pointer, const char* argument) {
  if (pointer == nullptr) FailNull(argument);
  return *pointer;
}

// Call it within a catch block.
scull_status ReportCurrentException(char** message) noexcept;

scull_status Guarded(char** message, const auto& work) noexcept {
  if (message != nullptr) *message = nullptr;
  try {
    const core::LibraryCall call;
    work();
    return SCULL_OK;
  } catch (...) {
    return ReportCurrentException(message);
  }
}

// For scull_free.
char* CopyForCaller(std::string_view text);

inline const char* TextOr(const char* text, const char* fallback) { return text != nullptr ? text : fallback; }

// Fills the zeroed `ours` from a struct that begins with its size, and may be of an earlier or a later release.
void ReadOptions(const void* given, void* ours, size_t our_size);

template <typename Options>
Options OptionsFrom(const Options* given) {
  Options options{};
  if (given != nullptr) ReadOptions(given, &options, sizeof(options));
  return options;
}

}  // namespace scull::c
