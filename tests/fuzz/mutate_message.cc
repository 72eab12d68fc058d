#include "tests/fuzz/mutate_message.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <limits>

namespace scull::core::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

template <typename Container>
const auto& Pick(const Container& choices, std::mt19937& engine) {
  return choices[engine() % std::size(choices)];
}

int64_t AnInteger(std::mt19937& engine) {
  constexpr std::array<int64_t, 12> kExtremes = {
      63,        64,       1000, 65536, 1 << 30, INT32_MAX, INT32_MIN, -1000, int64_t{1} << 32, int64_t{1} << 62,
      INT64_MAX, INT64_MIN};
  return engine() % 4 == 0 ? Pick(kExtremes, engine) : static_cast<int64_t>(engine() % 13) - 3;
}

double AReal(std::mt19937& engine) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::array<double, 12> reals = {0, 1, -1, 0.5, 3, 1e-30, 1e9, 1e30, -1e30, kInfinity, -kInfinity, std::nan("")};
  return Pick(reals, engine);
}

struct Site {
  Message* message;
  const FieldDescriptor* field;
};

// NOLINTNEXTLINE(misc-no-recursion): no message of the schemas holds itself.
void Survey(Message& message, std::vector<Site>& sites, std::vector<std::string>& strings) {
  const Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const bool is_list = field->is_repeated();
    for (int i = 0; i < (is_list ? reflection.FieldSize(message, field) : 1); ++i) {
      if (i < 2 || field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) sites.push_back({&message, field});
      if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
        Survey(is_list ? *reflection.MutableRepeatedMessage(&message, field, i)
                       : *reflection.MutableMessage(&message, field),
               sites, strings);
      } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
        strings.push_back(is_list ? reflection.GetRepeatedString(message, field, i)
                                  : reflection.GetString(message, field));
      }
    }
  }
}

// Adds to a list.
void Put(const Site& site, const std::vector<std::string>& strings, std::mt19937& engine) {
  const auto [message, field] = site;
  const Reflection& reflection = *message->GetReflection();
  const auto put = [&, message = message, field = field](auto set, auto add, auto value) {
    (reflection.*(field->is_repeated() ? add : set))(message, field, value);
  };
  const int64_t integer = AnInteger(engine);
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return put(&Reflection::SetInt32, &Reflection::AddInt32, static_cast<int32_t>(integer));
    case FieldDescriptor::CPPTYPE_INT64:
      return put(&Reflection::SetInt64, &Reflection::AddInt64, integer);
    case FieldDescriptor::CPPTYPE_UINT32:
      return put(&Reflection::SetUInt32, &Reflection::AddUInt32, static_cast<uint32_t>(integer));
    case FieldDescriptor::CPPTYPE_UINT64:
      return put(&Reflection::SetUInt64, &Reflection::AddUInt64, static_cast<uint64_t>(integer));
    case FieldDescriptor::CPPTYPE_FLOAT:
      return put(&Reflection::SetFloat, &Reflection::AddFloat, static_cast<float>(AReal(engine)));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return put(&Reflection::SetDouble, &Reflection::AddDouble, AReal(engine));
    case FieldDescriptor::CPPTYPE_BOOL:
      return put(&Reflection::SetBool, &Reflection::AddBool, engine() % 2 == 0);
    case FieldDescriptor::CPPTYPE_ENUM:
      return put(&Reflection::SetEnum, &Reflection::AddEnum,
                 field->enum_type()->value(static_cast<int>(engine() % field->enum_type()->value_count())));
    case FieldDescriptor::CPPTYPE_STRING: {
      const std::string text = strings.empty() ? "" : Pick(strings, engine);
      return field->is_repeated() ? reflection.AddString(message, field, text)
                                  : reflection.SetString(message, field, text);
    }
    case FieldDescriptor::CPPTYPE_MESSAGE:
      if (!field->is_repeated()) return reflection.ClearField(message, field);
      const int size = reflection.FieldSize(*message, field);
      Message& added = *reflection.AddMessage(message, field);
      if (size > 0) added.CopyFrom(reflection.GetRepeatedMessage(*message, field, static_cast<int>(engine() % size)));
  }
}

// The start and the length of each number, string, object and array.
std::vector<std::pair<size_t, size_t>> JsonParts(std::string_view text) {
  std::vector<std::pair<size_t, size_t>> parts;
  std::vector<size_t> open;
  for (size_t at = 0, end = 0; at < text.size(); at = end) {
    end = at + 1;
    if (text[at] == '{' || text[at] == '[') open.push_back(at);
    if ((text[at] == '}' || text[at] == ']') && !open.empty()) {
      parts.emplace_back(open.back(), end - open.back());
      open.pop_back();
    }
    const bool is_number = text[at] == '-' || std::isdigit(static_cast<unsigned char>(text[at])) != 0;
    if (text[at] == '"') end = std::min(text.find('"', end), text.size() - 1) + 1;
    if (is_number) end = std::min(text.find_first_not_of("0123456789.e+-", end), text.size());
    if (text[at] == '"' || is_number) parts.emplace_back(at, end - at);
  }
  return parts;
}

}  // namespace

void MutateMessage(Message& message, std::mt19937& engine) {
  std::vector<Site> sites = {{&message, message.GetDescriptor()->field(0)}};
  std::vector<std::string> strings;
  Survey(message, sites, strings);
  // Most strings are names, and most changes to those only make the file refer to something that is missing.
  Site site = Pick(sites, engine);
  for (int i = 0; i < 2 && site.field->cpp_type() >= FieldDescriptor::CPPTYPE_ENUM; ++i) site = Pick(sites, engine);
  if (const auto* type = site.message->GetDescriptor(); engine() % 8 == 0)
    site.field = type->field(static_cast<int>(engine() % type->field_count()));

  const Reflection& reflection = *site.message->GetReflection();
  const int size = site.field->is_repeated() ? reflection.FieldSize(*site.message, site.field) : 0;
  const auto choice = engine() % 8;
  if (size == 0 || choice > 0) Put(site, strings, engine);
  if (size == 0) return;
  const int last = reflection.FieldSize(*site.message, site.field) - 1;
  reflection.SwapElements(site.message, site.field, static_cast<int>(engine() % size), last);
  if (choice != 1) reflection.RemoveLast(site.message, site.field);
}

std::string MutateJson(std::string_view text, std::mt19937& engine) {
  const std::vector<std::pair<size_t, size_t>> parts = JsonParts(text);
  std::string changed(text);
  if (parts.empty()) return changed;
  const auto [at, size] = Pick(parts, engine);
  std::pair<size_t, size_t> other = Pick(parts, engine);
  for (int i = 0; i < 8 && text[other.first] != text[at]; ++i) other = Pick(parts, engine);
  const bool is_number = std::string_view("\"{[").find(text[at]) == std::string_view::npos;
  const std::string copy(text.substr(other.first, other.second));
  if (is_number && engine() % 8 != 0) return changed.replace(at, size, std::to_string(AnInteger(engine)));
  return engine() % 8 == 0 ? changed.insert(at, copy + ",") : changed.replace(at, size, copy);
}

}  // namespace scull::core::fuzz
