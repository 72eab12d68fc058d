#include "api/backend.h"

#include <dlfcn.h>

#include <charconv>
#include <filesystem>
#include <map>
#include <mutex>

#include "framework/gpu_plugin.h"
#include "operators/builtin_ops.h"
#include "platform/error.h"
#include "platform/profiler/event.h"
#include "platform/profiler/well_known.h"
#include "platform/text.h"

namespace scull::core {
namespace {

const GpuPlugin& LoadPlugin() {
  Dl_info self{};
  dladdr(reinterpret_cast<const void*>(&LoadPlugin), &self);
  const std::string path = std::filesystem::path(self.dli_fname).replace_filename("libscull_cuda.so").string();
  Require(std::filesystem::exists(path), "this build has no CUDA plug-in ({}); build scull again with nvcc on the PATH",
          Printable(path));
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, kGpuPluginEntry) : nullptr;
  if (entry == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread.
    Fail("the CUDA plug-in does not load: {}; put CUDA's libraries on LD_LIBRARY_PATH", dlerror());
  }
  return *reinterpret_cast<const GpuPlugin* (*)()>(entry)();
}

struct Gpus {
  std::mutex mutex;
  const GpuPlugin* plugin = nullptr;
  OpRegistry registry;
  std::map<int, std::shared_ptr<Device>> devices;
};

}  // namespace

std::optional<int> ParseDevice(std::string_view text) {
  if (text == "cpu") return std::nullopt;
  if (text == "gpu") return 0;
  if (int ordinal = -1; text.starts_with("gpu:")) {
    const char* const end = text.data() + text.size();
    if (std::from_chars(text.data() + 4, end, ordinal).ptr == end && ordinal >= 0) return ordinal;
  }
  Fail("{} is not a device; use cpu, gpu or gpu:N", Quote(text));
}

Backend CpuBackend() {
  static const auto* const registry = new OpRegistry(BuiltinOps());  // Outlives models in static objects.
  return {registry, nullptr};
}

Backend GpuBackend(int ordinal) {
  static auto* const gpus = new Gpus;  // By the time static destructors run, CUDA may have shut down.
  const std::lock_guard lock(gpus->mutex);
  try {
    if (gpus->plugin == nullptr) {
      gpus->plugin = &LoadPlugin();
      gpus->registry = BuiltinOps();
      gpus->plugin->add_kernels(gpus->registry);
    }
    std::shared_ptr<Device>& device = gpus->devices[ordinal];
    if (!device) {
      const profiler::Event event(profiler::Intern(profiler::kDeviceStartName, profiler::EventKind::kDetail));
      device = gpus->plugin->open_device(ordinal);
    }
    return {&gpus->registry, device};
  } catch (const Error& error) {
    Fail("cannot use GPU {}: {}, or run with --device=cpu", ordinal, error.what());
  }
}

}  // namespace scull::core
