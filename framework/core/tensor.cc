#include "framework/core/tensor.h"

#include <cstring>

#include "platform/arithmetic.h"
#include "platform/error.h"

namespace scull::core {

size_t TensorType::RowsOffset() const { return RoundUp(stored_rows * int64_t{sizeof(int64_t)}, kCacheLineBytes); }

size_t TensorType::BytesIfNotDense() const {
  return form == Form::kSparseRows ? RowsOffset() + stored_rows * shape.Product(1, shape.rank()) * SizeOf(dtype) : 0;
}

Shape TensorType::Strides() const {
  if (layout == Layout::kChannelsLast) return {shape.Product(1, 4), 1, shape[3] * shape[1], shape[1]};
  Shape strides = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) strides[axis] = shape.Product(axis + 1, shape.rank());
  return strides;
}

void TensorType::RequireValid() const {
  // Far above any machine's memory, and far enough below 2^63 for sums of sizes and counts of FLOPs.
  constexpr double kMostElements = 0x1p44;
  double elements = 1;
  for (const int64_t dim : shape) {
    Require(dim >= 0, "the shape {} has a negative size; every size must be known", shape);
    elements *= static_cast<double>(std::max<int64_t>(dim, 1));
  }
  Require(elements <= kMostElements, "the shape {} is too large for any machine; check the sizes", shape);
  if (lod.empty()) return;
  Require(shape.rank() > 0 && shape[0] == lod.rows(),
          "the LoD ends at {} but the shape is {}; it must end at the number of rows", lod.rows(), shape);
}

std::string TensorType::ToString() const {
  if (form == Form::kArray) return fmt::format("an array of {}", array.size());
  if (form == Form::kUnset) return "no value";
  return fmt::format("{}{}{}", NameOf(dtype), shape, form == Form::kSparseRows ? " (sparse)" : "");
}

Tensor::Tensor(const TensorView& source) {
  Reset(source.type);
  if (type_.bytes() > 0) std::memcpy(data(), source.data, type_.bytes());
}

void Tensor::Reset(const TensorType& type) {
  if (type == type_ && memory_.data() != nullptr) return;
  type.RequireValid();
  type_ = {.shape = {0}};  // In case there is no memory.
  memory_.Reserve(type.bytes());
  type_ = type;
}

bool HasStrayBools(const TensorView& tensor) {
  if (tensor.type.dtype != DataType::kBool || tensor.type.form != Form::kDense) return false;
  const std::span bytes(static_cast<const uint8_t*>(tensor.data), tensor.type.bytes());
  return std::ranges::any_of(bytes, [](uint8_t byte) { return byte > 1; });
}

void NormalizeBools(const TensorType& type, void* data) {
  if (!HasStrayBools({type, data})) return;
  for (uint8_t& byte : std::span(static_cast<uint8_t*>(data), type.bytes())) byte = byte != 0 ? 1 : 0;
}

}  // namespace scull::core
