#include "framework/core/scope.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <list>
#include <random>

#include "api/places.h"
#include "framework/program/io/array_pickler.h"
#include "framework/program/io/parameters.h"
#include "framework/program/io/state_dict.h"
#include "framework/program/io/tensor_record.h"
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

struct SavedFile {
  std::string path;
  Names names;
  bool is_pickle;
  std::string head;  // Before the variables, if it is no pickle.
};

// All are written before any is replaced, so that a full disk leaves an earlier checkpoint whole.
void Save(Scope& scope, const std::vector<SavedFile>& files) {
  std::list<core::ArrayPickler> pickles;
  std::list<core::AtomicFile> others;
  for (const SavedFile& saved : files) {
    if (saved.is_pickle) {
      core::ArrayPickler& file = pickles.emplace_back(saved.path);
      for (const std::string& name : saved.names)
        ReadDense(scope, name, [&](const auto& value) { file.Add(name, value); });
      file.Finish();
      continue;
    }
    core::AtomicFile& file = others.emplace_back(saved.path);
    file.Write(saved.head);
    for (const std::string& name : saved.names)
      ReadDense(scope, name, [&](const auto& value) { WriteRecord(value, file); });
    file.Close();
  }
  for (core::AtomicFile& file : others) file.Commit();
  for (core::ArrayPickler& file : pickles) file.Commit();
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
      .def("seed",
           [](Scope& scope, uint64_t seed) {
             std::seed_seq spread{seed};  // As Paddle seeds its global engine, unlike those of single ops.
             const std::mt19937_64 engine(spread);
             WithoutGil([&] {
               scope.Set(core::kRandomEngineName, {{core::DataType::kUint8, {sizeof(engine)}}, &engine});
             });
           })
      .def("save",
           [](Scope& scope, const std::vector<std::tuple<nb::bytes, Names, bool, nb::bytes>>& given) {
             std::vector<SavedFile> files;
             files.reserve(given.size());
             for (const auto& [path, names, is_pickle, head] : given)
               files.push_back({StringOf(path), names, is_pickle, StringOf(head)});
             WithoutGil([&] { core::WriteOnFirstRank([&] { Save(scope, files); }); });
           })
      .def("load", [](Scope& scope, nb::handle data, const nb::bytes& path) {
        WithoutGil([&, program = ProgramFromData(data), file = StringOf(path)] { Load(scope, program, file); });
      });
  module.def("read_arrays", ReadArrays);
}

}  // namespace scull::python
