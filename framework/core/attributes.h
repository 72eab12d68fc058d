// An op's attributes. Real files are loose about types, so numbers convert on reading, as they do in Paddle, and a
// lone number reads as a list of one. Anything else of the wrong type throws.
#pragma once

#include <any>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "framework/core/data_type.h"

namespace scull::core {

// An attribute of a kind that no op here takes.
struct OpaqueAttribute {
  std::string description;

  bool operator==(const OpaqueAttribute&) const = default;
};

// Flags and block indices are integers.
using Attribute = std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                               std::vector<std::string>, OpaqueAttribute>;

class Attributes {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<std::pair<const std::string, Attribute>> values) : values_(values) {}

  void Set(std::string name, Attribute value) { values_.insert_or_assign(std::move(name), std::move(value)); }
  void Erase(const std::string& name) { values_.erase(name); }
  bool Has(std::string_view name) const { return values_.find(name) != values_.end(); }

  bool Bool(std::string_view name, bool fallback) const { return Int(name, fallback ? 1 : 0) != 0; }
  int64_t Int(std::string_view name, int64_t fallback) const;
  double Double(std::string_view name, double fallback) const;
  float Float(std::string_view name, float fallback) const { return static_cast<float>(Double(name, fallback)); }
  std::string String(std::string_view name, std::string_view fallback) const;
  std::vector<int64_t> Ints(std::string_view name, std::vector<int64_t> fallback = {}) const;
  std::vector<double> Doubles(std::string_view name) const;
  DataType Dtype(std::string_view name) const;

  const auto& values() const { return values_; }
  // Null if it is absent.
  const Attribute* Find(std::string_view name) const;

  // The position of the attribute's text among `choices`; 0 if it is absent.
  int Choice(std::string_view name, const std::vector<std::string>& choices) const;

  // "axis=1, strides=[2,2]", of those that `parse` asks for. Files hold many that make no difference.
  std::string Describe(std::any (*parse)(const Attributes&)) const;

 private:
  std::map<std::string, Attribute, std::less<>> values_;
  std::vector<std::string>* asked_for_ = nullptr;
};

}  // namespace scull::core
