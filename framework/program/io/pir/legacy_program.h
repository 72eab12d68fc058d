// The ProgramDesc that a translation builds, in a form that is easier to edit than the message.
#pragma once

#include <optional>

#include "framework/program/io/pir/module.h"
#include "framework/program/program.h"

namespace scull::proto {
class ProgramDesc;
}

namespace scull::core::pir {

struct LegacyVar {
  Type type;
  bool persistable = false;
  bool is_parameter = false;
  bool is_feed = false;
};

struct LegacyOp {
  std::string type;
  Arguments inputs;
  Arguments outputs;
  Attributes attrs;
  Arguments tensor_attrs;
  std::optional<int> sub_block;
  bool only_if_read = false;  // A constant, which its readers may have taken as an attribute.
};

struct LegacyBlock {
  int parent = -1;
  std::map<std::string, LegacyVar, std::less<>> vars;
  std::vector<LegacyOp> ops;
};

// No two variables have the same name, even in different blocks.
struct LegacyProgram {
  std::vector<LegacyBlock> blocks;
  // The variables that stand for the caller in feed and fetch ops.
  std::string feed_list;
  std::string fetch_list;

  void RemoveUnreadConstants();
  void WriteTo(proto::ProgramDesc& desc) const;
};

}  // namespace scull::core::pir
