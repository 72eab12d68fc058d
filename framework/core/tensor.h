// A tensor is a TensorType and its bytes. A TensorView borrows those, and a Tensor owns them.
#pragma once

#include <string>

#include "framework/core/data_type.h"
#include "framework/core/lod.h"
#include "framework/core/shape.h"
#include "framework/core/tensor_array.h"
#include "platform/memory/allocator.h"

namespace scull::core {

enum class Layout : uint8_t {
  kPlain,         // Row-major in the logical shape, as Paddle has it.
  kChannelsLast,  // The logical shape is [N, C, H, W], and memory is ordered N, H, W, C.
};

enum class Form : uint8_t {
  kDense,
  kSparseRows,  // Zero but for `stored_rows` rows. Memory holds their numbers as int64, and from RowsOffset() the rows.
  kArray,       // Has no memory: its elements differ in type, so they travel in `array`.
  kUnset,       // Has no memory: the block that would have written it did not run.
};

struct TensorType {
  DataType dtype = DataType::kFloat32;
  Shape shape;
  Layout layout = Layout::kPlain;
  Form form = Form::kDense;
  Lod lod;
  int64_t stored_rows = 0;  // A row may be stored several times, and is then their sum.
  TensorArray array;

  size_t bytes() const { return form == Form::kDense ? shape.numel() * SizeOf(dtype) : BytesIfNotDense(); }
  size_t RowsOffset() const;
  // In elements, for each logical axis.
  Shape Strides() const;
  // Throws unless every size is known, no product of sizes can overflow, and the LoD covers the rows.
  void RequireValid() const;
  // "float32[64, 128]".
  std::string ToString() const;
  bool operator==(const TensorType&) const = default;
  size_t BytesIfNotDense() const;
};

// Host memory that someone else owns.
struct TensorView {
  TensorType type;
  const void* data = nullptr;
};

// Host memory of its own, in the plain layout.
class Tensor {
 public:
  Tensor() = default;
  // The contents start uninitialised.
  Tensor(DataType dtype, const Shape& shape) { Reset({dtype, shape}); }
  explicit Tensor(const TensorView& source);
  // Without elements, until Reset gives it a type.
  explicit Tensor(Memory room) : memory_(std::move(room)) {}

  // Keeps its memory if that is large enough.
  void Reset(const TensorType& type);

  const TensorType& type() const { return type_; }
  DataType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  TensorView view() const { return {type_, memory_.data()}; }

  template <typename T = void>
  T* data() {
    return memory_.data<T>();
  }
  template <typename T = void>
  const T* data() const {
    return memory_.data<T>();
  }

 private:
  TensorType type_{.shape = {0}};
  Memory memory_;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// In a file or a numpy array, any byte but 0 is true. Kernels rely on 0 and 1, so others are normalised on the way in.
bool HasStrayBools(const TensorView& tensor);
void NormalizeBools(const TensorType& type, void* data);

}  // namespace scull::core
