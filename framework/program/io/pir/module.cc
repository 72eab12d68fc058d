#include "framework/program/io/pir/module.h"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "platform/error.h"
#include "platform/text.h"

namespace scull::core::pir {
namespace {

using Json = simdjson::dom::element;
using JsonList = simdjson::dom::array;

// Versions widen the types of attributes or add attributes that have defaults, so one reading serves all. Development
// builds write 0.
constexpr int64_t kNewestVersion = 4;
// Of an op's name, a layer's path and a shape, which are copied for each variable that they concern.
constexpr size_t kLongestName = 1024;
constexpr size_t kLongestShape = 32;

struct ElementType {
  std::string_view tag;
  std::string_view name;
  int64_t dtype;
};

constexpr std::array<ElementType, 12> kElementTypes = {{
    {"0.t_bool", "bool", 0},
    {"0.t_i16", "int16", 1},
    {"0.t_i32", "int32", 2},
    {"0.t_i64", "int64", 3},
    {"0.t_f16", "float16", 4},
    {"0.t_f32", "float32", 5},
    {"0.t_f64", "float64", 6},
    {"0.t_ui8", "uint8", 20},
    {"0.t_i8", "int8", 21},
    {"0.t_bf16", "bfloat16", 22},
    {"0.t_c64", "complex64", 23},
    {"0.t_c128", "complex128", 24},
}};

int64_t FindDtype(std::string_view text, std::string_view ElementType::*spelling) {
  const auto* found = std::ranges::find(kElementTypes, text, spelling);
  return found == kElementTypes.end() ? kUndefinedDtype : found->dtype;
}

template <typename T>
T As(Json json, const char* what) {
  T value{};
  Require(json.get(value) == simdjson::SUCCESS, "{} has the wrong JSON type", what);
  return value;
}

std::optional<Json> FindMember(Json object, const char* key) {
  Json member;
  return object[key].get(member) == simdjson::SUCCESS ? std::optional(member) : std::nullopt;
}

Json Member(Json object, const char* key) {
  const std::optional<Json> member = FindMember(object, key);
  if (!member) Fail("the key \"{}\" is missing", key);
  return *member;
}

Json Item(Json list, size_t index, const char* what) {
  Json item;
  Require(As<JsonList>(list, what).at(index).get(item) == simdjson::SUCCESS, "{} is too short", what);
  return item;
}

// None if the key is absent.
std::vector<Json> Items(Json object, const char* key) {
  std::vector<Json> items;
  if (const std::optional<Json> member = FindMember(object, key)) {
    Require(member->is_array(), "\"{}\" is not a list", key);
    for (const Json item : As<JsonList>(*member, key)) items.push_back(item);
  }
  return items;
}

std::string_view Tag(Json object) { return As<std::string_view>(Member(object, "#"), "a tag"); }

std::vector<int64_t> ReadIntegers(Json list, const char* what) {
  std::vector<int64_t> integers;
  for (const Json item : As<JsonList>(list, what)) integers.push_back(As<int64_t>(item, what));
  return integers;
}

Type ReadType(Json json) {
  const std::string_view tag = Tag(json);
  if (tag == "NULL") return {};
  if (tag == "0.t_vec") {
    Type list{.kind = Type::kList};
    for (const Json element : Items(json, "D")) list.elements.push_back(ReadType(element));
    Require(std::ranges::count(list.elements, Type::kList, &Type::kind) == 0, "a list holds a list");
    return list;
  }
  const Type::Kind kind = tag == "0.t_dtensor"              ? Type::kTensor
                          : tag == "1.t_selected_rows"      ? Type::kSparseRows
                          : tag == "1.t_dense_tensor_array" ? Type::kArray
                                                            : Type::kOther;
  if (kind == Type::kOther) return {.kind = kind};
  const Json data = Member(json, "D");
  Type type{.kind = kind,
            .dtype = FindDtype(Tag(Item(data, 0, "a type")), &ElementType::tag),
            .dims = ReadIntegers(Item(data, 1, "a type"), "a shape")};
  Require(type.dims.size() <= kLongestShape, "a shape has {} dimensions", type.dims.size());
  for (int64_t& dim : type.dims) dim = std::max<int64_t>(dim, -1);
  return type;
}

Attribute ReadPlainValue(Json json) {
  if (json.is_bool()) return As<bool>(json, "a flag");
  if (json.is_int64()) return As<int64_t>(json, "an integer");
  if (json.is_number()) return As<double>(json, "a number");
  if (json.is_string()) return std::string(As<std::string_view>(json, "a string"));
  return {};
}

double ReadNonFinite(Json json) {
  const auto text = As<std::string_view>(json, "a number that is not finite");
  if (text == "NaN" || text == "NAN") return std::numeric_limits<double>::quiet_NaN();
  if (text != "INF" && text != "-INF") Fail("{} is not a number", Quote(text));
  return (text == "INF" ? 1 : -1) * std::numeric_limits<double>::infinity();
}

Attribute ReadAttribute(Json json);

Attribute ReadList(const std::vector<Json>& items) {
  std::vector<int64_t> integers;
  std::vector<double> reals;
  std::vector<std::string> strings;
  for (const Json item : items) {
    Attribute value = ReadAttribute(item);
    if (const bool* flag = std::get_if<bool>(&value)) value = int64_t{*flag};
    if (const int64_t* integer = std::get_if<int64_t>(&value)) {
      integers.push_back(*integer);
      reals.push_back(static_cast<double>(*integer));
    } else if (const double* real = std::get_if<double>(&value)) {
      reals.push_back(*real);
    } else if (std::string* text = std::get_if<std::string>(&value)) {
      strings.push_back(std::move(*text));
    }
  }
  if (integers.size() == items.size()) return integers;
  if (reals.size() == items.size()) return reals;
  return strings.size() == items.size() ? Attribute(strings) : Attribute();
}

Attribute ReadAttribute(Json json) {
  const std::string_view tag = Tag(json);
  if (const std::optional<Json> text = FindMember(json, "VD")) return ReadNonFinite(*text);
  if (tag == "0.a_array") return ReadList(Items(json, "D"));
  const std::optional<Json> data = FindMember(json, "D");
  if (!data) return {};
  if (tag == "1.a_intarray") return ReadIntegers(*data, "a list of integers");
  if (tag == "1.a_dtype") return FindDtype(As<std::string_view>(*data, "a dtype"), &ElementType::name);
  return ReadPlainValue(tag == "1.a_scalar" ? Item(*data, 1, "a scalar") : *data);
}

Attributes ReadAttributes(Json op, const char* key) {
  Attributes attrs;
  for (const Json entry : Items(op, key)) {
    attrs.emplace(As<std::string_view>(Member(entry, "N"), "an attribute's name"), ReadAttribute(Member(entry, "AT")));
  }
  return attrs;
}

Result ReadResult(Json json, const char* id_key) {
  Result result{.id = As<int64_t>(Member(json, id_key), "a value's id")};
  if (result.id != kAbsent) result.type = ReadType(Member(json, "TT"));
  return result;
}

std::string WithDialectName(std::string_view tag) {
  static constexpr std::array<std::string_view, 5> kDialects = {"builtin", "pd_op", "cf", "custom_op", "dist_op"};
  const size_t dot = tag.find('.');
  if (dot == std::string_view::npos || tag.size() > kLongestName)
    Fail("{} is not the name of an op", Quote(tag.substr(0, 64)));
  const bool is_numbered = dot == 1 && tag[0] >= '0' && tag[0] - '0' < std::ssize(kDialects);
  return is_numbered ? fmt::format("{}{}", kDialects[tag[0] - '0'], tag.substr(dot)) : std::string(tag);
}

// Parameters are so many that they have a short form, with positions in place of names.
Op ReadParameter(Json json) {
  Op op{.name = "builtin.parameter", .results = {ReadResult(Member(json, "O"), "%")}};
  op.attrs["parameter_name"] = ReadPlainValue(Item(Member(json, "A"), 3, "a parameter's description"));
  const std::vector<Json> flags = Items(json, "OA");
  op.results[0].persistable = flags.empty() || As<int64_t>(flags[0], "a parameter's flag") != 0;
  return op;
}

Op ReadOp(Json json) {
  if (Tag(json) == "p") return ReadParameter(json);
  Op op{.name = WithDialectName(Tag(json)), .attrs = ReadAttributes(json, "A")};
  for (const Json operand : Items(json, "I")) op.operands.push_back(As<int64_t>(Member(operand, "%"), "a value's id"));
  for (const Json result : Items(json, "O")) op.results.push_back(ReadResult(result, "%"));
  if (const auto* layer = op.Find<std::string>("struct_name")) op.layer = layer->substr(0, kLongestName);
  for (const char* unused : {"struct_name", "place", "op_role", "op_callstack", "chunk_id", "stop_gradient"}) {
    op.attrs.erase(unused);
  }
  const Attributes result_flags = ReadAttributes(json, "OA");
  if (const auto found = result_flags.find("persistable"); found != result_flags.end()) {
    const auto* flags = std::get_if<std::vector<int64_t>>(&found->second);
    Require(flags != nullptr, "\"persistable\" is not a list of flags");
    for (size_t i = 0; i < std::min(flags->size(), op.results.size()); ++i)
      op.results[i].persistable = (*flags)[i] != 0;
  }
  return op;
}

// The parser's own limit on nesting bounds the recursion.
Block ReadRegion(Json region, int& op_count) {
  const std::vector<Json> blocks = Items(region, "blocks");
  Require(blocks.size() <= 1, "a region has {} blocks", blocks.size());
  Block block;
  if (blocks.empty()) return block;
  for (const Json argument : Items(blocks[0], "args")) block.arguments.push_back(ReadResult(argument, "#"));
  for (const Json json : As<JsonList>(Member(blocks[0], "ops"), "a block's list of ops")) {
    const int number = op_count++;
    Op& op = block.ops.emplace_back(ReadOp(json));
    op.number = number;
    for (const Json inner : Items(json, "regions")) op.regions.push_back(ReadRegion(inner, op_count));
  }
  return block;
}

int64_t ReadVersion(Json top) {
  const Json header = Member(top, "base_code");
  Require(As<std::string_view>(Member(header, "magic"), "the magic") == "pir", "the magic is not \"pir\"");
  return As<int64_t>(Member(header, "version"), "the version");
}

}  // namespace

Block ParseModule(std::string_view json, const std::string& path) {
  simdjson::dom::parser parser;
  Json top;
  if (const simdjson::error_code error = parser.parse(json.data(), json.size()).get(top)) {
    Fail("{}: starts as a Paddle 3 program but {} ({} bytes); copy or export it again", Printable(path),
         error == simdjson::DEPTH_ERROR ? "is nested too deeply" : "its JSON is truncated or damaged", json.size());
  }
  int64_t version = 0;
  int op_count = 0;
  try {
    version = ReadVersion(top);
    if (version >= 0 && version <= kNewestVersion) {
      return ReadRegion(Item(Member(Member(top, "program"), "regions"), 0, "the list of regions"), op_count);
    }
  } catch (const Error& error) {
    Fail("{}{}: is a damaged Paddle 3 program: {}; copy or export it again", Printable(path),
         op_count > 0 ? fmt::format(", op {}", op_count - 1) : "", error.what());
  }
  Fail("{}: is PIR version {}, and scull reads up to version {}; export it with Paddle 3.3, or update scull",
       Printable(path), version, kNewestVersion);
}

}  // namespace scull::core::pir
