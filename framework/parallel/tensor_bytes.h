// Tensors as they travel between the ranks of one job, which all run the same build.
#pragma once

#include <string>
#include <string_view>

#include "framework/core/tensor.h"

namespace scull::core {

// The tensor is dense.
void AppendTensor(const TensorView& tensor, std::string& bytes);
// Removes the first from `bytes`.
Tensor TakeTensor(std::string_view& bytes);

void AppendNumber(int64_t number, std::string& bytes);
int64_t TakeNumber(std::string_view& bytes);

}  // namespace scull::core
