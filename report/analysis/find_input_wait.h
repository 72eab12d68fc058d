// Time that the models lose to their caller. FindIdleness calls it.
#pragma once

#include "report/analysis/findings.h"

namespace scull::core {

void FindInputWait(const Analysis& analysis, Findings& findings);

}  // namespace scull::core
