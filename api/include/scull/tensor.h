#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

namespace scull {

// Numbered as in Paddle.
enum class DataType {
  kBool = 0,
  kInt16 = 1,
  kInt32 = 2,
  kInt64 = 3,
  kFloat16 = 4,
  kFloat32 = 5,
  kFloat64 = 6,
  kUint8 = 20,
  kInt8 = 21,
  kComplex64 = 23,
  kComplex128 = 24,
};

// A dense, row-major array in host memory. Copies share their elements.
class Tensor {
 public:
  // All zeros. Throws std::runtime_error for a negative size, or if there is not enough memory.
  Tensor(DataType dtype, std::vector<int64_t> shape);

  DataType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }

  // How the rows are grouped into sequences: for each level, outermost first, the offsets into the next level or into
  // the rows. {{0, 2, 5}} is a sequence of two rows and one of three. Empty for a plain tensor.
  const std::vector<std::vector<int64_t>>& lod() const { return lod_; }
  // Throws std::runtime_error unless the offsets rise from 0 and cover the rows. Other copies keep their LoD.
  void set_lod(std::vector<std::vector<int64_t>> lod);

  // The elements. Throws std::runtime_error unless T is the tensor's type, which for float16 is uint16_t.
  template <typename T>
  std::span<T> values() {
    return {static_cast<T*>(Checked(TypeOf<T>())), count_};
  }
  template <typename T>
  std::span<const T> values() const {
    return {static_cast<const T*>(Checked(TypeOf<T>())), count_};
  }

 private:
  friend class Model;

  Tensor(DataType dtype, std::vector<int64_t> shape, std::shared_ptr<void> data);
  void* Checked(DataType wanted) const;

  template <typename T>
  static constexpr DataType TypeOf() {
    if constexpr (std::is_same_v<T, float>)
      return DataType::kFloat32;
    else if constexpr (std::is_same_v<T, double>)
      return DataType::kFloat64;
    else if constexpr (std::is_same_v<T, int64_t>)
      return DataType::kInt64;
    else if constexpr (std::is_same_v<T, int32_t>)
      return DataType::kInt32;
    else if constexpr (std::is_same_v<T, int16_t>)
      return DataType::kInt16;
    else if constexpr (std::is_same_v<T, uint16_t>)
      return DataType::kFloat16;
    else if constexpr (std::is_same_v<T, int8_t>)
      return DataType::kInt8;
    else if constexpr (std::is_same_v<T, uint8_t>)
      return DataType::kUint8;
    else if constexpr (std::is_same_v<T, std::complex<float>>)
      return DataType::kComplex64;
    else if constexpr (std::is_same_v<T, std::complex<double>>)
      return DataType::kComplex128;
    else {
      static_assert(std::is_same_v<T, bool>, "A tensor cannot hold this type.");
      return DataType::kBool;
    }
  }

  DataType dtype_;
  std::vector<int64_t> shape_;
  std::vector<std::vector<int64_t>> lod_;
  size_t count_;
  std::shared_ptr<void> data_;
};

}  // namespace scull
