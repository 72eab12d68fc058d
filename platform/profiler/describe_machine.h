#pragma once

#include "proto/timeline.pb.h"

namespace scull::core::profiler {

// What a report needs to know of this process and its machine. The first call measures them, in some milliseconds.
proto::Recording DescribeMachine();

}  // namespace scull::core::profiler
