#include "python/bindings/loaded_model.h"

#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>

#include <filesystem>
#include <list>

#include "api/exec/settings.h"
#include "api/exec/whole_run.h"
#include "framework/program/io/file_kind.h"
#include "framework/program/io/parameters.h"
#include "platform/error.h"
#include "platform/os/clock.h"
#include "platform/os/file.h"
#include "platform/text.h"
#include "python/bindings/arrays.h"

namespace scull::python {
namespace {

// A source is a path, and the file's contents or None.
std::string PathIn(const nb::tuple& source) { return StringOf(nb::cast<nb::bytes>(source[0])); }

std::optional<std::string_view> ContentsIn(const nb::tuple& source) {
  if (source[1].is_none()) return std::nullopt;
  const auto contents = nb::cast<nb::bytes>(source[1]);
  return std::string_view(contents.c_str(), contents.size());
}

// Whatever a step may read and a later one still see.
std::vector<std::string> StateNames(const core::Program& program) {
  std::vector<std::string> names = {core::kRandomEngineName};
  for (const core::Block& block : program.blocks) {
    for (const auto& [name, var] : block.vars) {
      if (var.persistable || var.is_stored) names.push_back(name);
    }
  }
  return names;
}

nb::dict StateOf(LoadedModel& model) {
  core::Scope& scope = model.session.scope();
  std::vector<core::NamedTensor> tensors;
  WithoutGil([&] {
    for (const std::string& name : StateNames(*model.session.program())) {
      if (scope.Has(name)) tensors.push_back({name, scope.Get(name)});
    }
  });
  nb::dict state;
  for (auto& [name, tensor] : tensors) {
    core::Require(tensor.type().form == core::Form::kDense,
                  "the model cannot be pickled, since its variable {} is {}; load it in each process instead",
                  core::Quote(name), tensor.type().ToString());
    state[BytesOf(name)] = ToNumpy(std::move(tensor), /*with_lod=*/true);
  }
  return state;
}

std::shared_ptr<LoadedModel> LoadModel(const nb::tuple& program, const nb::tuple& params, const nb::tuple& startup,
                                       nb::handle state, int threads, const std::string& device,
                                       const std::string& passes, const std::string& paddle_version,
                                       bool keep_subnormals, bool tf32, int places, const std::string& precision,
                                       const nb::tuple& tuning) {
  const ModelOptions options{PathIn(params), PathIn(startup), threads,         device,
                             passes,         paddle_version,  keep_subnormals, tf32,
                             places,         precision,       PathIn(tuning)};
  core::SessionSetup setup{.keeps_program_file = true,
                           .program = ContentsIn(program),
                           .params = ContentsIn(params),
                           .startup = ContentsIn(startup),
                           .tuning = ContentsIn(tuning)};
  std::list<BorrowedArray> arrays;
  std::map<std::string, core::TensorView> values;
  if (!state.is_none()) {
    for (const auto [name, sequences] : nb::cast<nb::dict>(state))
      values[StringOf(nb::cast<nb::bytes>(name))] = arrays.emplace_back().BorrowSequences(sequences);
    setup.set_state = [&](core::Scope& scope) {
      for (const auto& [name, value] : values) scope.Set(name, value);
    };
  }
  std::shared_ptr<LoadedModel> model;
  WithoutGilInterruptibly([&, path = PathIn(program)] {
    const int64_t start_ns = core::SteadyNanoseconds();
    model = std::make_shared<LoadedModel>(path, options, setup);
    core::whole_run::NoteLoad(core::SteadyNanoseconds() - start_ns);
  });
  if (state.is_none() && setup.program && options.params.empty() && options.startup.empty()) {
    const std::vector<std::string> names = core::StoredVariableNames(*model->session.program());
    core::Require(names.empty(), "the program needs parameters ({}); give their file or its bytes as `params`",
                  core::QuoteAll(names, 3));
  }
  return model;
}

}  // namespace

LoadedModel::LoadedModel(const std::string& path, const ModelOptions& options, const core::SessionSetup& setup)
    : session(path, options, setup) {
  // A pickled model has its program's path as well as its contents, and so is the same model in a pool's workers.
  if (const std::string& file = session.program()->path; core::IsFile(file)) {
    identity.program = std::filesystem::absolute(file).lexically_normal();
    if (!session.parameters_path().empty() && !setup.params)
      identity.parameters = std::filesystem::absolute(session.parameters_path()).lexically_normal();
  } else if (!core::InheritedExecSettings().feeds_folder.empty()) {
    const std::hash<std::string_view> hash;
    identity.digest = hash(session.program_file()) + hash(setup.params.value_or(""));
  }
}

void BindLoadedModel(nb::module_& module) {
  nb::class_<LoadedModel>(module, "LoadedModel")
      .def_prop_ro("program_path", [](const LoadedModel& model) { return BytesOf(model.session.program()->path); })
      .def_prop_ro("program_file", [](const LoadedModel& model) { return BytesOf(model.session.program_file()); })
      .def("state", StateOf);
  module.def("load_model", LoadModel, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg("threads"),
             nb::arg("device"), nb::arg("passes"), nb::arg("paddle_version"), nb::arg("keep_subnormals"),
             nb::arg("tf32"), nb::arg("places"), nb::arg("precision"),
             nb::arg("tuning") = nb::make_tuple(nb::bytes(""), nb::none()));
  module.attr("IMAGE_REMEDY") = core::kImageRemedy;
  module.def("require_no_image", [](const nb::bytes& head, const nb::bytes& subject) {
    core::RequireNoImage(StringOf(head), core::Printable(StringOf(subject)));
  });
}

}  // namespace scull::python
