#pragma once

#include "tools/tuning/tuner.h"

namespace scull::tools {

// What `scull tune` says of one model.
std::string TextOf(const Outcome& outcome, const Samples& samples, double max_error);

}  // namespace scull::tools
