#include "framework/core/attributes.h"

#include <algorithm>
#include <cmath>

#include "platform/error.h"
#include "platform/text.h"

namespace scull::core {
namespace {

[[noreturn]] void FailWrongType(std::string_view name, const char* wanted) {
  Fail("the attribute {} must be {}; export the model again", Quote(name), wanted);
}

int64_t ToInteger(std::string_view name, double value) {
  if (!(std::abs(value) < 0x1p63)) FailWrongType(name, "an integer");
  return static_cast<int64_t>(value);
}

std::string TextOf(int64_t value) { return std::to_string(value); }
std::string TextOf(double value) { return fmt::format("{:g}", value); }
std::string TextOf(const std::string& value) { return value; }
std::string TextOf(const OpaqueAttribute& /*value*/) { return ""; }

template <typename T>
std::string TextOf(const std::vector<T>& values) {
  constexpr size_t kMostShown = 8;
  std::vector<std::string> parts;
  for (size_t i = 0; i < std::min(values.size(), kMostShown); ++i) parts.push_back(TextOf(values[i]));
  if (values.size() > kMostShown) parts.emplace_back("...");
  return values.empty() ? "" : "[" + Join(parts, ",") + "]";
}

}  // namespace

const Attribute* Attributes::Find(std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) return nullptr;
  if (const auto* opaque = std::get_if<OpaqueAttribute>(&found->second)) {
    Fail("the attribute {} is {}, which is not supported; export the model with a constant there", Quote(name),
         opaque->description);
  }
  if (asked_for_ != nullptr) asked_for_->push_back(found->first);
  return &found->second;
}

std::string Attributes::Describe(std::any (*parse)(const Attributes&)) const {
  std::vector<std::string> asked_for;
  Attributes watched = *this;
  watched.asked_for_ = &asked_for;
  parse(watched);
  std::vector<std::string> parts;
  for (const auto& [name, value] : values_) {
    const std::string text = std::visit([](const auto& held) { return TextOf(held); }, value);
    // Ours stand for the release. Paddle's switches for its own fusions are read only to be refused.
    if (name.starts_with("scull.") || (name.starts_with("fuse_") && text == "0")) continue;
    if (!text.empty() && std::ranges::count(asked_for, name) > 0) parts.push_back(fmt::format("{}={}", name, text));
  }
  return Join(parts, ", ");
}

int64_t Attributes::Int(std::string_view name, int64_t fallback) const {
  const Attribute* value = Find(name);
  if (value == nullptr) return fallback;
  if (const auto* integer = std::get_if<int64_t>(value)) return *integer;
  if (const auto* real = std::get_if<double>(value)) return ToInteger(name, *real);
  FailWrongType(name, "an integer");
}

double Attributes::Double(std::string_view name, double fallback) const {
  const Attribute* value = Find(name);
  if (value == nullptr) return fallback;
  if (const auto* real = std::get_if<double>(value)) return *real;
  if (const auto* integer = std::get_if<int64_t>(value)) return static_cast<double>(*integer);
  FailWrongType(name, "a number");
}

std::string Attributes::String(std::string_view name, std::string_view fallback) const {
  const Attribute* value = Find(name);
  if (value == nullptr) return std::string(fallback);
  if (const auto* text = std::get_if<std::string>(value)) return *text;
  FailWrongType(name, "a string");
}

std::vector<int64_t> Attributes::Ints(std::string_view name, std::vector<int64_t> fallback) const {
  const Attribute* value = Find(name);
  if (value == nullptr) return fallback;
  if (const auto* integers = std::get_if<std::vector<int64_t>>(value)) return *integers;
  if (const auto* integer = std::get_if<int64_t>(value)) return {*integer};
  std::vector<int64_t> integers;
  for (const double real : Doubles(name)) integers.push_back(ToInteger(name, real));
  return integers;
}

std::vector<double> Attributes::Doubles(std::string_view name) const {
  const Attribute* value = Find(name);
  if (value == nullptr) return {};
  if (const auto* reals = std::get_if<std::vector<double>>(value)) return *reals;
  if (const auto* integers = std::get_if<std::vector<int64_t>>(value)) return {integers->begin(), integers->end()};
  if (std::holds_alternative<double>(*value) || std::holds_alternative<int64_t>(*value)) return {Double(name, 0)};
  FailWrongType(name, "a list of numbers");
}

DataType Attributes::Dtype(std::string_view name) const {
  const int64_t code = Int(name, static_cast<int64_t>(DataType::kFloat32));
  const std::optional<DataType> dtype = DataTypeFromPaddle(code);
  if (!dtype)
    Fail("the attribute {} asks for Paddle's type {}, which is not supported; use float32", Quote(name), code);
  return *dtype;
}

int Attributes::Choice(std::string_view name, const std::vector<std::string>& choices) const {
  const std::string text = String(name, choices.front());
  const auto found = std::ranges::find(choices, text);
  if (found == choices.end()) {
    Fail("the attribute {} is {}; it must be one of {}", Quote(name), Quote(text), QuoteAll(choices));
  }
  return static_cast<int>(found - choices.begin());
}

}  // namespace scull::core
