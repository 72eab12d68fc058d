// An op as a program has it written: its type, the names of the variables in its slots, and its attributes.
#pragma once

#include "framework/core/attributes.h"

namespace scull::core {

// The Paddle releases whose answers differ for the same op and attributes.
enum class Release { k1_8, k2_6, k3_3 };

// Values of the `op_role` attribute.
inline constexpr int64_t kBackwardRole = 1;
inline constexpr int64_t kOptimizeRole = 2;
inline constexpr int64_t kScheduleRole = 16;
inline constexpr int64_t kLossRole = 256;
inline constexpr int64_t kLossGradientRole = 257;

// Keeps the place of an unwanted output in a list of which others are wanted.
inline constexpr const char* kEmptyName = "@EMPTY@";

// Variables by slot. Empty slots are left out, and so is kEmptyName wherever it keeps no place.
using Arguments = std::map<std::string, std::vector<std::string>, std::less<>>;

struct OpDesc {
  std::string type;
  Arguments inputs;
  Arguments outputs;
  Attributes attrs;
  Arguments tensor_attrs;  // The attributes whose values are the elements of these variables.
  std::string name_scope;
  std::string source_line;  // Of the script that made the op, if the file has it.

  bool IsFeedOrFetch() const { return type == "feed" || type == "fetch"; }
};

// "mlp.pbtxt, block 0, op 3 (mul)".
std::string PlaceOfOp(const std::string& path, int block, int index, const OpDesc& op);

}  // namespace scull::core
