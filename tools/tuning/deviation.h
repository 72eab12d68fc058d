// How far a model's results are from those in float32, over any number of batches.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "framework/core/tensor.h"

namespace scull::tools {

class Deviation {
 public:
  void Add(std::span<const core::Tensor> results, std::span<const core::Tensor> exact);

  // Of the worst output: the root of its squared differences over the root of its squares.
  double error() const;
  // Of the first output that has scores for several classes: how often the highest is the same.
  std::optional<double> top_class_agreement() const;

  struct Squares {
    double differences = 0;
    double exact = 0;
  };

 private:
  void CompareTopClasses(const core::Tensor& result, const core::Tensor& exact);

  std::vector<Squares> outputs_;
  int64_t rankings_ = 0;
  int64_t same_tops_ = 0;
};

}  // namespace scull::tools
