#include "platform/error.h"

namespace scull::core {

void ThrowError(fmt::string_view format, fmt::format_args args) { throw Error(fmt::vformat(format, args)); }

}  // namespace scull::core
