// One of NVIDIA's libraries that not every program needs, and so is loaded on first use. It is never unloaded.
#pragma once

#include <dlfcn.h>

#include <string>

#include "platform/error.h"

namespace scull::core {

class SharedLibrary {
 public:
  explicit SharedLibrary(std::string name)
      : name_(std::move(name)), handle_(dlopen(name_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ != nullptr) return;
    Fail("{} does not load ({}); install it with pip, or put its folder on LD_LIBRARY_PATH", name_, dlerror());
  }

  void* Find(const char* function) const {
    void* found = dlsym(handle_, function);
    Require(found != nullptr, "this {} has no {}; use the release that built scull", name_, function);
    return found;
  }

 private:
  const std::string name_;
  void* const handle_;
};

// Declares a member that points to a function of the member `library`.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a member's name.
#define SCULL_LIBRARY_FUNCTION(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(library.Find(#name))

}  // namespace scull::core
