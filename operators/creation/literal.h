// Numbers that a program holds in attributes, and how they become a tensor's elements.
#pragma once

#include <span>
#include <variant>
#include <vector>

#include "framework/op/op_context.h"

namespace scull::core {

// A double cannot hold every int64.
using Number = std::variant<int64_t, double>;

// 0 if the attribute is absent.
Number NumberAttribute(const Attributes& attrs, std::string_view name);
// From `values`, or from whichever of the older lists, one for each type, is not empty.
std::vector<Number> ListedValues(const Attributes& attrs);

// One element, in the first bytes. Fractions are cut off for the integer types, and infinities saturate.
uint64_t ElementBits(const Number& number, DataType dtype);
// The contents of a tensor. Throws unless there is one value for each element.
std::vector<std::byte> PackValues(std::span<const Number> values, const TensorType& type);

// Sets each element of the first output.
void FillOutput(const KernelContext& ctx, uint64_t element_bits);

}  // namespace scull::core
