#include "api/backend.h"

#include <dlfcn.h>

#include <charconv>
#include <map>
#include <mutex>

#include "api/plugin.h"
#include "framework/op/gpu_plugin.h"
#include "operators/builtin_ops.h"
#include "platform/error.h"
#include "platform/profiler/event.h"
#include "platform/profiler/well_known.h"
#include "platform/text.h"

namespace scull::core {
namespace {

constexpr Plugin kCudaPlugin = {"CUDA", "libscull_cuda.so", kGpuPluginEntry, "build scull again with nvcc on the PATH",
                                "put CUDA's libraries on LD_LIBRARY_PATH"};

struct Gpus {
  std::mutex mutex;
  const GpuPlugin* plugin = nullptr;
  OpRegistry registry;
  std::map<int, std::shared_ptr<Device>> devices;
};

// With the plug-in loaded, and the lock held.
void WithGpus(int ordinal, std::string_view the_cpu, FunctionRef<void(Gpus&)> use) {
  static auto* const gpus = new Gpus;  // By the time static destructors run, CUDA may have shut down.
  const std::lock_guard lock(gpus->mutex);
  try {
    if (gpus->plugin == nullptr) {
      gpus->plugin = reinterpret_cast<const GpuPlugin* (*)()>(LoadPlugin(kCudaPlugin, RTLD_LOCAL))();
      gpus->registry = BuiltinOps();
      gpus->plugin->add_kernels(gpus->registry);
    }
    use(*gpus);
  } catch (const Error& error) {
    Fail("cannot use GPU {}: {}, or run with {}", ordinal, error.what(), the_cpu);
  }
}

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

Backend GpuBackend(int ordinal, std::string_view the_cpu) {
  Backend backend{};
  WithGpus(ordinal, the_cpu, [&](Gpus& gpus) {
    std::shared_ptr<Device>& device = gpus.devices[ordinal];
    if (!device) {
      const profiler::Event event(profiler::Intern(profiler::kDeviceStartName, profiler::EventKind::kDetail));
      device = gpus.plugin->open_device(ordinal);
    }
    backend = {&gpus.registry, device};
  });
  return backend;
}

int CountGpus() {
  int count = 0;
  WithGpus(0, kCpuFlag, [&](Gpus& gpus) { count = gpus.plugin->count_devices(); });
  return count;
}

}  // namespace scull::core
