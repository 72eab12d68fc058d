// What an op's shape rule, cost rule and kernels see of one node.
#pragma once

#include <any>
#include <vector>

#include "framework/graph.h"
#include "platform/error.h"

namespace scull::core {

class Team;

class OpContext {
 public:
  OpContext(const Node& node, const TensorType* types, const std::any& plan)
      : node_(node), types_(types), plan_(plan) {}

  // What the op's `parse` made of the attributes.
  template <typename T>
  const T& params() const {
    return std::any_cast<const T&>(node_.params);
  }
  // What the shape rule worked out for these shapes.
  template <typename T>
  const T& plan() const {
    return std::any_cast<const T&>(plan_);
  }

  int InputCount(int slot) const { return static_cast<int>(node_.inputs[slot].size()); }
  bool HasInput(int slot) const { return !node_.inputs[slot].empty(); }
  bool HasOutput(int slot) const { return !node_.outputs[slot].empty(); }
  const TensorType& InputType(int slot, int index = 0) const { return types_[node_.inputs[slot][index]]; }
  const TensorType& OutputType(int slot) const { return types_[node_.outputs[slot][0]]; }
  const Shape& InputShape(int slot, int index = 0) const { return InputType(slot, index).shape; }
  const Shape& OutputShape(int slot) const { return OutputType(slot).shape; }

  // The type that chooses the kernel.
  DataType KernelDtype() const;
  Cost EstimateCost() const;

 protected:
  const Node& node_;
  const TensorType* types_;
  const std::any& plan_;
};

// Rules throw with Require: one sentence on what is wrong and what would be right. The framework adds where.
class ShapeContext : public OpContext {
 public:
  using DataSource = FunctionRef<const void*(ValueId)>;
  using TypeSink = FunctionRef<void(ValueId, DataType, const Shape&)>;

  ShapeContext(const Node& node, const TensorType* types, std::any& plan, DataSource source, TypeSink sink)
      : OpContext(node, types, plan), mutable_plan_(plan), source_(source), sink_(sink) {}

  const Shape& InputOfRank(int slot, int rank) const;
  // Each does nothing for an optional slot that is empty.
  void RequireShape(int slot, const Shape& expected) const;
  void RequireElements(int slot, int64_t expected) const;

  // The elements of all tensors in a kSizes slot.
  std::vector<int64_t> Ints(int slot) const;
  std::vector<double> Doubles(int slot) const;

  // Does nothing for an optional slot that is empty. The dtype defaults to that of the first input.
  void SetOutput(int slot, const Shape& shape) const;
  void SetOutput(int slot, const Shape& shape, DataType dtype) const;
  void SetPlan(std::any plan) { mutable_plan_ = std::move(plan); }

  Layout OutputLayout(int slot) const { return OutputType(slot).layout; }

 private:
  template <typename T>
  std::vector<T> Elements(int slot) const;

  std::any& mutable_plan_;
  DataSource source_;
  TypeSink sink_;
};

class KernelContext : public OpContext {
 public:
  struct Place {
    Team* team = nullptr;
    Device* device = nullptr;  // Null on the CPU.
  };

  KernelContext(const OpContext& op, void* const* data, const Place& place, const void* packed = nullptr)
      : OpContext(op), data_(data), place_(place), packed_(packed) {}

  // Null for an optional slot that is empty.
  template <typename T = float>
  const T* Input(int slot, int index = 0) const {
    return HasInput(slot) ? static_cast<const T*>(data_[node_.inputs[slot][index]]) : nullptr;
  }
  template <typename T = float>
  T* Output(int slot) const {
    return HasOutput(slot) ? static_cast<T*>(data_[node_.outputs[slot][0]]) : nullptr;
  }
  const float* packed() const { return static_cast<const float*>(packed_); }

  Team& team() const { return *place_.team; }
  Device& device() const { return *place_.device; }

 private:
  void* const* data_;
  const Place& place_;
  const void* packed_;
};

// The shape rule of ops whose first output is like their first input.
void InferSameShape(ShapeContext& ctx);

}  // namespace scull::core
