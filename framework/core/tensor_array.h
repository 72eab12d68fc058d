// A list of tensors that never changes: writing gives a new list, which shares the elements.
#pragma once

#include <cstdint>
#include <memory>

namespace scull::core {

class Tensor;

class TensorArray {
 public:
  int64_t size() const { return size_; }
  // Null for an element that was skipped.
  std::shared_ptr<const Tensor> at(int64_t index) const;
  // Grows as needed. Appending to the newest list takes constant time.
  TensorArray With(int64_t index, std::shared_ptr<const Tensor> element) const;

  // Whether they are the same list, not whether their elements are equal.
  bool operator==(const TensorArray&) const = default;

 private:
  struct Storage;

  std::shared_ptr<Storage> storage_;  // Longer lists may have added to it.
  int64_t size_ = 0;
};

}  // namespace scull::core
