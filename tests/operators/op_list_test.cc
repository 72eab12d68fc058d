// docs/op-list.md is made from the registry.
#include <cstdlib>

#include "platform/os/file.h"
#include "platform/text.h"
#include "tests/simulated_gpu/simulated_gpu.h"
#include "tests/support/files.h"

namespace scull::core {
namespace {

std::string TypesOf(const OpDef& op) {
  std::vector<std::string> names;
  for (const Kernel& kernel : op.kernels) {
    if (kernel.device != DeviceKind::kCpu) continue;
    if (!kernel.dtype) return "any";
    names.emplace_back(NameOf(*kernel.dtype));
  }
  return Join(names, " ");
}

std::string OpList() {
  const Backend gpu = SimulatedGpu();
  std::string text = fmt::format(
      "# Op list\n\nThe {} ops, by their names in ProgramDesc. Types are those of the first input. "
      "`tools/dev op-list` writes this page.\n\n| Op | Types | On the GPU | Meaning |\n|---|---|---|---|\n",
      gpu.registry->ops().size());
  for (const auto& [type, op] : gpu.registry->ops()) {
    const bool on_gpu = std::ranges::count(op.kernels, DeviceKind::kGpu, &Kernel::device) > 0;
    text += fmt::format("| `{}` | {} | {} | ", type, TypesOf(op), on_gpu ? "yes" : "");
    for (const char c : op.doc) text += c == '|' || c == '*' ? std::string{'\\', c} : std::string{c};
    text += " |\n";
  }
  return text;
}

TEST(OpList, IsUpToDate) {
  const std::string path = SourcePath("docs/op-list.md");
  if (std::getenv("SCULL_WRITE_OP_LIST") != nullptr) {
    AtomicFile file(path);
    file.Write(OpList());
    file.Commit();
  }
  EXPECT_TRUE(ReadFile(path) == OpList()) << "run tools/dev op-list";
}

}  // namespace
}  // namespace scull::core
