#include "operators/creation/literal.h"

#include <cmath>
#include <limits>

#include "operators/cpu/parallel.h"

namespace scull::core {
namespace {

template <typename T>
T Convert(const Number& number) {
  if (const auto* integer = std::get_if<int64_t>(&number)) return static_cast<T>(*integer);
  const double real = std::get<double>(number);
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    if (!(std::abs(real) < 0x1p63)) return real > 0 ? std::numeric_limits<T>::max() : std::numeric_limits<T>::min();
    return static_cast<T>(static_cast<int64_t>(real));
  } else {
    return static_cast<T>(real);
  }
}

}  // namespace

Number NumberAttribute(const Attributes& attrs, std::string_view name) {
  const auto* integer = std::get_if<int64_t>(attrs.Find(name));
  return integer != nullptr ? Number(*integer) : Number(attrs.Double(name, 0));
}

std::vector<Number> ListedValues(const Attributes& attrs) {
  for (const char* name :
       {"values", "fp32_values", "fp64_values", "fp16_values", "int32_values", "int64_values", "bool_values"}) {
    const auto* integers = std::get_if<std::vector<int64_t>>(attrs.Find(name));
    if (integers != nullptr && !integers->empty()) return {integers->begin(), integers->end()};
    const std::vector<double> reals = attrs.Doubles(name);
    if (!reals.empty()) return {reals.begin(), reals.end()};
  }
  return {};
}

uint64_t ElementBits(const Number& number, DataType dtype) {
  return VisitDataType(dtype, [&]<typename T>(T) {
    const T value = Convert<T>(number);
    uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof(value));
    return bits;
  });
}

std::vector<std::byte> PackValues(std::span<const Number> values, const TensorType& type) {
  type.RequireValid();
  Require(std::ssize(values) == type.shape.numel(), "it lists {} values for the shape {}; there must be {}",
          values.size(), type.shape, type.shape.numel());
  const size_t size = SizeOf(type.dtype);
  std::vector<std::byte> bytes(type.bytes());
  for (size_t i = 0; i < values.size(); ++i) {
    const uint64_t bits = ElementBits(values[i], type.dtype);
    std::memcpy(&bytes[i * size], &bits, size);
  }
  return bytes;
}

void FillOutput(const KernelContext& ctx, uint64_t element_bits) {
  const size_t size = SizeOf(ctx.OutputType(0).dtype);
  ParallelForElements(ctx.team(), ctx.OutputShape(0).numel(), kStreamedElementNs / 2, [&](int64_t begin, int64_t end) {
    FillWithCopies(ctx.Output<char>(0) + begin * size, &element_bits, size, end - begin);
  });
}

}  // namespace scull::core
