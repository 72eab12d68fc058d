// What an op's shape rule, cost rule and kernels see of one call: its operands, by slot, and its params.
#pragma once

#include "framework/op/op_call.h"
#include "platform/error.h"

namespace scull::core {

class Device;
class SubBlock;
class Team;

// What follows for a call from its inputs' shapes.
struct ShapePlan {
  std::any plan;
  std::any params;  // Set if some attributes are read from tensors, and then used instead of the call's.
};

class OpContext {
 public:
  OpContext(const OpCall& call, const TensorType* types, const ShapePlan& plan)
      : call_(call), types_(types), plan_(plan) {}

  // What the op's `parse` made of the attributes.
  template <typename T>
  const T& params() const {
    return std::any_cast<const T&>(plan_.params.has_value() ? plan_.params : call_.constants->params);
  }
  // What the shape rule worked out for these shapes.
  template <typename T>
  const T& plan() const {
    return std::any_cast<const T&>(plan_.plan);
  }

  int InputCount(int slot) const { return static_cast<int>(call_.inputs[slot].size()); }
  int OutputCount(int slot) const { return static_cast<int>(call_.outputs[slot].size()); }
  bool HasInput(int slot) const { return !call_.inputs[slot].empty(); }
  bool HasOutput(int slot) const { return !call_.outputs[slot].empty(); }
  const TensorType& InputType(int slot, int index = 0) const { return types_[call_.inputs[slot][index]]; }
  const TensorType& OutputType(int slot, int index = 0) const { return types_[call_.outputs[slot][index]]; }
  const Shape& InputShape(int slot, int index = 0) const { return InputType(slot, index).shape; }
  const Shape& OutputShape(int slot, int index = 0) const { return OutputType(slot, index).shape; }

  const CallConstants& constants() const { return *call_.constants; }
  const EpilogueConstants& epilogue_constants() const { return call_.constants->epilogue; }

  // The first of the types that choose the kernel.
  DataType KernelDtype() const;
  const Kernel* FindKernel(DeviceKind device) const;
  int64_t CountFlops() const;

 protected:
  const OpCall& call_;
  const TensorType* types_;
  const ShapePlan& plan_;
};

// Rules throw with Require: one sentence on what is wrong and what would be right. The framework adds where.
class ShapeContext : public OpContext {
 public:
  using DataSource = FunctionRef<const void*(ValueId)>;
  using TypeSink = FunctionRef<void(ValueId, const TensorType&)>;

  ShapeContext(const OpCall& call, const TensorType* types, ShapePlan& plan, DataSource source, TypeSink sink)
      : OpContext(call, types, plan), mutable_plan_(plan), source_(source), sink_(sink) {}

  // Checks the inputs, reads the attributes that are tensors, runs the op's shape rule, and returns the CPU's kernel.
  const Kernel& Infer(bool is_dynamic = false);

  const Shape& InputOfRank(int slot, int rank) const;
  // Each does nothing for an optional slot that is empty.
  void RequireShape(int slot, const Shape& expected) const;
  void RequireElements(int slot, int64_t expected) const;
  // The offsets of the innermost sequences. Throws if the input has no LoD.
  const Lod::Level& Sequences(int slot, int index = 0) const;

  // The elements of all tensors in a kSizes slot.
  std::vector<int64_t> Ints(int slot) const;
  std::vector<double> Doubles(int slot) const;

  // Each does nothing for an optional slot that is empty. The dtype defaults to that of the first input, and the LoD
  // is that of the first input whose LoD covers as many rows as the output has.
  void SetOutput(int slot, const Shape& shape) const;
  void SetOutput(int slot, const Shape& shape, DataType dtype, int index = 0) const;
  // Sets the LoD and the form too, exactly as given. The layout is not the rule's to choose, and is ignored.
  void SetOutputType(int slot, const TensorType& type, int index = 0) const;
  void SetPlan(std::any plan) { mutable_plan_.plan = std::move(plan); }

 private:
  template <typename T>
  void AppendElements(ValueId value, const std::string& what, std::vector<T>& elements) const;
  void CheckInputs(bool is_dynamic) const;
  void ReadTensorAttributes();

  ShapePlan& mutable_plan_;
  DataSource source_;
  TypeSink sink_;
};

// The run's side of what only kernels with `sizes_outputs` may ask for.
class DynamicHost {
 public:
  virtual void* Allocate(ValueId output, const TensorType& type) = 0;
  virtual SubBlock& BlockOf(const OpCall& call) = 0;

 protected:
  ~DynamicHost() = default;
};

class KernelContext : public OpContext {
 public:
  struct Place {
    Team* team = nullptr;
    Device* device = nullptr;  // Null on the CPU.
    DynamicHost* host = nullptr;
  };

  struct Weights {
    const void* packed;
    const void* expanded;
  };

  KernelContext(const OpContext& op, void* const* data, const Place& place, Weights weights = {})
      : OpContext(op), data_(data), place_(place), weights_(weights) {}

  // Null for an optional slot that is empty.
  template <typename T = float>
  const T* Input(int slot, int index = 0) const {
    return HasInput(slot) ? static_cast<const T*>(data_[call_.inputs[slot][index]]) : nullptr;
  }
  template <typename T = float>
  T* Output(int slot, int index = 0) const {
    return HasOutput(slot) ? static_cast<T*>(data_[call_.outputs[slot][index]]) : nullptr;
  }
  // What the kernel's `pack` left.
  template <typename T = float>
  const T* packed() const {
    return static_cast<const T*>(weights_.packed);
  }
  // What its `expand` left, or null if these shapes do not gain from that.
  template <typename T = float>
  const T* expanded() const {
    return static_cast<const T*>(weights_.expanded);
  }
  // Of an op that has an EpilogueRule.
  template <typename T = float>
  EpilogueOf<T> epilogue() const {
    const EpilogueRule& rule = *call_.def->epilogue;
    const auto in = [&](int slot) { return slot < 0 ? nullptr : Input<T>(slot); };
    return {in(rule.bias), in(rule.residual), epilogue_constants().activation, in(rule.scale), in(rule.shift)};
  }

  // For ops with `sizes_outputs`, once for each output. Null for an optional slot that is empty.
  template <typename T = float>
  T* AllocateOutput(int slot, const TensorType& type, int index = 0) const {
    return HasOutput(slot) ? static_cast<T*>(place_.host->Allocate(call_.outputs[slot][index], type)) : nullptr;
  }
  SubBlock& sub_block() const { return place_.host->BlockOf(call_); }

  Team& team() const { return *place_.team; }
  Device& device() const { return *place_.device; }

 private:
  void* const* data_;
  const Place& place_;
  Weights weights_;
};

// The shape rule of ops whose first output is like their first input.
void InferSameShape(ShapeContext& ctx);
// The `touched` rule of ops that pick an element of their first input for each element that they write.
int64_t TouchesWhatItWrites(const OpContext& ctx, int slot);
// The algorithm of ops whose work is matrix products.
inline const char* GemmAlgorithm(const OpContext& ctx) { return ctx.KernelDtype() == DataType::kFloat32 ? "GEMM" : ""; }

}  // namespace scull::core
