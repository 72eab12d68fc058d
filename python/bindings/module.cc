#include "api/places.h"
#include "platform/error.h"
#include "platform/file.h"
#include "python/bindings/bindings.h"

namespace scull::python {
namespace {

void WriteFile(const std::string& path, std::string_view bytes) {
  core::RequireWritable(path);
  core::AtomicFile file(path);
  file.Write(bytes);
  file.Commit();
}

void BindFiles(nb::module_& module) {
  module.def("write_file", [](const nb::bytes& path, const nb::bytes& bytes) {
    WithoutGil([file = StringOf(path), content = std::string_view(bytes.c_str(), bytes.size())] {
      core::WriteOnFirstRank([&] { WriteFile(file, content); });
    });
  });
  module.def("copy_timeline", [](const nb::bytes& source, const nb::bytes& path) {
    WithoutGil(
        [from = StringOf(source), to = StringOf(path)] { WriteFile(core::PathOfThisRank(to), core::ReadFile(from)); });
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
  BindRunner(module);
  BindProfiler(module);
}
