// One use of an op, as its rules and kernels see it: numbered values in its slots, and its parsed attributes. It is a
// view, of a node of the compiler's graph or of a plan's flat arrays, so ops know neither.
#pragma once

#include <memory>
#include <span>

#include "framework/op/op_def.h"

namespace scull::core {

using ValueId = int;

// The values in each input slot, or in each output slot. It views one list, which holds where each slot begins, where
// the last one ends, and then the values. So the slots {7}, {} and {8, 9} are the list 4 5 5 7 7 8 9.
struct Operands {
  const int* list = nullptr;

  int size() const { return list[0] - 1; }
  std::span<const ValueId> operator[](int slot) const { return {list + list[slot], list + list[slot + 1]}; }
  std::span<const ValueId> all() const { return {list + list[0], list + list[size()]}; }
};

// Stands in for the params of an op that reads attributes from tensors, since those cannot be parsed beforehand.
struct TensorAttributes {
  const OpDesc* op;  // Its `tensor_attrs` are in the op's AttributeSlot, in order.
};

struct CallConstants {
  std::any params;  // What the op's `parse` made of the attributes.
  EpilogueConstants epilogue;
  // A layer has at most one of these, and without either it runs in float32.
  std::shared_ptr<const LayerChoice> choice;
  std::shared_ptr<const Quantization> quantization;

  Precision precision() const {
    return quantization ? Precision::kInt8 : choice ? choice->precision : Precision::kFloat32;
  }
  bool HasTensorAttributes() const { return std::any_cast<TensorAttributes>(&params) != nullptr; }
};

struct OpCall {
  const OpDef* def;
  Operands inputs;
  Operands outputs;
  const CallConstants* constants;

  // Visits the inputs whose data the op needs, as opposed to their shape alone.
  void ForEachRead(FunctionRef<void(ValueId)> visit) const {
    for (int slot = 0; slot < inputs.size(); ++slot) {
      if (!def->inputs[slot].Is(kShapeOnly)) std::ranges::for_each(inputs[slot], visit);
    }
  }
};

}  // namespace scull::core
