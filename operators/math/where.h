#pragma once

namespace scull::core::where {

enum { kX, kY, kCondition, kOutGrad };

}  // namespace scull::core::where
