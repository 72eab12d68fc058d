// CUDA and MPI are shared libraries that are loaded on first use, so that one build runs with and without them.
#pragma once

namespace scull::core {

struct Plugin {
  const char* name;
  const char* file;  // Beside the core library.
  const char* entry;
  const char* how_to_build;
  const char* how_to_load;
};

// Returns its entry point. It is never unloaded.
void* LoadPlugin(const Plugin& plugin, int dlopen_flags);

}  // namespace scull::core
