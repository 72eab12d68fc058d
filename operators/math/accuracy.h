#pragma once

namespace scull::core::accuracy {

enum { kIndices, kLabel };
enum { kAccuracy, kCorrect, kTotal };

}  // namespace scull::core::accuracy
