// What an op's `rewrites` see of the graph around it, and how they change that.
//
// A graph is compiled once for all sizes, so a rewrite may rely on types, ranks and attributes, but not on sizes. It
// is shown only the ops that are safe to move or drop: their shapes and attributes are known before the run, they read
// no variable that the program writes, and only their first output is used.
#pragma once

#include "framework/op/op_call.h"

namespace scull::core {

struct FoundOp : OpCall {
  int index;
  const Attributes* attrs;

  ValueId input(int slot = 0) const { return inputs[slot][0]; }
  ValueId output() const { return outputs[0][0]; }
  template <typename T>
  const T& params() const {
    return std::any_cast<const T&>(constants->params);
  }
};

struct NewOp {
  // To be amended.
  static NewOp Like(const FoundOp& op) {
    NewOp copy{op.def->type, {}, *op.attrs, *op.constants};
    for (int slot = 0; slot < op.inputs.size(); ++slot)
      copy.inputs.emplace_back(op.inputs[slot].begin(), op.inputs[slot].end());
    return copy;
  }

  std::string_view type;
  std::vector<std::vector<ValueId>> inputs;  // By slot.
  Attributes attrs;
  CallConstants constants;  // If it has no params, they are parsed from `attrs`.
};

class Rewriter {
 public:
  using Types = std::initializer_list<std::string_view>;

  virtual const TensorType& SampleOf(ValueId value) const = 0;
  // Whether it is a persistable variable, whose shape may be relied on.
  virtual bool IsParameter(ValueId value) const = 0;
  // A parameter's elements as they are now, or null if they are not in the host's memory. They may yet be written.
  virtual const void* DataOf(ValueId parameter) const = 0;
  // The op that writes the value.
  virtual std::optional<FoundOp> WriterOf(ValueId value) const = 0;
  // The same, if it is of one of these types.
  std::optional<FoundOp> WriterOf(ValueId value, Types types) const {
    const std::optional<FoundOp> writer = WriterOf(value);
    return writer && std::ranges::count(types, writer->def->type) > 0 ? writer : std::nullopt;
  }
  // The op that alone takes the value, if nothing else needs it to exist.
  virtual std::optional<FoundOp> OnlyReaderOf(ValueId value) const = 0;

  // Puts a new op in the place of `last`, with its output. The ops that only `last` needed go too. In reports and
  // errors the new one stands for them all, and first for `main`. This outdates every FoundOp.
  virtual void Replace(const FoundOp& main, const FoundOp& last, NewOp op) = 0;
  // For an op whose output is its first input: has its readers take that instead.
  virtual void Bypass(const FoundOp& op) = 0;

 protected:
  ~Rewriter() = default;
};

}  // namespace scull::core
