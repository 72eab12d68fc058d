// Loading a model, and asking what it takes and gives.
#include "api/c/boundary.h"
#include "api/c/model_handle.h"
#include "framework/program/io/parameters.h"
#include "platform/text.h"

namespace scull::c {
namespace {

ModelOptions ModelOptionsFrom(const scull_model_options* given) {
  const scull_model_options options = OptionsFrom(given);
  const ModelOptions usual;
  return {.params = TextOr(options.params, ""),
          .startup = TextOr(options.startup, ""),
          .threads = options.threads,
          .device = TextOr(options.device, usual.device.c_str()),
          .passes = TextOr(options.passes, usual.passes.c_str()),
          .paddle_version = TextOr(options.paddle_version, ""),
          .keep_subnormals = options.keep_subnormals != 0,
          .tf32 = options.tf32 != 0,
          .places = options.places != 0 ? options.places : usual.places,
          .precision = TextOr(options.precision, usual.precision.c_str()),
          .tuning = TextOr(options.tuning, "")};
}

void Describe(const core::Session& session, const std::vector<std::string>& names, size_t index, scull_tensor& tensor) {
  if (index >= names.size())
    throw Misuse(SCULL_INVALID_ARGUMENT, fmt::format("the index is {}; it must be below {}", index, names.size()));
  const core::VarDesc* var = session.program()->FindVar(names[index]);
  if (var == nullptr || !var->dtype)
    core::Fail("the program does not declare {} as a tensor; ask for another variable", core::Quote(names[index]));
  tensor = {.name = names[index].c_str(), .dtype = static_cast<int32_t>(*var->dtype), .rank = var->shape.rank()};
  std::ranges::copy(var->shape, tensor.shape);
}

}  // namespace
}  // namespace scull::c

scull_status scull_model_load(const char* path, const scull_model_options* options, scull_model** model,
                              char** message) {
  using namespace scull::c;
  return Guarded(message, [&] {
    NotNull(model, "model") = nullptr;
    *model = new scull_model{std::make_unique<scull::core::Session>(&NotNull(path, "path"), ModelOptionsFrom(options))};
  });
}

scull_status scull_model_load_memory(const void* program, size_t program_bytes, const void* params, size_t params_bytes,
                                     const scull_model_options* options, scull_model** model, char** message) {
  using namespace scull;
  return c::Guarded(message, [&] {
    c::NotNull(model, "model") = nullptr;
    ModelOptions chosen = c::ModelOptionsFrom(options);
    core::SessionSetup setup;
    setup.program.emplace(&c::NotNull(static_cast<const char*>(program), "program"), program_bytes);
    if (params != nullptr || params_bytes > 0) {
      setup.params.emplace(&c::NotNull(static_cast<const char*>(params), "params"), params_bytes);
      chosen.params = "<the bytes of the parameters>";
    }
    auto session = std::make_unique<core::Session>("<the bytes of the program>", chosen, setup);
    const std::vector<std::string> names = core::StoredVariableNames(*session->program());
    core::Require(names.empty() || !chosen.params.empty() || !chosen.startup.empty(),
                  "the program needs parameters ({}); give their bytes as `params`", core::QuoteAll(names, 3));
    *model = new scull_model{std::move(session)};
  });
}

void scull_model_free(scull_model* model) {
  scull::c::Guarded(nullptr, [&] { delete model; });
}

size_t scull_model_input_count(const scull_model* model) {
  return model != nullptr ? model->session->inputs().size() : 0;
}

size_t scull_model_output_count(const scull_model* model) {
  return model != nullptr ? model->session->outputs().size() : 0;
}

scull_status scull_model_input(const scull_model* model, size_t index, scull_tensor* tensor, char** message) {
  using namespace scull::c;
  return Guarded(message, [&] {
    const scull::core::Session& session = *NotNull(model, "model").session;
    Describe(session, session.inputs(), index, NotNull(tensor, "tensor"));
  });
}

scull_status scull_model_output(const scull_model* model, size_t index, scull_tensor* tensor, char** message) {
  using namespace scull::c;
  return Guarded(message, [&] {
    const scull::core::Session& session = *NotNull(model, "model").session;
    Describe(session, session.outputs(), index, NotNull(tensor, "tensor"));
  });
}
