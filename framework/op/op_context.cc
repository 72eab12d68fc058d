#include "framework/op/op_context.h"

#include <span>

namespace scull::core {

DataType OpContext::KernelDtype() const {
  const bool typed_input = HasInput(0) && !call_.def->inputs[0].Is(kSizes);
  if (!typed_input && (call_.outputs.size() == 0 || !HasOutput(0))) return DataType::kFloat32;
  return (typed_input ? InputType(0) : OutputType(0)).dtype;
}

const Kernel* OpContext::FindKernel(DeviceKind device) const {
  std::optional<DataType> weights;
  for (int slot = 0; slot < call_.inputs.size() && !weights; ++slot) {
    if (call_.def->inputs[slot].Is(kWeight) && HasInput(slot)) weights = InputType(slot).dtype;
  }
  const bool knows_output = !call_.def->sizes_outputs && call_.outputs.size() > 0 && HasOutput(0);
  return call_.def->FindKernel(device, KernelDtype(), weights,
                               knows_output ? std::optional(OutputType(0).dtype) : std::nullopt);
}

int64_t OpContext::CountFlops() const {
  if (call_.def->flops != nullptr) return call_.def->flops(*this);
  if (call_.outputs.size() == 0 || !HasOutput(0)) return 0;
  const TensorType& out = OutputType(0);
  return out.form == Form::kSparseRows ? out.stored_rows * out.shape.Product(1, out.shape.rank()) : out.shape.numel();
}

const Shape& ShapeContext::InputOfRank(int slot, int rank) const {
  const Shape& shape = InputShape(slot);
  Require(shape.rank() == rank, "{} has {} dimensions; it must have {}", call_.def->inputs[slot].name, shape.rank(),
          rank);
  return shape;
}

void ShapeContext::RequireShape(int slot, const Shape& expected) const {
  if (!HasInput(slot)) return;
  Require(InputShape(slot) == expected, "{} has the shape {}; it must be {}", call_.def->inputs[slot].name,
          InputShape(slot), expected);
}

void ShapeContext::RequireElements(int slot, int64_t expected) const {
  if (!HasInput(slot)) return;
  Require(InputShape(slot).numel() == expected, "{} has {} elements; it must have {}", call_.def->inputs[slot].name,
          InputShape(slot).numel(), expected);
}

const Lod::Level& ShapeContext::Sequences(int slot, int index) const {
  const Lod& lod = InputType(slot, index).lod;
  Require(!lod.empty(), "{} has no LoD; feed the sequences' offsets too (NAME.lod0 in an .npz file)",
          call_.def->inputs[slot].name);
  return lod.innermost();
}

template <typename T>
void ShapeContext::AppendElements(ValueId value, const std::string& what, std::vector<T>& elements) const {
  const TensorType& type = types_[value];
  if (type.form != Form::kDense) Fail("{} is {}; it must be a plain tensor", what, type.ToString());
  const void* data = source_(value);
  VisitDataType(type.dtype, [&]<typename Stored>(Stored) {
    Require(std::is_integral_v<Stored> || !std::is_integral_v<T>, "{} is {}; it must be int32 or int64", what,
            NameOf(type.dtype));
    for (int64_t i = 0; i < type.shape.numel(); ++i) {
      elements.push_back(static_cast<T>(static_cast<const Stored*>(data)[i]));
    }
  });
}

std::vector<int64_t> ShapeContext::Ints(int slot) const {
  std::vector<int64_t> elements;
  for (const ValueId value : call_.inputs[slot]) AppendElements(value, call_.def->inputs[slot].name, elements);
  return elements;
}

std::vector<double> ShapeContext::Doubles(int slot) const {
  std::vector<double> elements;
  for (const ValueId value : call_.inputs[slot]) AppendElements(value, call_.def->inputs[slot].name, elements);
  return elements;
}

void ShapeContext::SetOutput(int slot, const Shape& shape) const { SetOutput(slot, shape, InputType(0).dtype); }

void ShapeContext::SetOutput(int slot, const Shape& shape, DataType dtype, int index) const {
  TensorType type{dtype, shape};
  for (const ValueId input : call_.inputs.all()) {
    const Lod& lod = types_[input].lod;
    if (!lod.empty() && type.lod.empty() && shape.rank() > 0 && lod.rows() == shape[0]) type.lod = lod;
  }
  SetOutputType(slot, type, index);
}

void ShapeContext::SetOutputType(int slot, const TensorType& type, int index) const {
  if (!HasOutput(slot)) return;
  Require(index < OutputCount(slot),
          "it has {} {} outputs, which is too few for these attributes; export the model again", OutputCount(slot),
          call_.def->outputs[slot].name);
  type.RequireValid();
  sink_(call_.outputs[slot][index], type);
}

void ShapeContext::CheckInputs(bool is_dynamic) const {
  const TensorType* first = nullptr;
  for (int slot = 0; slot < call_.inputs.size(); ++slot) {
    const SlotDef& def = call_.def->inputs[slot];
    if (def.Is(kAnyForm)) continue;
    for (const ValueId value : call_.inputs[slot]) {
      const TensorType& type = types_[value];
      Require(type.form != Form::kUnset,
              "{} has no value, as the block that writes it did not run; give it one before that block", def.name);
      Require(type.form != Form::kArray, "{} is an array; it must be a tensor", def.name);
      // Where the form is known beforehand, a pass inserts the dense copy.
      Require(type.form == Form::kDense || def.Is(kSparse) || def.Is(kShapeOnly) || !is_dynamic,
              "{} is a sparse gradient of a size that depends on data, which this op cannot take; set is_sparse=False",
              def.name);
      if (def.Is(kAnyType) || (type.dtype == DataType::kInt8 && def.Is(kWeight) && constants().quantization)) continue;
      if (first == nullptr) first = &type;
      Require(type.dtype == first->dtype, "{} is {} but the first input is {}; they must be the same", def.name,
              NameOf(type.dtype), NameOf(first->dtype));
    }
  }
}

void ShapeContext::ReadTensorAttributes() {
  const OpDesc& op = *std::any_cast<TensorAttributes>(call_.constants->params).op;
  Attributes attrs = op.attrs;
  std::span<const ValueId> rest = call_.inputs[call_.def->AttributeSlot()];
  for (const auto& attribute : op.tensor_attrs) {
    const std::span<const ValueId> values = rest.first(attribute.second.size());
    rest = rest.subspan(attribute.second.size());
    const auto read = [&]<typename T>(std::vector<T> elements) {
      for (const ValueId value : values) AppendElements(value, attribute.first, elements);
      attrs.Set(attribute.first, elements.size() == 1 ? Attribute(elements[0]) : Attribute(elements));
    };
    if (std::ranges::any_of(values, [&](ValueId value) { return IsFloat(types_[value].dtype); })) {
      read(std::vector<double>());
    } else {
      read(std::vector<int64_t>());
    }
  }
  mutable_plan_.params = call_.def->parse(attrs);
}

const Kernel& ShapeContext::Infer(bool is_dynamic) {
  CheckInputs(is_dynamic);
  if (call_.constants->HasTensorAttributes() && call_.def->parse != nullptr) ReadTensorAttributes();
  if (call_.def->infer_shape != nullptr) call_.def->infer_shape(*this);
  const Kernel* kernel = FindKernel(DeviceKind::kCpu);
  Require(kernel != nullptr || !IsComplex(KernelDtype()),
          "this op does not take complex numbers; export the model with paddle.as_real before it");
  Require(kernel != nullptr, "this op does not take {}; cast its input first", NameOf(KernelDtype()));
  return *kernel;
}

void InferSameShape(ShapeContext& ctx) { ctx.SetOutput(0, ctx.InputShape(0)); }

int64_t TouchesWhatItWrites(const OpContext& ctx, int slot) {
  if (slot != 0) return kAllElements;
  int64_t written = 0;
  for (int index = 0; index < ctx.OutputCount(0); ++index) written += ctx.OutputShape(0, index).numel();
  return written;
}

}  // namespace scull::core
