// Paddle's oneDNN passes fold an op into its neighbour, by giving that one an attribute.
#pragma once

#include <vector>

#include "framework/core/op_desc.h"

namespace scull::core {

// Makes each convolution's activation an op of its own again, which scull's passes may then fuse.
void UnfoldActivations(std::vector<OpDesc>& ops);

// For whatever else was folded, into an op of any type.
void RequireNothingFolded(const Attributes& attrs);

}  // namespace scull::core
