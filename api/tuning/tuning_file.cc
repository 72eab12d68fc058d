#include "api/tuning/tuning_file.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>

#include "platform/error.h"
#include "platform/os/file.h"
#include "platform/text.h"
#include "report/formats/json_writer.h"

namespace scull::core {
namespace {

constexpr int64_t kTuningVersion = 1;
constexpr const char* kVersionKey = "scull_tuning";

// People edit these files, so a key that is misspelt or repeated is refused and not passed over.
class TuningObject {
 public:
  TuningObject(simdjson::dom::element json, std::string what, std::initializer_list<std::string_view> keys)
      : what_(std::move(what)) {
    Require(json.get(object_) == simdjson::SUCCESS, "{} is not an object", what_);
    std::vector<std::string_view> unseen = keys;
    for (const auto [key, value] : object_)
      Require(std::erase(unseen, key) == 1, "{} has the unknown or repeated key {}", what_, Quote(key));
  }

  bool Has(const char* key) const { return object_[key].error() == simdjson::SUCCESS; }

  template <typename T = std::string_view>
  T Get(const char* key) const {
    T value{};
    Require(Has(key), "{} lacks \"{}\"", what_, key);
    Require(object_[key].get(value) == simdjson::SUCCESS, "\"{}\" of {} has the wrong type", key, what_);
    return value;
  }

 private:
  const std::string what_;
  simdjson::dom::object object_;
};

LayerChoice ParseLayer(simdjson::dom::element json, const std::string& what) {
  const TuningObject layer(json, what, {"precision", "algorithm", "shifts", "centres"});
  const std::optional<Precision> precision = PrecisionNamed(layer.Get("precision"));
  if (!precision) Fail("{} has the precision {}, not float32, bfloat16 or int8", what, Quote(layer.Get("precision")));
  LayerChoice choice{*precision, layer.Has("algorithm")};
  Require(!choice.is_direct || layer.Get("algorithm") == "direct", "{} has an algorithm other than \"direct\"", what);
  Require(precision == Precision::kInt8 || (!layer.Has("shifts") && !layer.Has("centres")),
          "{} has shifts or centres, which only int8 takes", what);
  for (const char digit : layer.Has("shifts") ? layer.Get("shifts") : "") {
    Require(digit >= '0' && digit <= '0' + kMostShift, "the shifts of {} are not all digits", what);
    choice.shifts.push_back(digit - '0');
  }
  if (!layer.Has("centres")) return choice;
  for (const simdjson::dom::element element : layer.Get<simdjson::dom::array>("centres")) {
    double centre = 0;
    Require(element.get(centre) == simdjson::SUCCESS && std::abs(centre) <= std::numeric_limits<float>::max(),
            "the centres of {} are not all float32 numbers", what);
    choice.centres.push_back(static_cast<float>(centre));
  }
  return choice;
}

TunedModel ParseModel(simdjson::dom::element json) {
  const TuningObject object(json, "a model", {"name", "parameters", "weights", "layers"});
  TunedModel model{std::string(object.Get("name")), std::string(object.Get("parameters")),
                   std::string(object.Get("weights"))};
  for (const auto [name, layer] : object.Get<simdjson::dom::object>("layers")) {
    const std::string what = "the layer " + Quote(name);
    Require(model.layers.emplace(name, ParseLayer(layer, what)).second, "{} is listed twice", what);
  }
  return model;
}

std::string TextOfLayer(const std::string& name, const LayerChoice& choice) {
  std::string more = choice.is_direct ? R"(, "algorithm": "direct")" : "";
  if (!choice.shifts.empty()) {
    more += R"(, "shifts": ")";
    for (const uint8_t shift : choice.shifts) more += static_cast<char>('0' + shift);
    more += '"';
  }
  if (!choice.centres.empty()) more += fmt::format(R"(, "centres": [{}])", fmt::join(choice.centres, ","));
  return fmt::format("\n        {}: {{\"precision\": \"{}\"{}}}", JsonString(name), NameOf(choice.precision), more);
}

}  // namespace

Tuning ParseTuning(std::string_view text, const std::string& path) {
  const std::string shown = Printable(path);
  Require(text.size() <= kMostTuningBytes,
          "{}: has more than {}, so it is no tuning; name a file that scull tune wrote", shown,
          FormatBytes(kMostTuningBytes));
  Require(!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF"), "{}: is UTF-16; save it as UTF-8", shown);
  simdjson::dom::parser parser;
  simdjson::dom::element json;
  const simdjson::padded_string padded(WithoutByteOrderMark(text));
  if (const simdjson::error_code error = parser.parse(padded).get(json))
    Fail("{}: is damaged, or is no tuning ({}); run scull tune again", shown, simdjson::error_message(error));
  int64_t version = 0;
  Require(json[kVersionKey].get(version) == simdjson::SUCCESS && version > 0,
          "{}: is no tuning; name a file that scull tune wrote", shown);
  Require(version <= kTuningVersion,
          "{}: is a tuning of version {}, and this scull reads up to {}; upgrade scull, or run scull tune again", shown,
          version, kTuningVersion);
  try {
    const TuningObject object(json, "it", {kVersionKey, "cpu", "max_error", "models"});
    Tuning tuning{std::string(object.Get("cpu")), object.Get<double>("max_error")};
    for (const simdjson::dom::element model : object.Get<simdjson::dom::array>("models"))
      tuning.models.push_back(ParseModel(model));
    return tuning;
  } catch (const Error& error) {
    Fail("{}: is damaged: {}; mend that, or run scull tune again", shown, error.what());
  }
}

Tuning ReadTuning(const std::string& path) { return ParseTuning(ReadFile(path, kMostTuningBytes + 1), path); }

std::string TextOf(const Tuning& tuning) {
  std::vector<std::string> models;
  models.reserve(tuning.models.size());
  for (const TunedModel& model : tuning.models) {
    std::vector<std::string> layers;
    layers.reserve(model.layers.size());
    for (const auto& [name, choice] : model.layers) layers.push_back(TextOfLayer(name, choice));
    models.push_back(fmt::format(
        "\n    {{\n      \"name\": {},\n      \"parameters\": {},\n      \"weights\": {},\n      \"layers\": {{{}\n    "
        "  }}\n    }}",
        JsonString(model.name), JsonString(model.parameters), JsonString(model.weights), Join(layers, ",")));
  }
  return fmt::format("{{\n  \"{}\": {},\n  \"cpu\": {},\n  \"max_error\": {},\n  \"models\": [{}\n  ]\n}}\n",
                     kVersionKey, kTuningVersion, JsonString(tuning.cpu), tuning.max_error, Join(models, ","));
}

}  // namespace scull::core
