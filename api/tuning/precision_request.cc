#include "api/tuning/precision_request.h"

#include <zlib.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "api/exec/settings.h"
#include "framework/program/io/parameters.h"
#include "platform/dot_products.h"
#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

// An application may load a model for each request.
void TellOnce(const std::string& text) {
  constexpr size_t kMostTold = 64;
  static std::mutex mutex;
  static auto* const told = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  if (told->size() < kMostTold && told->insert(text).second) std::fprintf(stderr, "scull: note: %s\n", text.c_str());
}

bool IsFasterHere(Precision precision) {
  return precision == Precision::kFloat32 ||
         GainOf(precision == Precision::kInt8 ? DotFormFor(ByteRange::kSmallPairs) : DotFormForBfloat16()) > 1;
}

void TellIfSlower(Precision precision) {
  if (!IsFasterHere(precision))
    TellOnce(fmt::format("{} is no faster on this CPU ({}), so float32 runs", NameOf(precision), KindOfCpu()));
}

void AddToChecksum(uLong& checksum, const void* bytes, size_t count) {
  if (count > 0) checksum = crc32_z(checksum, static_cast<const Bytef*>(bytes), count);
}

}  // namespace

TunedModel IdentifyForTuning(const Program& program, Scope& scope) {
  uLong parameters = 0;
  uLong weights = 0;
  for (const std::string& name : StoredVariableNames(program)) {
    if (!scope.Has(name)) continue;
    scope.Read(name, [&](const TensorView& value) {
      AddToChecksum(parameters, name.c_str(), name.size() + 1);
      for (const int64_t size : value.type.shape) AddToChecksum(parameters, &size, sizeof(size));
      AddToChecksum(weights, value.data, value.type.bytes());
    });
  }
  return {.parameters = fmt::format("{:08x}", parameters), .weights = fmt::format("{:08x}", weights)};
}

Precision ParsePrecision(std::string_view text) {
  const std::optional<Precision> precision = PrecisionNamed(text);
  if (!precision) Fail("{} is not a precision; use float32, bfloat16 or int8", Quote(text));
  return *precision;
}

PrecisionRequest::PrecisionRequest(const Asked& asked, const Program& program, bool is_on_gpu)
    : precision_(ParsePrecision(asked.precision)), path_(asked.tuning) {
  Require(path_.empty() || precision_ == Precision::kFloat32,
          "a tuning chooses each layer's precision; give it or a precision, not both");
  const ExecSettings& exec = InheritedExecSettings();
  is_of_exec_ = !exec.precision.empty() || !exec.tuning.empty();
  if (is_of_exec_) {
    precision_ = exec.precision.empty() ? Precision::kFloat32 : ParsePrecision(exec.precision);
    path_ = exec.tuning;
  }
  if ((precision_ == Precision::kInt8 || !path_.empty()) && (is_on_gpu || IsTraining(program))) {
    const std::string cause =
        fmt::format("{}: {} is for {}", Printable(program.path), path_.empty() ? "int8" : "a tuning",
                    is_on_gpu ? "the CPU" : "inference, and this program trains");
    Require(is_of_exec_, "{}; leave it out{}", cause, is_on_gpu ? ", or use --device=cpu" : "");
    TellOnce(cause + ", so float32 runs");
    precision_ = Precision::kFloat32;
    path_.clear();
  }
  if (!is_on_gpu) TellIfSlower(precision_);
  if (precision_ == Precision::kFloat32 && asked.tf32) precision_ = Precision::kTf32;
  if (path_.empty()) return;
  tuning_ = asked.tuning_contents && !is_of_exec_ ? ParseTuning(*asked.tuning_contents, path_) : ReadTuning(path_);
  layers_ = std::make_shared<LayerChoices>();
}

void PrecisionRequest::FindLayers(const Program& program, Scope& scope) {
  if (!layers_) return;
  const TunedModel own = IdentifyForTuning(program, scope);
  const auto is_alike = [&](const TunedModel& model) { return model.parameters == own.parameters; };
  const auto model = std::ranges::find_if(
      tuning_.models, [&](const TunedModel& each) { return is_alike(each) && each.weights == own.weights; });
  if (model == tuning_.models.end()) {
    Require(is_of_exec_ && std::ranges::none_of(tuning_.models, is_alike),
            "{}: was made for other weights than those of {}; run scull tune on that model", Printable(path_),
            Printable(program.path));
    return TellOnce(
        fmt::format("{} has nothing for {}, which runs in float32", Printable(path_), Printable(program.path)));
  }
  if (tuning_.cpu != KindOfCpu()) {
    TellOnce(
        fmt::format("{} was made on another kind of CPU ({}) than this ({}). Its error holds, but scull tune may find "
                    "a faster one here",
                    Printable(path_), Printable(tuning_.cpu), KindOfCpu()));
  }
  std::map<std::string, std::string> names;  // By their printable forms.
  for (const std::string& name : StoredVariableNames(program)) names[Printable(name)] = name;
  for (const auto& [name, choice] : model->layers) {
    Require(names.contains(name), "{}: is damaged: {} has no layer {}; mend that, or run scull tune again",
            Printable(path_), Printable(program.path), Quote(name));
    TellIfSlower(choice.precision);
    if (IsFasterHere(choice.precision)) layers_->emplace(names[name], choice);
  }
}

}  // namespace scull::core
