// The types of tensor elements, and the way from one to the C++ type that holds it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace scull::core {

// Numbered as in Paddle's files and `dtype` attributes.
enum class DataType : uint8_t {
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

std::optional<DataType> DataTypeFromPaddle(int64_t code);
// From numpy's kind and size, such as "f4".
std::optional<DataType> DataTypeFromNumpy(std::string_view code);

const char* NameOf(DataType dtype);
const char* NumpyCodeOf(DataType dtype);
size_t SizeOf(DataType dtype);

template <typename T>
constexpr DataType DataTypeOf() {
  if (std::is_same_v<T, bool>) return DataType::kBool;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DataType::kFloat32 : DataType::kFloat64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? DataType::kInt8 : DataType::kUint8;
  return sizeof(T) == 2 ? DataType::kInt16 : sizeof(T) == 4 ? DataType::kInt32 : DataType::kInt64;
}

inline bool IsFloat(DataType dtype) { return dtype >= DataType::kFloat16 && dtype <= DataType::kFloat64; }
inline bool IsComplex(DataType dtype) { return dtype == DataType::kComplex64 || dtype == DataType::kComplex128; }
// The type of a complex number's two parts. Any other type is its own.
inline DataType PartOf(DataType dtype) {
  return dtype == DataType::kComplex64    ? DataType::kFloat32
         : dtype == DataType::kComplex128 ? DataType::kFloat64
                                          : dtype;
}

[[noreturn]] void FailNoArithmetic(DataType dtype);

// Calls `visit` with a value of the C++ type that holds `dtype`.
template <typename Visitor>
auto VisitDataType(DataType dtype, Visitor&& visit) {
  switch (dtype) {
    // NOLINTBEGIN(bugprone-branch-clone): the branches differ in type alone.
    case DataType::kBool:
      return visit(bool{});
    case DataType::kInt8:
      return visit(int8_t{});
    case DataType::kUint8:
      return visit(uint8_t{});
    case DataType::kInt16:
      return visit(int16_t{});
    case DataType::kInt32:
      return visit(int32_t{});
    case DataType::kInt64:
      return visit(int64_t{});
    case DataType::kFloat32:
      return visit(float{});
    case DataType::kFloat64:
      return visit(double{});
    // NOLINTEND(bugprone-branch-clone)
    default:
      FailNoArithmetic(dtype);
  }
}

}  // namespace scull::core
