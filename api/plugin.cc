#include "api/plugin.h"

#include <dlfcn.h>

#include <filesystem>

#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {

void* LoadPlugin(const Plugin& plugin, int dlopen_flags) {
  Dl_info self{};
  dladdr(reinterpret_cast<const void*>(&LoadPlugin), &self);
  const std::string path = std::filesystem::path(self.dli_fname).replace_filename(plugin.file).string();
  Require(std::filesystem::exists(path), "this build has no {} plug-in ({}); {}", plugin.name, Printable(path),
          plugin.how_to_build);
  void* library = dlopen(path.c_str(), RTLD_NOW | dlopen_flags);
  void* entry = library != nullptr ? dlsym(library, plugin.entry) : nullptr;
  if (entry == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread.
    Fail("the {} plug-in does not load: {}; {}", plugin.name, dlerror(), plugin.how_to_load);
  }
  return entry;
}

}  // namespace scull::core
