// A plan that is `like` another holds only what its shapes change.
#pragma once

#include "proto/timeline.pb.h"

namespace scull::core::profiler {

// Adds what `plan` has in common with `full`. Returns false if the two do not fit.
bool Complete(proto::Plan& plan, const proto::Plan& full);

// Stands in for plans like it whose sizes are not kept.
proto::Plan WithoutSizes(proto::Plan full);

}  // namespace scull::core::profiler
