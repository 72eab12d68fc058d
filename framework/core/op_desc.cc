#include "framework/core/op_desc.h"

#include <fmt/core.h>

#include "platform/text.h"

namespace scull::core {

std::string PlaceOfOp(const std::string& path, int block, int index, const OpDesc& op) {
  return fmt::format("{}, block {}, op {} ({})", Printable(path), block, index, Printable(op.type));
}

}  // namespace scull::core
