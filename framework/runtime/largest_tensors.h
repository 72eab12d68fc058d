#pragma once

#include <string>

#include "framework/compiler/lower.h"

namespace scull::core {

// For a step that ran out of memory: lines on the largest tensors that are alive when it needs the most.
std::string DescribeLargestTensors(const Binding& binding);

}  // namespace scull::core
