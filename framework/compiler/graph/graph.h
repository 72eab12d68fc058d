// A block of a program in SSA form: each write of a variable makes a new value.
#pragma once

#include <any>
#include <memory>
#include <string>
#include <vector>

#include "framework/op/op_def.h"
#include "platform/function_ref.h"

namespace scull::core {

class Error;
class Variable;

using ValueId = int;

enum class ValueKind {
  kTemporary,
  kFeed,     // In the caller's memory, and never written.
  kState,    // A version of a persistable variable. All its versions share its memory.
  kResult,   // In a tensor that goes back to the caller.
  kMissing,  // Read, but neither fed nor written.
};

struct Value {
  std::string name;
  ValueKind kind = ValueKind::kTemporary;
  // As it was for the feeds that the graph was compiled with. Other feeds keep the dtype, rank and layout; a pass that
  // relies on more must make the shape rule check it.
  TensorType sample;
  Variable* variable = nullptr;  // For kState.
  int position = 0;              // For kFeed and kResult.
  // Its shape depends on data, and is inferred as the graph runs. The sample is then only what the program declares.
  bool is_dynamic = false;
  bool on_device = false;
};

// An attribute that is read from the next `count` values of the op's AttributeSlot.
struct TensorAttribute {
  std::string name;
  int count;
};

enum class Side {
  kHost,
  kDevice,
  kHostFallback,  // In a graph for a device that cannot run it.
};

struct Node {
  const OpDef* def = nullptr;
  std::string name;  // In reports.
  Attributes attrs;
  std::vector<TensorAttribute> tensor_attrs;
  std::any params;                           // Empty if there are tensor_attrs.
  std::vector<std::vector<ValueId>> inputs;  // By slot.
  std::vector<std::vector<ValueId>> outputs;
  std::vector<int> origins;  // The ops of the program that this node stands for.
  bool is_dynamic = false;   // Whether its outputs are.
  Side side = Side::kHost;
  bool prepares_next = false;  // A copy from the other side, which runs as part of the next node that is not one.

  bool on_device() const { return side == Side::kDevice; }

  Node(const OpDef& op, Attributes attributes, std::vector<TensorAttribute> from_tensors = {});
  // Call after changing `attrs`.
  void ParseAttributes();
  // The inputs whose data the node needs, as opposed to their shape alone.
  void ForEachRead(FunctionRef<void(ValueId)> visit) const;
  void ForEachInput(FunctionRef<void(ValueId)> visit) const;
  void ForEachOutput(FunctionRef<void(ValueId)> visit) const;
};

struct Graph {
  std::shared_ptr<const Program> program;
  int block = 0;
  std::vector<Value> values;
  std::vector<Node> nodes;  // In an order in which they can run one by one.

  ValueId AddValue(Value value);
  // A temporary with the name and type of `like`.
  ValueId AddTemporaryLike(ValueId like);

  std::vector<TensorType> Samples() const;
  // For each value, the node that writes it, or -1.
  std::vector<int> Producers() const;
  // For each value, the nodes that take it, once for each time they do.
  std::vector<std::vector<int>> Consumers() const;

  // Throws an Error that says where `node` is in the program, what went wrong, and what its inputs are.
  [[noreturn]] void FailAt(const Node& node, const Error& cause, const std::vector<TensorType>& types) const;
};

// A node of an op that takes one value and gives one.
Node UnaryNode(const OpDef& op, ValueId input, ValueId output, Attributes attrs = {});

}  // namespace scull::core
