// How far the operands of products and convolutions may be rounded, where that is faster.
#pragma once

#include <optional>
#include <string_view>

namespace scull::core {

enum class Precision {
  kFloat32,
  kTf32,      // To 11 significant bits, on a GPU.
  kBfloat16,  // To 8. Sums are still float32.
  kInt8,      // To 256 levels, on the CPU. Sums are exact integers.
};

constexpr const char* NameOf(Precision precision) {
  return precision == Precision::kInt8 ? "int8" : precision == Precision::kBfloat16 ? "bfloat16" : "float32";
}

constexpr int SizeOf(Precision precision) {
  return precision == Precision::kInt8 ? 1 : precision == Precision::kBfloat16 ? 2 : 4;
}

constexpr std::optional<Precision> PrecisionNamed(std::string_view name) {
  for (const Precision precision : {Precision::kFloat32, Precision::kBfloat16, Precision::kInt8}) {
    if (name == NameOf(precision)) return precision;
  }
  return std::nullopt;
}

}  // namespace scull::core
