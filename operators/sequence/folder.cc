#include "operators/builtin_ops.h"

namespace scull::core {

void AddSequenceFolder(OpRegistry& /*registry*/) {}

}  // namespace scull::core
