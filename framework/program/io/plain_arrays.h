// Tensors as the plain arrays that numpy has: level K of NAME's LoD is the array NAME.lodK, and element I of a tensor
// array is NAME.I.
#pragma once

#include <string>
#include <vector>

#include "framework/core/tensor.h"
#include "framework/program/program.h"

namespace scull::core {

struct NamedView {
  std::string name;
  TensorView view;
};

// They point into `tensor`, and have no LoD themselves.
std::vector<NamedView> ToPlainArrays(const std::string& name, const Tensor& tensor);

// Gives each tensor the LoD that other arrays hold, and drops those. A variable of `program` is never taken for one.
std::vector<NamedTensor> WithLods(std::vector<NamedTensor> arrays, const Program& program);

// Throws if the variable had no value to fetch.
void RequireValue(const std::string& name, const Tensor& fetched);

}  // namespace scull::core
