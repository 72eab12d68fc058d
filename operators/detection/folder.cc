#include "operators/builtin_ops.h"

namespace scull::core {

void AddDetectionFolder(OpRegistry& /*registry*/) {}

}  // namespace scull::core
