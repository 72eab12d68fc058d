#include "framework/op_context.h"

namespace scull::core {

DataType OpContext::KernelDtype() const {
  const bool typed_input = !node_.inputs.empty() && HasInput(0) && !node_.def->inputs[0].Is(kSizes);
  return (typed_input ? InputType(0) : OutputType(0)).dtype;
}

Cost OpContext::EstimateCost() const {
  Cost cost;
  if (node_.def->flops != nullptr) {
    cost.flops = node_.def->flops(*this);
  } else if (HasOutput(0)) {
    cost.flops = OutputShape(0).numel();
  }
  const auto add_bytes = [&](ValueId value) { cost.bytes += static_cast<int64_t>(types_[value].bytes()); };
  node_.ForEachRead(add_bytes);
  node_.ForEachOutput(add_bytes);
  return cost;
}

const Shape& ShapeContext::InputOfRank(int slot, int rank) const {
  const Shape& shape = InputShape(slot);
  Require(shape.rank() == rank, "{} has {} dimensions; it must have {}", node_.def->inputs[slot].name, shape.rank(),
          rank);
  return shape;
}

void ShapeContext::RequireShape(int slot, const Shape& expected) const {
  if (!HasInput(slot)) return;
  Require(InputShape(slot) == expected, "{} has the shape {}; it must be {}", node_.def->inputs[slot].name,
          InputShape(slot), expected);
}

void ShapeContext::RequireElements(int slot, int64_t expected) const {
  if (!HasInput(slot)) return;
  Require(InputShape(slot).numel() == expected, "{} has {} elements; it must have {}", node_.def->inputs[slot].name,
          InputShape(slot).numel(), expected);
}

template <typename T>
std::vector<T> ShapeContext::Elements(int slot) const {
  std::vector<T> elements;
  for (const ValueId value : node_.inputs[slot]) {
    const TensorType& type = types_[value];
    Require(type.shape.numel() <= kMaxRank, "{} has {} elements; it must have at most {}", node_.def->inputs[slot].name,
            type.shape.numel(), kMaxRank);
    const void* data = source_(value);
    VisitDataType(type.dtype, [&]<typename Stored>(Stored) {
      Require(std::is_integral_v<Stored> || !std::is_integral_v<T>, "{} is {}; it must be int32 or int64",
              node_.def->inputs[slot].name, NameOf(type.dtype));
      for (int64_t i = 0; i < type.shape.numel(); ++i) {
        elements.push_back(static_cast<T>(static_cast<const Stored*>(data)[i]));
      }
    });
  }
  return elements;
}

std::vector<int64_t> ShapeContext::Ints(int slot) const { return Elements<int64_t>(slot); }
std::vector<double> ShapeContext::Doubles(int slot) const { return Elements<double>(slot); }

void ShapeContext::SetOutput(int slot, const Shape& shape) const { SetOutput(slot, shape, InputType(0).dtype); }

void ShapeContext::SetOutput(int slot, const Shape& shape, DataType dtype) const {
  if (HasOutput(slot)) sink_(node_.outputs[slot][0], dtype, shape);
}

void InferSameShape(ShapeContext& ctx) { ctx.SetOutput(0, ctx.InputShape(0)); }

}  // namespace scull::core
