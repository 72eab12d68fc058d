#pragma once

#include "framework/core/data_type.h"
#include "platform/threads/team.h"

namespace scull::core {

// Casts each element as Convert does. float16 goes only to and from float32.
void ConvertElements(Team& team, int64_t count, DataType from_type, const void* from, DataType to_type, void* to);

}  // namespace scull::core
