#pragma once

#include "framework/runtime/runner.h"

namespace scull::core {

// Runs every node once its predecessors are done, on the calling thread and whichever others are idle.
//
// After a failure the nodes before the failed one in program order still run, and later ones are skipped if they have
// not begun. So the error that reaches the caller is the one that a run in order would give.
void RunInParallel(const Schedule& schedule, StepRunner& runner, Workspace& workspace, bool may_be_interrupted);

}  // namespace scull::core
