// In a file or a numpy array, any byte but 0 is true. Kernels rely on 0 and 1, so others are normalised on the way in.
#pragma once

#include <algorithm>
#include <span>

#include "framework/core/tensor.h"

namespace scull::core {

inline bool HasStrayBools(const TensorView& tensor) {
  if (tensor.type.dtype != DataType::kBool || tensor.type.form != Form::kDense) return false;
  const std::span bytes(static_cast<const uint8_t*>(tensor.data), tensor.type.bytes());
  return std::ranges::any_of(bytes, [](uint8_t byte) { return byte > 1; });
}

inline void NormalizeBools(const TensorType& type, void* data) {
  if (!HasStrayBools({type, data})) return;
  for (uint8_t& byte : std::span(static_cast<uint8_t*>(data), type.bytes())) byte = byte != 0 ? 1 : 0;
}

}  // namespace scull::core
