#include "framework/core/data_type.h"

#include <algorithm>
#include <array>

#include "platform/error.h"

namespace scull::core {
namespace {

struct Traits {
  DataType dtype;
  const char* name;
  const char* numpy_code;
  size_t size;
};

constexpr std::array<Traits, 11> kTraits = {{
    {DataType::kFloat32, "float32", "f4", 4},
    {DataType::kInt64, "int64", "i8", 8},
    {DataType::kInt32, "int32", "i4", 4},
    {DataType::kFloat64, "float64", "f8", 8},
    {DataType::kBool, "bool", "b1", 1},
    {DataType::kUint8, "uint8", "u1", 1},
    {DataType::kInt8, "int8", "i1", 1},
    {DataType::kInt16, "int16", "i2", 2},
    {DataType::kFloat16, "float16", "f2", 2},
    {DataType::kComplex64, "complex64", "c8", 8},
    {DataType::kComplex128, "complex128", "c16", 16},
}};

const Traits& TraitsOf(DataType dtype) { return *std::ranges::find(kTraits, dtype, &Traits::dtype); }

}  // namespace

std::optional<DataType> DataTypeFromPaddle(int64_t code) {
  for (const Traits& traits : kTraits) {
    if (static_cast<int64_t>(traits.dtype) == code) return traits.dtype;
  }
  return std::nullopt;
}

std::optional<DataType> DataTypeFromNumpy(std::string_view code) {
  for (const Traits& traits : kTraits) {
    if (traits.numpy_code == code) return traits.dtype;
  }
  return std::nullopt;
}

const char* NameOf(DataType dtype) { return TraitsOf(dtype).name; }
const char* NumpyCodeOf(DataType dtype) { return TraitsOf(dtype).numpy_code; }
size_t SizeOf(DataType dtype) { return TraitsOf(dtype).size; }

void FailNoArithmetic(DataType dtype) { Fail("scull cannot compute in {}; use float32", NameOf(dtype)); }

}  // namespace scull::core
