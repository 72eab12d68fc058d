#pragma once

namespace scull::core::pointwise {

enum { kX, kLabel, kPositiveWeight };
enum { kLossGrad = kPositiveWeight + 1 };

}  // namespace scull::core::pointwise
