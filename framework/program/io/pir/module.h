// Paddle 3's intermediate representation, PIR, as its JSON files hold it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace scull::core::pir {

// Element types have ProgramDesc's numbers, in types and in attributes.
inline constexpr int64_t kUndefinedDtype = -1;

struct Type {
  enum Kind { kNone, kTensor, kSparseRows, kArray, kList, kOther };

  Kind kind = kNone;
  int64_t dtype = kUndefinedDtype;
  std::vector<int64_t> dims;   // -1 where unknown.
  std::vector<Type> elements;  // Of a list.
};

// Empty for a kind that no op here takes.
using Attribute = std::variant<std::monostate, bool, int64_t, double, std::string, std::vector<int64_t>,
                               std::vector<double>, std::vector<std::string>>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

// The id of an optional operand or result that is not there.
inline constexpr int64_t kAbsent = 0;

struct Result {
  int64_t id = kAbsent;
  Type type;
  bool persistable = false;
};

struct Block;

struct Op {
  std::string name;  // With its dialect, as in "pd_op.add".
  int number = 0;    // Its place among all the ops of the file.
  std::vector<int64_t> operands;
  std::vector<Result> results;
  Attributes attrs;
  std::string layer;  // The path of the layer that made it.
  std::vector<Block> regions;

  int64_t Operand(size_t index) const { return index < operands.size() ? operands[index] : kAbsent; }
  bool IsInPlace() const { return name.ends_with('_'); }

  // Null if it is absent or of another type.
  template <typename T>
  const T* Find(std::string_view attribute) const {
    const auto found = attrs.find(attribute);
    return found == attrs.end() ? nullptr : std::get_if<T>(&found->second);
  }
};

struct Block {
  std::vector<Result> arguments;
  std::vector<Op> ops;
};

// The top block. `path` is for messages.
Block ParseModule(std::string_view json, const std::string& path);

}  // namespace scull::core::pir
