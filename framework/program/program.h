// A Paddle program, whichever format it was read from: blocks of ops, and the variables that they declare.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "framework/core/op_desc.h"
#include "framework/core/shape.h"

namespace scull::core {

struct VarDesc {
  bool persistable = false;
  bool is_feed = false;  // Paddle's need_check_feed.
  // Set for tensors of a type that scull has; otherwise `unsupported` says what this is.
  std::optional<DataType> dtype;
  std::string unsupported;
  bool is_stored = false;  // Whether parameter files hold it.
  Shape shape;             // -1 where unknown.
  int lod_level = 0;
  bool is_sparse = false;  // A gradient of which only some rows are stored.
  bool is_array = false;
  bool is_parameter = false;  // As opposed to an optimizer's state. Files from before Paddle 2.2 do not say.
};

// An op runs the block that its attribute `sub_block` numbers, which reaches the variables of its ancestors by name.
struct Block {
  int parent = -1;
  std::map<std::string, VarDesc, std::less<>> vars;
  std::vector<OpDesc> ops;
};

struct Program {
  std::string path;     // For messages.
  uint32_t model = 0;   // What profiles call it: see profiler::InternModel.
  int64_t version = 0;  // As stamped: major * 1,000,000 + minor * 1,000 + patch, or 0.
  bool is_pir = false;  // Translated from Paddle 3's JSON.
  std::vector<Block> blocks;

  Release StampedRelease() const;
  // In `block`, or else in its nearest ancestor that has it.
  const VarDesc* FindVar(std::string_view name, int block = 0) const;

  // The targets of the feed ops in their order, and then whatever else the ops read that nothing provides.
  std::vector<std::string> InputNames() const;
  // The sources of the fetch ops in their order. Without any, the loss: the output of the op with that role, or else
  // that of the last op, unless it is persistable. So it is empty for a program that only sets state.
  std::vector<std::string> DefaultFetches() const;

  // "mlp.pbtxt, block 0, op 3 (mul)".
  std::string Locate(int block, int op) const { return PlaceOfOp(path, block, op, blocks[block].ops[op]); }
};

// What a caller wants of a program whose ops have been resolved.
struct Request {
  std::shared_ptr<const Program> program;
  std::vector<std::string> feeds;
  std::vector<std::string> fetches;
  int block = 0;  // A sub-block leaves the state alone: what it writes is fetched.

  bool operator==(const Request&) const = default;
};

}  // namespace scull::core
