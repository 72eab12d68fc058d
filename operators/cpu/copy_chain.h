// One copy that does the work of two, as when a transpose is followed by a reshape and another transpose.
#pragma once

#include "operators/cpu/strided_copy.h"

namespace scull::core {

// `first` writes a tensor of `bytes`, which `second` reads. Nothing if `first` does not fill it, or if what `second`
// takes of the original has no even strides.
std::optional<CopyPlan> ChainCopies(const CopyPlan& first, const CopyPlan& second, size_t bytes, size_t element_bytes);

}  // namespace scull::core
