#include "framework/scope.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/places.h"
#include "framework/io/array_pickler.h"
#include "framework/io/parameters.h"
#include "framework/io/state_dict.h"
#include "framework/io/tensor_record.h"
#include "platform/error.h"
#include "platform/text.h"
#include "python/bindings/arrays.h"

namespace scull::python {
namespace {

using core::Scope;
using Names = std::vector<std::string>;

void ReadDense(Scope& scope, const std::string& name, core::FunctionRef<void(const core::TensorView&)> read) {
  scope.Read(name, [&](const core::TensorView& value) {
    core::Require(value.type.form == core::Form::kDense, "the variable {} is {}, not a plain tensor; leave it out",
                  core::Quote(name), value.type.ToString());
    read(value);
  });
}

void Save(Scope& scope, const Names& names, const std::string& path, bool as_pickle) {
  core::RequireWritable(path);
  if (as_pickle) {
    core::ArrayPickler file(path);
    for (const std::string& name : names) ReadDense(scope, name, [&](const auto& value) { file.Add(name, value); });
    file.Finish();
    return file.Commit();
  }
  core::AtomicFile file(path);
  for (const std::string& name : names) ReadDense(scope, name, [&](const auto& value) { WriteRecord(value, file); });
  file.Commit();
}

// Into a scope of its own first, so that a file that does not fit changes nothing.
void Load(Scope& scope, const core::Program& program, const std::string& path) {
  Scope loaded;
  core::LoadParameters(program, path, loaded);
  for (const std::string& name : core::StoredVariableNames(program)) {
    if (!loaded.Has(name)) continue;
    loaded.Read(name, [&](const core::TensorView& value) { scope.Set(name, value); });
    loaded.Adopt(name, {.shape = {0}}, core::Memory());
  }
}

nb::dict ReadArrays(const nb::bytes& path) {
  core::StateDict file(StringOf(path));
  nb::dict arrays;
  for (const std::string& key : file.Keys()) {
    try {
      const std::optional<core::PickledArray> array = file.FindKey(key);
      if (array) arrays[nb::cast(key)] = ToNumpy(core::Tensor({array->type, file.Read(*array).data()}), false);
    } catch (const core::Error& error) {
      core::Fail("{}, array {}: {}", core::Printable(file.path()), core::Quote(key), error.what());
    }
  }
  return arrays;
}

}  // namespace

void BindScope(nb::module_& module) {
  nb::class_<Scope>(module, "Scope")
      .def(nb::init<>())
      .def("has",
           [](const Scope& scope, const std::string& name) {
             bool has = false;
             WithoutGil([&] { has = scope.Has(name); });
             return has;
           })
      .def("get",
           [](Scope& scope, const std::string& name) {
             core::Tensor copy;
             WithoutGil([&] { ReadDense(scope, name, [&](const auto& value) { copy = core::Tensor(value); }); });
             return ToNumpy(std::move(copy), /*with_lod=*/true);
           })
      .def("set",
           [](Scope& scope, const std::string& name, nb::handle sequences) {
             core::Require(name != core::kRandomEngineName, "{} is scull's own; choose another name", name);
             BorrowedArray array;
             const core::TensorView value = array.BorrowSequences(sequences);
             WithoutGil([&] { scope.Set(name, value); });
           })
      .def("save",
           [](Scope& scope, const Names& names, const nb::bytes& path, bool as_pickle) {
             WithoutGil(
                 [&, file = StringOf(path)] { core::WriteOnFirstRank([&] { Save(scope, names, file, as_pickle); }); });
           })
      .def("load", [](Scope& scope, nb::handle data, const nb::bytes& path) {
        WithoutGil([&, program = ProgramFromData(data), file = StringOf(path)] { Load(scope, program, file); });
      });
  module.def("read_arrays", ReadArrays);
}

}  // namespace scull::python
