#pragma once

namespace scull::core::pooling {

// The gradient ops read one of the forward op's results: Out, or else Mask.
enum { kX, kResult, kOutGradient };
enum { kOut, kMask };

}  // namespace scull::core::pooling
