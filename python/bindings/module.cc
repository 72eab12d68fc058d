#include "api/places.h"
#include "api/profiling.h"
#include "platform/error.h"
#include "platform/os/file.h"
#include "platform/os/path_claim.h"
#include "python/bindings/bindings.h"

namespace scull::python {
namespace {

void BindFiles(nb::module_& module) {
  module.def("write_file", [](const nb::bytes& path, const nb::bytes& bytes) {
    WithoutGil([name = StringOf(path), content = std::string_view(bytes.c_str(), bytes.size())] {
      core::WriteOnFirstRank([&] {
        core::RequireRoomForReport(name);
        core::AtomicFile file(name);
        file.Write(content);
        file.Commit();
      });
    });
  });
  module.def("copy_timeline", [](const nb::bytes& source, const nb::bytes& path) {
    WithoutGil([from = StringOf(source), to = core::PathOfThisRank(StringOf(path))] {
      core::RequireRoomForReport(to);
      core::OpenFile(from).CopyTo(to);
    });
  });
  module.def("call_with_claim", [](const nb::bytes& path, const nb::callable& call) {
    std::unique_ptr<core::PathClaim> claim;
    WithoutGil([&, name = StringOf(path)] { claim = core::PathClaim::Try(name); });
    if (claim) call();
    return claim != nullptr;
  });
}

}  // namespace
}  // namespace scull::python

NB_MODULE(_core, module) {  // NOLINT: the macro is nanobind's.
  using namespace scull::python;
  nb::set_leak_warnings(false);  // Models that live until exit are no leak.
  module.attr("__version__") = SCULL_VERSION;
  const nb::exception<scull::core::Error> error(module, "Error", PyExc_RuntimeError);
  error.attr("__module__") = "scull";
  error.attr("__doc__") = "Something is wrong with a model, a feed, a file or the machine. The message says what.";
  FindMainThread();
  BindFiles(module);
  BindPrograms(module);
  BindScope(module);
  BindLoadedModel(module);
  BindRunner(module);
  BindProfiler(module);
}
