// Tensors to and from numpy, without copies.
#pragma once

#include <optional>

#include "framework/core/tensor.h"
#include "python/bindings/bindings.h"

namespace scull::python {

// Holds an array's memory in place. It is made and destroyed with the GIL.
class BorrowedArray {
 public:
  BorrowedArray() = default;
  ~BorrowedArray() { Release(); }
  BorrowedArray(const BorrowedArray&) = delete;
  BorrowedArray& operator=(const BorrowedArray&) = delete;

  // Nothing, unless it is an array that kernels can read as it lies.
  std::optional<core::TensorView> TryBorrow(nb::handle array);
  // From the pair that _feeds.as_feed gives.
  core::TensorView BorrowSequences(nb::handle sequences);

 private:
  void Release();

  Py_buffer buffer_{};
};

// An array that owns the tensor's memory, or with `with_lod` a pair of that and the LoD. A tensor array is a list.
nb::object ToNumpy(core::Tensor tensor, bool with_lod);

}  // namespace scull::python
